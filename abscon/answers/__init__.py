"""From a rationale's text to a canonical answer, and the one rule that compares answers."""

from abscon.answers.equivalence import group_answers, same_answer
from abscon.answers.extract import extract_answer, mask_answer
from abscon.answers.gold import canonical_gold, infer_kind
from abscon.answers.kinds import KINDS, Answer, Kind
from abscon.answers.reasoning import reasoning_span

__all__ = [
    "KINDS",
    "Answer",
    "Kind",
    "canonical_gold",
    "extract_answer",
    "group_answers",
    "infer_kind",
    "mask_answer",
    "reasoning_span",
    "same_answer",
]
