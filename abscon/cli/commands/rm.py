import sys
from typing import Annotated

import typer

from abscon.cli.console import tell
from abscon.cli.options import DEFAULT_DB, Db, RunName
from abscon.errors import AbsconError


def command(
    name: RunName,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Delete a run, with its samples and the embeddings that no other run uses."""
    from abscon.store import open_store
    from abscon.store.questions import list_questions
    from abscon.store.runs import delete_run, get_run

    store = open_store(db)
    run = get_run(store, name)
    store.require_writable()
    samples = sum(one.sample_count for one in list_questions(store, run, retired_too=True))
    what = f"the run {name!r} and its {samples:,} samples"
    if not yes:
        print(f"Delete {what}? This cannot be undone. [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise AbsconError("Nothing was deleted; answer y, or pass --yes.")
    delete_run(store, run)
    tell(f"Deleted {what}.")
