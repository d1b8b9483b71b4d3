import re
from typing import Annotated

import typer

from abscon.cli.console import show, tell
from abscon.cli.options import DEFAULT_DB, Db, OutputFormat


def command(
    query: Annotated[str, typer.Argument(help="One SELECT statement.")],
    format: OutputFormat = "table",
    db: Db = DEFAULT_DB,
) -> None:
    """Query the store, read-only. Start with the views runs, questions and samples."""
    from abscon.store import open_store
    from abscon.store.analysis_views import CAUSES, CHECKS, CLUSTERS, VOTES
    from abscon.store.spooled_query import spool_query

    with spool_query(open_store(db), query) as rows:
        show(rows.table(), format)
    for view in () if rows else (CHECKS, CAUSES, VOTES, CLUSTERS):
        if re.search(rf"\b{view.name}\b", query, re.IGNORECASE):
            tell(f"The view {view.name} may not be filled yet. {view.meaning}")
