"""k-means within each question, and the comparison of featurizers that rests on it."""

from collections.abc import Generator
from dataclasses import dataclass

import numpy as np

from abscon.analysis.data import RunData, require_questions
from abscon.analysis.keeping import code_stamp, kept_or_computed, question_stamps
from abscon.analysis.options import features_of
from abscon.analysis.pools import LongInputs
from abscon.analysis.voter import name_the_run
from abscon.methods import Embeddings, Pool, Unavailable, kmeans_labels
from abscon.methods.arrays import Floats, Ints
from abscon.methods.geometry import squared_distances
from abscon.methods.samples import blocks
from abscon.progress import Progress, no_progress
from abscon.store.embeddings import Features, kept_features
from abscon.store.kept import Kept

_BLOCK_SAMPLES = 2000


@dataclass(frozen=True, eq=False)
class ClusterLabels:
    """One entry a sample."""

    features: Features
    k: int
    labels: Ints
    """From 0, the question's largest cluster."""
    centroid_distances: Floats
    """To the centroid of the question's samples."""
    cluster_distances: Floats
    """To the centroid of the sample's cluster."""
    silhouettes: Floats


@dataclass(frozen=True)
class FeaturizerScore:
    """Each figure is a mean over questions."""

    features: Features
    unavailable: Unavailable | None = None
    distance: float | None = None
    """To the assigned centroid. It does not compare across featurizers: the next two do."""
    silhouette: float | None = None
    purity: float | None = None
    """The share of samples that have their cluster's commonest answer."""
    unclustered_purity: float | None = None
    """The same with all of a question's samples in one cluster."""
    clusters: ClusterLabels | None = None


def label_clusters(
    data: RunData,
    featurizer: str | None = None,
    masked: bool = False,
    k: int = 2,
    progress: Progress = no_progress,
) -> ClusterLabels:
    """The clusters of the `kmeans` method. Raises `Unavailable` without the embeddings."""
    require_questions(data)
    features = features_of(data, featurizer, masked)
    kept: list[Kept] = []
    for start, chunk in data.chunks:
        progress(f"Clustering with {features.featurizer}", start, len(data.questions))

        def compute(places: list[int], chunk: RunData = chunk) -> Generator[Kept, None, None]:
            embeddings = LongInputs.of(data).embeddings(chunk, features)
            require_embedded(data, embeddings, features)
            return _cluster(chunk, places, embeddings, k)

        stamps = question_stamps(chunk, code_stamp())
        kept += kept_or_computed(chunk, f"clusters {tuple(features)} {k}", stamps, compute)
    numbers = np.frombuffer(b"".join(one.numbers for one in kept), "<f4").reshape(-1, 4)
    return ClusterLabels(features, k, numbers[:, 0].astype(np.int32), *numbers[:, 1:].T)


def compare_featurizers(
    data: RunData, k: int = 2, progress: Progress = no_progress
) -> list[FeaturizerScore]:
    """One score for each embedding that the run has."""
    scores = []
    for features in kept_features(data.store, data.run) or [features_of(data)]:
        try:
            found = label_clusters(data, *features, k, progress)
        except Unavailable as missing:
            scores.append(FeaturizerScore(features, missing))
            continue
        distance, silhouette = [
            float((data.total(values) / data.counts).mean())
            for values in (found.cluster_distances, found.silhouettes)
        ]
        purities = _purity(data, found.labels), _purity(data, np.zeros_like(found.labels))
        scores.append(FeaturizerScore(features, None, distance, silhouette, *purities, found))
    return scores


def require_embedded(data: RunData, embeddings: Embeddings, features: Features) -> None:
    if (lacking := embeddings.rows < 0).any():
        what = f"{'masked ' * features.masked}{features.featurizer} embedding"
        reason = f"{'the' if lacking.all() else 'some'} samples have no {what}"
        flags = f"--featurizer {features.featurizer}{' --masked' * features.masked}"
        raise name_the_run(Unavailable("clusters", reason, f"run `abscon embed RUN {flags}`"), data)


def _cluster(
    chunk: RunData, places: list[int], embeddings: Embeddings, k: int
) -> Generator[Kept, None, None]:
    rows = np.flatnonzero(np.isin(chunk.owners, places))
    numbers = np.zeros((len(chunk.owners), 4), "<f4")
    for block in blocks(Pool(chunk.answers), rows, _BLOCK_SAMPLES):
        vectors = embeddings.vectors[embeddings.rows[rows[block]]]
        labels = kmeans_labels(vectors, k)
        numbers[rows[block]] = np.stack([labels, *_measure(vectors, labels)], axis=-1)
    for place in places:
        yield Kept(numbers[chunk.rows_of(place)].tobytes())


def _measure(vectors: Floats, labels: Ints) -> tuple[Floats, Floats, Floats]:
    """(questions, n) each: distances to the two centroids, and silhouettes."""
    members = (labels[..., None] == np.arange(labels.max() + 1)).astype(np.float32)  # (q, n, k)
    sizes = members.sum(axis=1, keepdims=True)
    centroids = (members / np.maximum(sizes, 1)).mT @ vectors
    to_centroid = np.linalg.norm(vectors - vectors.mean(axis=1, keepdims=True), axis=-1)
    to_cluster = np.linalg.norm(vectors - members @ centroids, axis=-1)
    sums = np.sqrt(squared_distances(vectors)) @ members
    fellows = (members * sizes).sum(axis=-1) - 1
    within = (sums * members).sum(axis=-1) / np.maximum(fellows, 1)
    others = (members == 0) & (sizes > 0)
    nearest = np.where(others, sums / np.maximum(sizes, 1), np.inf).min(axis=-1)
    # As in scikit-learn, a sample alone in its cluster has a silhouette of 0.
    defined = (fellows > 0) & others.any(axis=-1) & (nearest > 0)
    nearest = np.where(defined, nearest, 1.0)
    silhouettes = np.where(defined, (nearest - within) / np.maximum(nearest, within), 0.0)
    return to_centroid, to_cluster, silhouettes


def _purity(data: RunData, labels: Ints) -> float:
    breadth = int(labels.max()) + 1
    cells = data.answers.slots.astype(np.int64) * breadth + labels
    _, inverse, sizes = np.unique(cells, return_inverse=True, return_counts=True)
    commonest = np.zeros((len(data.questions), breadth), np.int64)
    np.maximum.at(commonest, (data.owners, labels), sizes[inverse])
    return float((commonest.sum(axis=1) / data.counts).mean())
