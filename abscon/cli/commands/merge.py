from pathlib import Path
from typing import Annotated

import typer

from abscon.cli.console import progress_bar, tell
from abscon.cli.options import DEFAULT_DB, Db


def command(
    sources: Annotated[
        list[Path], typer.Argument(metavar="DB...", help="Stores to read; they stay as they are.")
    ],
    db: Db = DEFAULT_DB,
) -> None:
    """Join other stores, such as the shards of a run, into this one."""
    from abscon.exchange import derive_checks, merge_stores
    from abscon.store import open_store

    with progress_bar() as progress:
        results = merge_stores(db, sources, progress=progress)
    for merged in results:
        label = f"{merged.source}, run {merged.name}"
        if merged.apart_because:
            tell(f"{label}: kept apart as {merged.into}, because {merged.apart_because}.")
        tell(f"{label}: {merged.tally.summary}.")
        if differing := merged.tally.other_golds:
            tell(f"{label}: gold answers that differ, and stay as in {db}: {differing:,}.")
    if not results:
        tell("There are no runs to merge.")
    with progress_bar() as progress:
        for name in dict.fromkeys(merged.into for merged in results):
            derive_checks(open_store(db), name, progress)
