from abscon.cli.console import tell
from abscon.cli.options import DEFAULT_DB, Db, RunName


def command(run: RunName, db: Db = DEFAULT_DB) -> None:
    """Stop sampling a run for now. Its finished samples are kept."""
    from abscon.sampling.control import pause
    from abscon.store import open_store
    from abscon.store.runs import get_run

    store = open_store(db)
    pause(store, get_run(store, run))
    tell(f"The run {run!r} is paused; `abscon resume` goes on with it.")
