"""Compare two methods, or two runs, on the same questions."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abscon.stats.intervals import DIGITS, DRAWS, as_scores, bounded_interval

_LEVELS = 60
"""Differences are counted in sixtieths of the largest, which is exact for ties of up to six."""
_MOST_ENUMERATED = 100_000


class Difference(NamedTuple):
    delta: float
    low: float
    high: float
    p_value: float
    """Two-sided, and not corrected for other comparisons: see `holm`."""


def paired_difference(
    scores: ArrayLike, baseline: ArrayLike, level: float = 0.95, seed: int = 0
) -> Difference:
    """How far `scores` lie above `baseline`, given for the same questions in the same order."""
    ours, theirs = as_scores(scores), as_scores(baseline)
    if len(ours) != len(theirs):
        raise ValueError("paired scores must be of the same questions")
    differences = ours - theirs
    differences[differences.round(DIGITS) == 0] = 0
    interval = bounded_interval(differences, -1.0, 1.0, level, seed)
    return Difference(*interval, _sign_flip_p(differences[differences != 0], seed))


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p-value corrected for how many there are, by Holm's step-down method."""
    raw = np.asarray(p_values, np.float64)
    order = np.argsort(raw)
    corrected = np.empty_like(raw)
    corrected[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return [min(float(p), 1.0) for p in corrected]


def _sign_flip_p(differences: NDArray[np.float64], seed: int) -> float:
    """The chance of a sum as far from zero, were each difference's sign a coin toss."""
    if not len(differences):
        return 1.0
    # Rounding the observed sum and the flipped ones alike leaves the test's level exact.
    steps = np.rint((differences / np.abs(differences).max() * _LEVELS).round(DIGITS - 3))
    observed = abs(steps.sum())
    sizes, counts = np.unique(np.abs(steps[steps != 0]), return_counts=True)
    if math.prod(int(count) + 1 for count in counts) > _MOST_ENUMERATED:
        heads = np.random.default_rng(seed).binomial(counts[:, None], 0.5, (len(counts), DRAWS))
        as_far = np.abs(sizes @ (2 * heads - counts[:, None])) >= observed
        return (int(as_far.sum()) + 1) / (DRAWS + 1)
    sums, chances = np.zeros(1), np.ones(1)
    for size, count in zip(sizes, counts, strict=True):
        sums = np.add.outer(sums, size * np.arange(-count, count + 1, 2)).ravel()
        chances = np.outer(chances, _coin_tosses(count)).ravel()
    p_value = chances[np.abs(sums) >= observed].sum() / chances.sum()
    return float(np.clip(p_value, np.finfo(float).tiny, 1.0))


def _coin_tosses(count: int) -> NDArray[np.float64]:
    """The chance of each number of heads."""
    log_factorials = np.concatenate([[0.0], np.cumsum(np.log(np.arange(1, count + 1)))])
    log_ways = log_factorials[-1] - log_factorials - log_factorials[::-1]
    return np.asarray(np.exp(log_ways - count * math.log(2)))
