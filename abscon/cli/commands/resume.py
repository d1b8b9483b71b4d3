from typing import Annotated

import typer

from abscon.cli.options import DEFAULT_DB, Db, RunName


def command(
    run: RunName,
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Run the code that comes with the model.")
    ] = False,
    db: Db = DEFAULT_DB,
) -> None:
    """Queue the rest of a paused, failed or dead run, and start the daemon if none runs."""
    from abscon.cli.sampling_display import show_messages, tell_queued
    from abscon.sampling.control import resume
    from abscon.store import open_store
    from abscon.store.runs import get_run

    show_messages()
    store = open_store(db)
    tell_queued(resume(store, get_run(store, run), trust_remote_code=trust_remote_code))
