"""A list of wrong samples, whose texts are read only as they come into view."""

from collections.abc import Callable

import numpy as np
from textual.content import Content

from abscon.analysis import RunData, WrongSample, wrong_samples
from abscon.analysis.tables import every_wrong_sample_table
from abscon.methods.arrays import Ints
from abscon.tui.jobs import Jobs
from abscon.tui.text import line, plain, temperature
from abscon.tui.theme import MUTED, WRONG
from abscon.tui.widgets.columns import Col
from abscon.tui.widgets.grid import Grid

_MARGIN = 100


class WrongSamples(Grid[int]):
    """Its rows are positions in an array of the run's rows."""

    def __init__(self, jobs: Jobs) -> None:
        super().__init__(id="wrong-samples")
        self._jobs = jobs
        self._data: RunData | None = None
        self._wrong: Ints = np.zeros(0, np.int64)
        self._read: dict[int, WrongSample] = {}

    @property
    def sample_row(self) -> int | None:
        return None if self.row is None else int(self._wrong[self.row])

    def question_ids(self) -> list[str]:
        if not (data := self._data):
            return []
        return [data.questions[place].question.id for place in np.unique(data.owners[self._wrong])]

    def list_rows(self, data: RunData, rows: Ints, keep_place: bool) -> None:
        at = self.cursor if keep_place and self._data and self._data.run.id == data.run.id else 0
        self._data, self._wrong, self._read = data, rows, {}
        self.table = lambda raw, job: every_wrong_sample_table(data, rows, raw=raw)
        self.fill(self._columns(data), range(len(rows)), empty="No sample has this cause.")
        self.move(at, quietly=True)
        self._fetch(range(self.cursor, self.cursor + 1))

    def on_grid_scrolled(self) -> None:
        if not all(at in self._read for at in self.in_view):
            self._fetch(self.in_view)

    def _fetch(self, wanted: range) -> None:
        def done(found: list[WrongSample]) -> None:
            self._read = dict(enumerate(found, start))
            self.redraw()

        if data := self._data:
            start = max(wanted.start - _MARGIN, 0)
            rows = self._wrong[start : wanted.stop + _MARGIN]
            self._jobs.start(self, "", lambda _: wrong_samples(data, rows), done, background=True)

    def _columns(self, data: RunData) -> list[Col[int]]:
        def once_read(
            cell: Callable[[WrongSample], Content | str],
        ) -> Callable[[int], Content | str]:
            return lambda at: cell(self._read[at]) if at in self._read else ""

        def evidence(one: WrongSample) -> str:
            return one.text[slice(*one.evidence)] if one.evidence else one.text[-60:]

        def question_id(at: int) -> Content:
            return line(data.questions[data.owners[self._wrong[at]]].question.id, MUTED)

        def index(at: int) -> Content:
            return plain(str(data.samples.indices[self._wrong[at]]), MUTED)

        def answer(one: WrongSample) -> Content:
            return line(one.answer or "none", WRONG)

        return [
            Col("id", question_id, most=11),
            Col("#", index, right=True, needs=50),
            Col("t", once_read(lambda one: temperature(one.temperature)), width=4, needs=70),
            Col("gold", once_read(lambda one: one.question.gold or ""), width=7, needs=50),
            Col("answer", once_read(answer), width=7, needs=50),
            Col("recomputed", once_read(lambda one: one.recomputed or ""), width=10, needs=70),
            Col("evidence", once_read(evidence), width=10, flex=1),
        ]
