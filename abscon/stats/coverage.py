"""Accuracy when the least sure votes are withheld."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from abscon.stats.intervals import Interval, accuracy_interval, as_scores

_CONFIDENCE_DIGITS = 6


class CoveragePoint(NamedTuple):
    coverage: float
    """The share of questions that are answered."""
    questions: int
    threshold: float
    """The least confidence among them."""
    accuracy: Interval


def accuracy_by_coverage(
    scores: ArrayLike, confidence: ArrayLike, steps: int = 10, seed: int = 0
) -> list[CoveragePoint]:
    """Accuracy on the surest 1/steps of the questions, the surest 2/steps, and so on up to all.

    No threshold can part votes that are equally sure, so a point takes all of them, and there
    may be fewer points than steps.
    """
    values = as_scores(scores)
    sureness = np.asarray(confidence, np.float64).round(_CONFIDENCE_DIGITS)
    wanted = -(-np.arange(1, steps + 1) * len(values) // steps)
    points = []
    for threshold in np.unique(np.sort(sureness)[-wanted])[::-1]:
        kept = values[sureness >= threshold]
        accuracy = accuracy_interval(kept, seed=seed)
        points.append(CoveragePoint(len(kept) / len(values), len(kept), float(threshold), accuracy))
    return points
