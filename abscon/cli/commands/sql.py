from typing import Annotated

import typer

from abscon.cli.console import show
from abscon.cli.options import DEFAULT_DB, Db, OutputFormat
from abscon.tables import Column, Table


def command(
    query: Annotated[str, typer.Argument(help="One SELECT statement.")],
    format: OutputFormat = "table",
    db: Db = DEFAULT_DB,
) -> None:
    """Query the store, read-only. Start with the views runs, questions and samples."""
    from abscon.store import open_store
    from abscon.store.sql import run_query

    names, rows, _ = run_query(open_store(db), query)
    columns = [
        Column(name, numeric=all(isinstance(row[place], int | float | None) for row in rows))
        for place, name in enumerate(names)
    ]
    show(Table(columns, [dict(zip(names, row, strict=True)) for row in rows]), format)
