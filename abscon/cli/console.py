"""Results go to standard output; messages and progress go to standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from abscon.progress import Progress, no_progress
from abscon.tables import Format, Table, printable, write_table


def show(table: Table, format: Format) -> None:
    write_table(table, format, sys.stdout)


def tell(message: str) -> None:
    print(" ".join(printable(message).splitlines()), file=sys.stderr)


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """One bar for whatever step is reporting. It shows only on a terminal, and leaves no trace."""
    if not sys.stderr.isatty():
        yield no_progress
        return
    from rich import progress as bars
    from rich.console import Console

    display = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )

    def report(what: str, done: int, total: int) -> None:
        what = printable(what)
        if not display.tasks or display.tasks[0].description != what:
            for finished in display.task_ids:
                display.remove_task(finished)
            display.add_task(what, total=total or None)
        display.update(display.task_ids[0], completed=done, total=total or None)

    with display:
        yield report
