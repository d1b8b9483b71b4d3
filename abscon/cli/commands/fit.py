import shlex
from typing import Annotated

import typer

from abscon.cli.analysis_flags import show_all
from abscon.cli.console import progress_bar, tell
from abscon.cli.options import DEFAULT_DB, Db, Limit, Offset, OutputFormat, RunName


def command(
    run: RunName,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="The model's name; else the run's."),
    ] = None,
    offset: Offset = 0,
    limit: Limit = None,
    format: OutputFormat = "table",
    db: Db = DEFAULT_DB,
) -> None:
    """Fit the `learned` method on a run with gold answers, for use on runs without them."""
    from abscon.analysis import fit, load_run
    from abscon.analysis.tables import model_table
    from abscon.store import open_store

    name = name or run
    with progress_bar() as progress:
        data = load_run(open_store(db), run, offset=offset, limit=limit, progress=progress)
        model = fit(data, name, progress)
    show_all([model_table(name, model)], format)
    tell(f"Stored. Use it with `abscon report RUN --method learned --fitted {shlex.quote(name)}`.")
