"""The one cause that each wrong sample is given."""

from typing import Literal, get_args

import numpy as np

from abscon.analysis.checks import Checks, check_in_full, checks_of
from abscon.analysis.data import RunData
from abscon.methods.arrays import Ints
from abscon.progress import Progress, no_progress

Cause = Literal["arithmetic", "reasoning", "both", "cut off", "no answer", "unchecked"]
CAUSES: tuple[Cause, ...] = get_args(Cause)
CAUSE_MEANINGS: dict[Cause, str] = {
    "arithmetic": "right once recomputed",
    "reasoning": "sound arithmetic, wrong plan",
    "both": "a slip, and still wrong once recomputed",
    "cut off": "reached the token limit before an answer",
    "no answer": "ended without an answer",
    "unchecked": "no calculation to check",
}
NO_CAUSE = -1
"""The code of a sample that is right, or whose question has no gold answer."""


def causes_of(data: RunData, progress: Progress = no_progress) -> Ints:
    """(samples,) An index into CAUSES, or NO_CAUSE."""
    if "causes" not in data.memory:
        data.memory["causes"] = assign_causes(data, checks_of(data, progress))
    return np.asarray(data.memory["causes"])


def causes_at(data: RunData, rows: Ints, progress: Progress = no_progress) -> Ints:
    """Those of a few ascending rows, without checking the rest of a large run."""
    if "checks" in data.memory or len(rows) == len(data.owners):
        return causes_of(data, progress)[rows]
    few = data.select(rows)
    check_in_full(few)
    return causes_of(few)


def assign_causes(data: RunData, checks: Checks) -> Ints:
    unanswered = data.answers.labels < 0
    first_that_holds = {
        "cut off": unanswered & data.samples.cut_off,
        "no answer": unanswered,
        "arithmetic": data.grade(checks.recomputed),
        "both": checks.slips > 0,
        "reasoning": checks.steps > 0,
    }
    codes = [CAUSES.index(cause) for cause in first_that_holds]
    causes = np.select(list(first_that_holds.values()), codes, CAUSES.index("unchecked"))
    wrong = data.graded[data.owners] & ~data.samples.correct
    return np.where(wrong, causes, NO_CAUSE).astype(np.int8)


def cause_named(code: int) -> Cause | None:
    return None if code == NO_CAUSE else CAUSES[code]
