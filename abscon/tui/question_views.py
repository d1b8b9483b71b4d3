"""The ways in which the list of questions is filtered, searched and sorted."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, NamedTuple

from abscon.analysis import CAUSES, QuestionSummary
from abscon.answers.number import parse_number

DISAGREE = "methods disagree"

FILTERS: dict[str, Callable[[QuestionSummary], bool]] = {
    "all": lambda one: True,
    "wrong": lambda one: one.vote.wrong,
    "outvoted": lambda one: one.vote.failure == "outvoted",
    "never found": lambda one: one.vote.failure == "never found",
    "tied": lambda one: one.vote.failure == "tied",
    "any tie": lambda one: one.vote.tied,
    DISAGREE: lambda one: one.disagree,
    "right": lambda one: one.vote.score is not None and not one.vote.wrong,
    **{f"cause: {cause}": partial(QuestionSummary.has_cause, cause=cause) for cause in CAUSES},
}


def _by_value(answer: str | None) -> tuple[bool, Any]:
    number = parse_number(answer or "")
    return number is None, (answer or "") if number is None else number


SORTS: dict[str, Callable[[QuestionSummary], Any]] = {
    "id": lambda one: one.vote.place,
    "support": lambda one: one.vote.support,
    "right": lambda one: one.right_samples / one.samples,
    "outcome": lambda one: one.vote.failure or "right",
    "cause": lambda one: one.cause or "~",
    "vote": lambda one: _by_value(one.vote.answer),
    "gold": lambda one: _by_value(one.vote.question.gold),
    "type": lambda one: one.vote.question.type or "",
    "question": lambda one: one.vote.question.text.casefold(),
}


class View(NamedTuple):
    filter: str = "all"
    search: str = ""
    sort: str = "id"
    descending: bool = False

    def arrange(self, summaries: Sequence[QuestionSummary]) -> list[QuestionSummary]:
        """Every word of the search must be in a question's text, id, type or answers."""
        kept: Iterable[QuestionSummary] = filter(FILTERS[self.filter], summaries)
        if words := self.search.casefold().split():
            kept = (one for one in kept if all(map(_searched(one).__contains__, words)))
        return sorted(kept, key=SORTS[self.sort], reverse=self.descending)


def _searched(one: QuestionSummary) -> str:
    question = one.vote.question
    parts = (question.id, question.text, question.type, question.gold, *question.choices)
    return " ".join(filter(None, (*parts, *one.vote.winners))).casefold()
