"""k-means for many small sets of points at once.

One question has tens of samples, so a library call for each would be nearly all overhead. Here
every question and every restart advances together, on the distances between the samples.
"""

import numpy as np

from abscon.methods.arrays import Floats, Ints
from abscon.methods.geometry import in_fixed_order, squared_distances

_RESTARTS = 16
_MOST_ROUNDS = 100


def kmeans_labels(vectors: Floats, k: int = 2, pca: int = 0, seed: int = 0) -> Ints:
    """The cluster of each of (n, width) or (questions, n, width) vectors; 0 is the largest.

    The order of the vectors does not matter. Equal vectors share a cluster, so there may be
    fewer than k.
    """
    points, places = in_fixed_order(vectors.reshape(-1, *vectors.shape[-2:]))
    labels = kmeans_on_distances(squared_distances(points, pca), k, seed)
    return np.take_along_axis(labels, places, axis=1).reshape(vectors.shape[:-1])


def kmeans_on_distances(squares: Floats, k: int, seed: int) -> Ints:
    """(questions, n) labels, from (questions, n, n) squared distances."""
    k = min(k, squares.shape[-1])
    labels, inertia = _lloyd(squares, _seed_centres(squares, k, seed))
    best = labels[np.arange(len(labels)), inertia.argmin(axis=1)]
    sizes = (best[..., None] == np.arange(k)).sum(axis=1)
    by_size = np.argsort(np.argsort(-sizes, axis=1, kind="stable"), axis=1)
    return np.take_along_axis(by_size, best, axis=1)


def _seed_centres(squares: Floats, k: int, seed: int) -> Floats:
    """k-means++. Returns (k, questions, restarts, n) squared distances from the centres."""
    questions, n, _ = squares.shape
    chances: Floats = np.ones((questions, _RESTARTS, n))
    centres: list[Floats] = []
    for luck in np.random.default_rng(seed).random((k, _RESTARTS, 1)):
        running = chances.cumsum(axis=-1)
        chosen = (running < luck * running[..., -1:]).sum(axis=-1)
        centres.append(squares[np.arange(questions)[:, None], chosen])
        chances = np.minimum(chances, centres[-1]) if len(centres) > 1 else centres[-1]
    return np.stack(centres)


def _lloyd(squares: Floats, distances: Floats) -> tuple[Ints, Floats]:
    """(questions, restarts, n) labels once they settle, and each restart's inertia."""
    clusters = np.arange(len(distances)).reshape(-1, 1, 1, 1)
    labels = _nearest(distances)
    for _ in range(_MOST_ROUNDS):
        members = labels == clusters
        sizes = members.sum(axis=-1, keepdims=True)
        shares = members / np.maximum(sizes, 1)
        # A point's squared distance to a centroid is its mean squared distance to the members,
        # less half that of the members to each other.
        to_members = shares @ squares
        spreads = np.vecdot(to_members, shares)[..., None] / 2
        distances = np.where(sizes > 0, to_members - spreads, np.inf)
        labels, before = _nearest(distances), labels
        if np.array_equal(labels, before):
            break
    return labels, (spreads * sizes).sum(axis=0)[..., 0]


def _nearest(distances: Floats) -> Ints:
    """`argmin(axis=0)`, which numpy does slowly over so short an axis."""
    labels, least = np.zeros(distances.shape[1:], np.int16), distances[0]
    for cluster in range(1, len(distances)):
        labels = np.maximum(labels, (distances[cluster] < least) * np.int16(cluster))
        least = np.minimum(least, distances[cluster])
    return labels
