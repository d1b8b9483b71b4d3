"""Intervals for a mean over questions that stay honest for few questions and at 0% or 100%."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

DRAWS = 10_000
DIGITS = 9
"""Scores that agree to this many decimals are equal."""

_BINS = 16


class Interval(NamedTuple):
    mean: float
    low: float
    high: float


def accuracy_interval(scores: ArrayLike, level: float = 0.95, seed: int = 0) -> Interval:
    """The mean of one score for each question, and its interval."""
    return bounded_interval(as_scores(scores), 0.0, 1.0, level, seed)


def as_scores(scores: ArrayLike) -> NDArray[np.float64]:
    values = np.asarray(scores, np.float64)
    rounded = values.round(DIGITS)
    if values.ndim != 1 or not len(values) or not ((rounded >= 0) & (rounded <= 1)).all():
        raise ValueError("scores must be one number from 0 to 1 for each of one or more questions")
    return values.clip(0, 1)


def bounded_interval(
    values: NDArray[np.float64], least: float, most: float, level: float, seed: int
) -> Interval:
    """A Bayesian bootstrap that allows for one more question, as bad or as good as can be.

    A plain bootstrap knows only the values that it has seen, so 20 right out of 20 would give an
    interval of no width. On scores of 0 and 1 this one is the Clopper-Pearson interval.
    """
    values = np.sort(values)
    mean = float(values.mean())
    centres, sizes, scatter = _bin(values)
    rng = np.random.default_rng(seed)
    # A question's weight is exponential, so a bin's is gamma: more questions cost no more draws.
    weights = rng.standard_gamma(sizes, (DRAWS, len(sizes)))
    extra = rng.standard_exponential(DRAWS)
    sums = weights @ centres + scatter * rng.standard_normal(DRAWS)
    totals = weights.sum(axis=1) + extra
    tail = round(DRAWS * (1 - level) / 2)
    low = np.sort((sums + extra * least) / totals)[tail]
    high = np.sort((sums + extra * most) / totals)[-1 - tail]
    return Interval(mean, float(np.clip(low, least, mean)), float(np.clip(high, mean, most)))


def _bin(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], NDArray[np.intp], float]:
    """Each bin's mean and size, and the root of the sum of squares that binning leaves out."""
    span = max(values[-1] - values[0], 10.0**-DIGITS)
    places = np.rint(((values - values[0]) / span * _BINS).round(DIGITS - 3))
    _, bins, sizes = np.unique(places, return_inverse=True, return_counts=True)
    centres = np.bincount(bins, values) / sizes
    return centres, sizes, float(np.linalg.norm(values - centres[bins]))
