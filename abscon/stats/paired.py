"""Compare two methods, or two runs, on the same questions.

The p-value comes from the same bootstrap as the interval. Flipping signs would not do: a method
that breaks m-way ties at random loses 1/m often and gains the rest seldom, which is no difference
on average, yet looks nothing like a coin toss.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from abscon.stats.intervals import DIGITS, as_scores, bounded_interval

_LEVELS = 60
"""Differences are binned in sixtieths, which keeps those of ties of up to six apart."""
_TINY = np.finfo(float).tiny
_STEP = 0.02
_NODES = np.arange(_STEP / 2, 24, _STEP)


class Difference(NamedTuple):
    delta: float
    low: float
    high: float
    p_value: float
    """Two-sided, and not corrected for other comparisons: see `holm`."""


def paired_difference(
    scores: ArrayLike, baseline: ArrayLike, level: float = 0.95, seed: int = 0
) -> Difference:
    """How far `scores` lie above `baseline`, given for the same questions in the same order.

    The interval leaves out zero just when the p-value is below 1 - level.
    """
    ours, theirs = as_scores(scores), as_scores(baseline)
    if len(ours) != len(theirs):
        raise ValueError("paired scores must be of the same questions")
    differences = ours - theirs
    differences[differences.round(DIGITS) == 0] = 0
    delta, low, high = bounded_interval(differences, -1.0, 1.0, level, seed)
    p_value = np.clip(2 * _chance_above_zero(differences if delta < 0 else -differences), _TINY, 1)
    # Random draws may put an end that is all but zero on the wrong side of it; the p-value knows.
    side = 1 if p_value < 1 - level else -1
    if delta < 0:
        high = -side * abs(high)
    else:
        low = side * abs(low)
    return Difference(delta, low, high, float(p_value))


def holm(p_values: Sequence[float]) -> list[float]:
    """Each p-value corrected for how many there are, by Holm's step-down method."""
    raw = np.asarray(p_values, np.float64)
    order = np.argsort(raw)
    corrected = np.empty_like(raw)
    corrected[order] = np.maximum.accumulate(raw[order] * np.arange(len(raw), 0, -1))
    return [min(float(p), 1.0) for p in corrected]


def _chance_above_zero(differences: NDArray[np.float64]) -> float:
    """The chance of a positive sum, with exponential weights and one more difference of +1.

    On differences of -1, 0 and 1 this is the tail of the sign test. It is the integral of
    M(s) / (2 pi i s) up a line in the complex plane, where M is the sum's moment-generating
    function. Through the saddle point nothing cancels, so that tiny chances keep their digits.
    """
    values = np.append(differences, 1.0)
    _, bins, counts = np.unique(np.rint(values * _LEVELS), return_inverse=True, return_counts=True)
    sizes = np.bincount(bins, values) / counts
    below, above = 0.0, 1.0
    for _ in range(40):
        saddle = (below + above) / 2
        slopes = sizes / (1 - saddle * sizes)
        below, above = (below, saddle) if counts @ slopes > 1 / saddle else (saddle, above)
    width = 1 / math.sqrt(counts @ slopes**2 + saddle**-2)
    line = saddle + 1j * width * np.sinh(_NODES)
    heights = np.exp(-np.log(1 - np.outer(line, sizes)) @ counts) / line
    return float(heights.real @ np.cosh(_NODES) * width * _STEP / np.pi)
