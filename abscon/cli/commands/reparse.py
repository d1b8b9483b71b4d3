from typing import Annotated

import typer

from abscon.answers import Kind
from abscon.cli.console import progress_bar, tell
from abscon.cli.options import DEFAULT_DB, Db, RunName


def command(
    name: RunName,
    kind: Annotated[
        Kind | None, typer.Option(help="Read them, and the gold answers, as this kind.")
    ] = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Read a run's answers again from its stored text."""
    from abscon.embedding import embed_run
    from abscon.exchange import derive_checks, reparse_run
    from abscon.store import open_store
    from abscon.store.embeddings import kept_features
    from abscon.store.runs import get_run

    store = open_store(db)
    with progress_bar() as progress:
        done = reparse_run(store, get_run(store, name), kind, progress=progress)
    tell(f"{name} ({done.run.kind}): {done.changed_answers:,} of {done.samples:,} answers changed.")
    with progress_bar() as progress:
        derive_checks(store, name, progress)
        # A masked text depends on where its answer was found.
        for features in kept_features(store, done.run):
            if features.masked:
                embed_run(store, done.run, features, progress=progress)
