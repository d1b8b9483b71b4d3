"""The questions that a method fixed and broke, beside the table that counts them."""

from collections.abc import Callable

from textual.content import Content

from abscon.analysis import MethodResult, RunData
from abscon.analysis.tables.answers import spell_winners
from abscon.tables import Column, Table
from abscon.tui.screens.page import Visit
from abscon.tui.text import line, plain
from abscon.tui.theme import MUTED, RIGHT, WRONG
from abscon.tui.widgets.columns import Col
from abscon.tui.widgets.grid import Grid
from abscon.tui.workspace import Workspace


class Changes(Grid[int]):
    """Its rows are the places of questions."""

    def __init__(self, workspace: Workspace) -> None:
        super().__init__(id="changes")
        self.workspace = workspace
        self._listed: tuple[RunData, MethodResult] | None = None

    def list_changes(self, data: RunData, result: MethodResult) -> None:
        self._listed, fixed = (data, result), set(result.fixed)
        winners = result.evaluation.outcome.winners if result.evaluation else []
        places = [*result.fixed, *result.broken]
        texts: dict[str, Callable[[int], str]] = {
            "change": lambda place: "fixed" if place in fixed else "broke",
            "id": lambda place: data.questions[place].question.id,
            "question": lambda place: data.questions[place].question.text,
            "vote": lambda place: spell_winners(winners[place]),
            "gold": lambda place: data.questions[place].question.gold or "",
        }

        def change(place: int) -> Content:
            return plain("▲ fixed", RIGHT) if place in fixed else plain("▼ broke", WRONG)

        columns: list[Col[int]] = [
            Col("change", change, width=7),
            Col("id", lambda place: line(texts["id"](place), MUTED), most=14),
            Col("question", texts["question"], width=12, flex=1),
            Col("vote", texts["vote"], width=14),
            Col("gold", texts["gold"], width=8),
        ]
        empty = "None." if result.difference else "Move to a method to see what it fixed and broke."
        self.fill(columns, places, at=self.same(int), empty=empty)
        self.entitle(f"Fixed and broken by {result.method}")
        self.table = lambda raw, job: Table(
            list(map(Column, texts)),
            [{key: text(place) for key, text in texts.items()} for place in places],
        )

    def on_grid_selected(self) -> None:
        if self._listed and self.row is not None:
            (data, result), workspace = self._listed, self.workspace
            workspace.trail = [data.questions[place].question.id for place in self.rows]
            workspace.method, workspace.question_id = result.method, workspace.trail[self.cursor]
            self.post_message(Visit("vote"))
