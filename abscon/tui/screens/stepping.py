"""Screens that show one question, and step to the next along the list that the user came from."""

from collections.abc import Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from abscon.analysis import RunData
from abscon.analysis.data import require_questions
from abscon.errors import AbsconError
from abscon.tui.screens.page import Page, T


def place_of(data: RunData, question_id: str | None) -> int:
    """The first question stands in for one that this run does not have."""
    require_questions(data)
    try:
        return data.place_of(question_id) if question_id else 0
    except AbsconError:
        return 0


class QuestionPage(Page[T]):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("n", "turn(1)", "next/prev", key_display="n/p", tooltip="Go to the next question"),
        Binding("p", "turn(-1)", show=False, tooltip="Go to the question before"),
    ]

    DESPITE_NOTICE: ClassVar[tuple[str, ...]] = ("turn",)

    data: RunData | None = None
    shown_id: str | None = None

    def position(self) -> str:
        ids = self._ids()
        return f"{ids.index(self.shown_id) + 1:,} of {len(ids):,}" if self.shown_id in ids else ""

    def action_turn(self, step: int) -> None:
        workspace, ids = self.workspace, self._ids()
        here = next((one for one in (workspace.question_id, self.shown_id) if one in ids), None)
        if here and 0 <= (at := ids.index(here) + step) < len(ids):
            workspace.question_id, workspace.sample_index = ids[at], None
            workspace.changed()

    def _ids(self) -> Sequence[str]:
        if self.shown_id in self.workspace.trail:
            return self.workspace.trail
        return [stored.question.id for stored in self.data.questions] if self.data else []
