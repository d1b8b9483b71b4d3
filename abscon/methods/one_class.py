"""The one-class SVM of Schölkopf et al. 2001, compiled, for many small sets of points."""

from typing import Any

import numpy as np

from abscon.methods.arrays import Floats
from abscon.methods.compiling import compiled

_LEAST_CURVATURE = 1e-12


def margins(kernels: Floats, nu: float, tolerance: float) -> Floats:
    """(questions, n) How far inside the boundary each point lies, given (questions, n, n) kernels.

    The dual problem gives each point a weight from 0 to 1, with a sum of nu * n, so as to make
    weights @ kernel @ weights least. The boundary runs through those at neither bound.
    """
    n = kernels.shape[-1]
    weights = np.tile(np.clip(nu * n - np.arange(n), 0, 1), (len(kernels), 1))
    heights = np.vecdot(kernels, weights[:, None, :])
    for problem in zip(kernels, weights, heights, strict=True):
        _solve(*problem, tolerance)
    free = (weights > 0) & (weights < 1)
    through_free = (heights * free).sum(axis=1) / np.maximum(free.sum(axis=1), 1)
    highest_outside = heights.max(axis=1, where=weights > 0, initial=-np.inf)
    lowest_inside = heights.min(axis=1, where=weights < 1, initial=np.inf)
    boundary = np.where(free.any(axis=1), through_free, (highest_outside + lowest_inside) / 2)
    return np.asarray(heights - boundary[:, None])


@compiled
def _solve(kernel: Any, weights: Any, heights: Any, tolerance: float) -> None:
    """Move weight to the lowest point from the one that gains most (Fan et al. 2005), in place."""
    n = len(weights)
    while True:
        taker = -1
        for point in range(n):
            if weights[point] < 1 and (taker < 0 or heights[point] <= heights[taker]):
                taker = point
        giver, widest, best_gain, step = -1, 0.0, 0.0, 0.0
        for point in range(n):
            gap = heights[point] - heights[taker]
            if weights[point] > 0 and gap > 0:
                curvature = kernel[taker, taker] + kernel[point, point] - 2 * kernel[taker, point]
                unbounded = gap / max(curvature, _LEAST_CURVATURE)
                widest = max(widest, gap)
                if gap * unbounded >= best_gain:
                    giver, best_gain, step = point, gap * unbounded, unbounded
        if widest < tolerance:
            return
        step = min(step, weights[giver], 1 - weights[taker])
        weights[taker] += step
        weights[giver] -= step
        for point in range(n):
            heights[point] += step * (kernel[taker, point] - kernel[giver, point])
