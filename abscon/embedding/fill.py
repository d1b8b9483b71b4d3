"""Give a run's samples the embeddings that they lack."""

from abscon.errors import AbsconError
from abscon.progress import Progress, no_progress
from abscon.store import Store
from abscon.store.embeddings import (
    Features,
    add_vectors,
    keep_features,
    texts_to_embed,
    unembedded_samples,
)
from abscon.store.runs import Run

# Enough texts to sort into batches of like length, few enough that a kill costs little.
_TEXTS_PER_WRITE = 512


def embed_run(
    store: Store,
    run: Run,
    features: Features,
    *,
    device: str = "auto",
    progress: Progress = no_progress,
) -> int:
    """Count the texts embedded. With none to do, no model is loaded."""
    keys = unembedded_samples(store, run, features)
    what = f"Embedding with {features.featurizer}"
    for start in range(0, len(keys), _TEXTS_PER_WRITE):
        from abscon.embedding.featurizer import load_featurizer

        progress(what, start, len(keys))
        texts = texts_to_embed(store, keys[start : start + _TEXTS_PER_WRITE], features)
        if not texts:
            raise AbsconError(f"The run {run.name!r} was deleted meanwhile.")
        vectors = load_featurizer(features.featurizer, device).embed(list(texts.values()))
        with store.write():
            add_vectors(store, features.featurizer, zip(texts, map(bytes, vectors), strict=True))
            # Only now: a featurizer that does not load must not stay on the run.
            keep_features(store, run, features)
    if keys:
        progress(what, len(keys), len(keys))
    else:
        keep_features(store, run, features)
    return len(keys)
