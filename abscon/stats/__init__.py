"""Statistics whose unit is the question. Plain numpy, and the same result on every call.

A score is one question's accuracy, from 0 to 1: ties and averages over subsets make fractions.
"""

from abscon.stats.coverage import CoveragePoint, accuracy_by_coverage
from abscon.stats.intervals import Interval, accuracy_interval
from abscon.stats.paired import Difference, holm, paired_difference
from abscon.stats.subsets import pass_at_k, subsets

__all__ = [
    "CoveragePoint",
    "Difference",
    "Interval",
    "accuracy_by_coverage",
    "accuracy_interval",
    "holm",
    "paired_difference",
    "pass_at_k",
    "subsets",
]
