"""Filters that keep the main body of a question's embeddings."""

from typing import Annotated, Literal

import numpy as np

from abscon.methods.arrays import NOISE, Bools
from abscon.methods.clustering import kmeans_labels
from abscon.methods.geometry import in_fixed_order, principal_components, squared_distances
from abscon.methods.parameters import Range
from abscon.methods.registry import filter_
from abscon.methods.samples import Samples

Components = Annotated[int, Range(0, 10_000)]
Seed = Annotated[int, Range(0, 999_999)]


@filter_(needs=["embeddings"], batched=True)
def kmeans(
    samples: Samples, k: Annotated[int, Range(1, 100)] = 2, pca: Components = 0, seed: Seed = 0
) -> Bools:
    """Keep the largest k-means cluster, or all that tie for largest.

    Args:
        k: How many clusters to form.
        pca: First reduce the question's embeddings to this many principal components; 0 does not.
        seed: For the starting centres.
    """
    labels = kmeans_labels(samples.embeddings, k, pca, seed)
    sizes = (labels[..., None] == np.arange(k)).sum(axis=-2)
    return np.asarray(np.take_along_axis(sizes, labels, axis=-1) == sizes[..., :1])


@filter_(needs=["embeddings"], batched=True)
def knn(
    samples: Samples,
    k: Annotated[int, Range(1, 10_000)] = 5,
    percentile: Annotated[float, Range(0, 100)] = 90,
    pca: Components = 0,
) -> Bools:
    """Drop the samples whose mean distance to their nearest neighbours is unusually large.

    The defaults are those of Knappe et al. 2024.

    Args:
        k: How many neighbours to take, if there are so many.
        percentile: Drop samples whose distance lies above this percentile of the question's.
        pca: First reduce the question's embeddings to this many principal components; 0 does not.
    """
    points, places = in_fixed_order(samples.embeddings)
    nearest = np.sort(squared_distances(points, pca), axis=-1)[..., 1 : k + 1]
    remoteness = np.sqrt(nearest).sum(axis=-1)
    limit = np.percentile(remoteness, percentile, axis=-1, keepdims=True)
    return np.take_along_axis(remoteness <= limit * (1 + NOISE), places, axis=-1)


@filter_(needs=["embeddings"], slow=True)
def isolation_forest(
    samples: Samples,
    trees: Annotated[int, Range(1, 10_000)] = 200,
    pca: Components = 0,
    seed: Seed = 0,
) -> Bools:
    """Drop the samples that random splits isolate early: those with an anomaly score above 1/2.

    The default size of the forest is that of Knappe et al. 2024.

    Args:
        trees: How many trees to grow.
        pca: First reduce the question's embeddings to this many principal components; 0 does not.
        seed: For the splits.
    """
    from sklearn.ensemble import IsolationForest

    points, places = in_fixed_order(samples.embeddings)
    if pca:
        points = principal_components(points, pca)
    forest = IsolationForest(n_estimators=trees, random_state=seed).fit(points)
    return np.asarray(forest.decision_function(points) >= -NOISE)[places]


@filter_(needs=["embeddings"], slow=True)
def svm(
    samples: Samples,
    nu: Annotated[float, Range(0.001, 0.999)] = 0.01,
    kernel: Literal["linear", "rbf"] = "linear",
    pca: Components = 0,
) -> Bools:
    """Keep the samples that lie strictly inside the boundary of a one-class SVM.

    The support vectors lie on the boundary or beyond it, and all are dropped: left to the solver,
    rounding would decide the side of each. The defaults are those of Knappe et al. 2024.

    Args:
        nu: The least share of samples that are support vectors.
        kernel: A flat boundary that faces the origin, or a closed one around the samples.
        pca: First flatten the question's embeddings onto this many principal axes; 0 does not.
    """
    from sklearn.svm import OneClassSVM

    points, places = in_fixed_order(samples.embeddings)
    points = points.astype(np.float64)
    if pca:
        # The centroid stays where it is: no plane parts centred points from the origin.
        coordinates, centroid = principal_components(points, pca), points.mean(axis=0)
        points = centroid + coordinates @ np.linalg.pinv(coordinates) @ (points - centroid)
    points /= np.linalg.norm(points, axis=1).max() or 1.0
    noise = NOISE * nu * len(points)  # The decision function grows with nu * n.
    model = OneClassSVM(kernel=kernel, nu=nu, tol=noise / 4).fit(points)
    return np.asarray(model.decision_function(points) > noise)[places]
