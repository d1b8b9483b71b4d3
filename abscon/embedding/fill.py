"""Give a run's samples the embeddings that they lack."""

from functools import partial

from abscon.progress import Progress, no_progress
from abscon.store import Store
from abscon.store.embeddings import (
    Features,
    add_vectors,
    keep_features,
    texts_to_embed,
    unembedded_samples,
)
from abscon.store.runs import Run, deleted_meanwhile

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

    def tell(start: int, done: int) -> None:
        progress(what, start + done, len(keys))

    for start in range(0, len(keys), _TEXTS_PER_WRITE):
        tell(start, 0)
        from abscon.embedding.featurizer import load_featurizer

        texts = texts_to_embed(store, keys[start : start + _TEXTS_PER_WRITE], features)
        if not texts:
            raise deleted_meanwhile(run)
        featurizer = load_featurizer(features.featurizer, device)
        vectors = featurizer.embed(list(texts.values()), partial(tell, start))
        with store.write():
            add_vectors(store, features.featurizer, zip(texts, map(bytes, vectors), strict=True))
            # Only now: a featurizer that does not load must not stay on the run.
            keep_features(store, run, features)
    if keys:
        progress(what, len(keys), len(keys))
    else:
        keep_features(store, run, features)
    return len(keys)
