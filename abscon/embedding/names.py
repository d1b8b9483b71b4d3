"""The names by which featurizers are known."""

from abscon.paths import user_path

DEFAULT_FEATURIZER = "minilm"
FEATURIZERS = {
    "minilm": "sentence-transformers/all-MiniLM-L6-v2",
    "scibert": "allenai/scibert_scivocab_uncased",
    "mathbert": "tbs17/MathBERT",
    "roberta": "FacebookAI/roberta-base",
}


def featurizer_name(given: str) -> str | None:
    """The one name under which a featurizer's vectors are stored; None for `none`."""
    if given.lower() == "none":
        return None
    for short, hub_id in FEATURIZERS.items():
        if given.lower() in (short, hub_id.lower()):
            return short
    folder = user_path(given)
    return str(folder.resolve()) if folder.is_dir() else given
