"""Show sampling as it goes: a live line on a terminal, an occasional plain one elsewhere."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from abscon.cli.console import tell
from abscon.sampling.report import Report, Watch
from abscon.store.runs import Run
from abscon.tables import printable

_PLAIN_SECONDS = 30.0


class _Teller(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def show_messages() -> None:
    """Print what the package logs."""
    logger = logging.getLogger("abscon")
    logger.handlers = [_Teller()]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def tell_queued(run: Run) -> None:
    if run.state in ("queued", "running"):
        tell(f"The run {run.name!r} is {run.state}; watch it in `abscon tui` or `abscon runs`.")
    else:
        tell(f"The run {run.name!r} has these samples already.")


def plain_lines() -> Watch:
    due = time.monotonic() + _PLAIN_SECONDS / 3
    last = ""

    def watch(report: Report) -> None:
        nonlocal due, last
        line = f"{report.what}: {report.figures}"
        ended = report.done == report.total and report.per_second is not None
        if (ended or time.monotonic() >= due) and line != last:
            due, last = time.monotonic() + _PLAIN_SECONDS, line
            tell(line)

    return watch


@contextmanager
def sampling_display() -> Iterator[Watch]:
    if not sys.stderr.isatty():
        yield plain_lines()
        return
    from rich import progress as bars
    from rich.console import Console

    display = bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(bar_width=None),
        bars.TextColumn("{task.fields[figures]}", markup=False),
        console=Console(stderr=True),
        refresh_per_second=4,
        transient=True,
        redirect_stdout=False,
    )
    task = display.add_task("Preparing", total=None, figures="")
    last_sampled: Report | None = None

    def watch(report: Report) -> None:
        nonlocal last_sampled
        last_sampled = report if report.per_second else last_sampled
        display.update(
            task,
            description=printable(report.what),
            completed=report.done,
            total=report.total,
            figures=report.figures,
        )

    with display:
        yield watch
    if last_sampled:
        tell(f"Sampled {last_sampled.figures}")
