"""Distances and projections of embeddings, shaped (n, width) or (questions, n, width)."""

import numpy as np

from abscon.methods.arrays import Floats, Ints

_ROUNDING = 1e-12
"""Below this share of the largest, a squared distance or a variance is float64's rounding."""


def centre(vectors: Floats) -> Floats:
    """A copy in float64, less each question's centroid."""
    # Taking away one of the vectors first leaves equal vectors at exactly zero, and keeps the
    # rounding small beside the distances, however far from the origin the vectors lie.
    vectors = vectors.astype(np.float64)
    vectors -= vectors[..., :1, :].copy()
    n = vectors.shape[-2]
    vectors -= np.full((1, n), 1 / n) @ vectors
    return vectors


def in_fixed_order(vectors: Floats) -> tuple[Floats, Ints]:
    """The vectors sorted by their bytes, and the place to which each one went.

    A seeded algorithm gives the same result on these whatever order the samples came in.
    """
    vectors = np.ascontiguousarray(vectors)
    n, width = vectors.shape[-2:]
    order = np.argsort(vectors.view(f"S{width * vectors.itemsize}")[..., 0], axis=-1)
    firsts = np.arange(0, order.size, n).reshape(*order.shape[:-1], 1)
    return vectors.reshape(-1, width)[firsts + order], np.argsort(order, axis=-1)


def principal_components(vectors: Floats, count: int) -> Floats:
    """Coordinates on each question's first `count` principal axes, or on n if that is fewer."""
    centred = centre(vectors)
    # With fewer samples than dimensions, the samples' inner products are the smaller matrix.
    products = centred @ centred.mT
    variances, axes = np.linalg.eigh(products)
    variances, axes = variances[..., None, : -count - 1 : -1], axes[..., : -count - 1 : -1]
    real = variances > _ROUNDING * variances[..., :1]
    return np.asarray(products @ axes / np.sqrt(np.where(real, variances, np.inf)))


def squared_distances(vectors: Floats, pca: int = 0) -> Floats:
    """(..., n, n) Between every two samples, on the first `pca` principal axes if it is not 0."""
    return in_single_precision(exact_squared_distances(vectors, pca))


def exact_squared_distances(vectors: Floats, pca: int = 0) -> Floats:
    points = principal_components(vectors, pca) if pca else centre(vectors)
    products = points @ points.mT
    lengths = np.diagonal(products, axis1=-2, axis2=-1)
    squares = lengths[..., None] + lengths[..., None, :] - 2 * products
    squares[squares < _ROUNDING * lengths.max(axis=-1)[..., None, None]] = 0
    return np.asarray(squares)


def in_single_precision(squares: Floats) -> Floats:
    """Rounding to the embeddings' own precision gives equal vectors exactly equal rows."""
    return np.asarray(squares.astype(np.float32), np.float64)
