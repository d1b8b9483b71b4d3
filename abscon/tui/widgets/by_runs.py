"""Methods by runs, as in the paper's tables."""

from textual.content import Content

from abscon import analysis
from abscon.analysis import MethodResult, Report
from abscon.analysis.report import distinct_specs
from abscon.analysis.tables import accuracy_table, cells
from abscon.errors import AbsconError
from abscon.methods import Spec
from abscon.store import StoreBusy
from abscon.tui.jobs import Job
from abscon.tui.text import line, percent, plain
from abscon.tui.theme import ACCENT, MUTED
from abscon.tui.widgets import forest
from abscon.tui.widgets.columns import Col
from abscon.tui.widgets.grid import Grid
from abscon.tui.workspace import Workspace

_MOST_UNMARKED = 4
"""As many as fit in 80 columns."""


class ByRuns(Grid[Spec]):
    def __init__(self, workspace: Workspace) -> None:
        super().__init__("Methods by runs", id="by-runs")
        self.workspace = workspace
        self.reports: dict[str, Report | None] = {}
        """None for a run that the options do not suit."""
        self._asked: object = None
        self.display = False

    def names(self) -> list[str]:
        """The present run, with the marked ones or else the newest that have gold answers."""
        workspace = self.workspace
        graded = [info.name for info in workspace.runs if info.counts.graded_samples]
        others = [name for name in graded if name != workspace.run_name]
        wanted = {*(workspace.marked or others[1 - _MOST_UNMARKED :]), workspace.run_name}
        return [info.name for info in workspace.runs if info.name in wanted]

    def refill(self) -> None:
        workspace, names = self.workspace, self.names()
        methods, options = workspace.methods, workspace.options
        self.display = len(names) > 1

        def report(name: str, job: Job) -> Report | None:
            try:
                return analysis.report(workspace.load(name, job), methods, options, job)
            except AbsconError as error:
                if job.cancelled or isinstance(error, StoreBusy):
                    raise
                return None

        def score(job: Job) -> tuple[list[Spec], dict[str, Report | None]]:
            specs = distinct_specs(workspace.load(workspace.run_name, job), methods, options)
            return specs, {name: report(name, job) for name in names}

        def failed(error: AbsconError) -> None:
            self._asked = None
            self.entitle(f"Methods by runs: {error} ctrl+r starts again.")

        if self.display:
            renewed = self.table is not None and self._asked == (names, methods, options)
            self._asked = names, methods, options
            if not renewed:
                self.table = None
                self.entitle("Methods by runs: being scored…")
                self.add_class("-stale")
            workspace.jobs.start(
                self, "Scoring runs", score, self._show, failed, background=renewed
            )

    def action_slide(self, direction: int) -> None:
        names = self.names()
        at = names.index(self.workspace.run_name) + direction
        if 0 <= at < len(names):
            self.workspace.choose_run(names[at])
            super().action_slide(direction)

    def _show(self, found: tuple[list[Spec], dict[str, Report | None]]) -> None:
        specs, self.reports = found
        most = self.app.size.width // 3
        columns = [Col("method", forest.method_name, most=most), *map(self._column, self.reports)]
        kept = specs[min(self.cursor, len(specs) - 1)]
        self.fill(columns, specs, at=lambda spec: spec is kept)
        self.entitle("Methods by runs: accuracy, and Δ from majority")
        self.remove_class("-stale")
        reports = [report for report in self.reports.values() if report]
        self.table = lambda raw, progress: accuracy_table(reports, raw=raw)

    def _column(self, name: str) -> Col[Spec]:
        report = self.reports[name]
        results = {one.method: one for one in report.results} if report else {}
        present = name == self.workspace.run_name
        title = line(name, f"underline {ACCENT}" if present else "")
        width = min(max(13, title.cell_length), max(13, self.app.size.width // 8))
        return Col(lambda _: title, lambda spec: _cell(results.get(str(spec))), width=width)


def _cell(result: MethodResult | None) -> Content:
    if result is None or result.accuracy is None:
        return plain("  n/a", MUTED)
    accuracy = plain(percent(result.accuracy.mean).rjust(5), "bold")
    if not result.difference:
        return accuracy
    sign, style = forest.verdict(result.difference, result.p_holm)
    return accuracy + plain(f" {sign}{cells.points(result.difference.delta):>5}", style)
