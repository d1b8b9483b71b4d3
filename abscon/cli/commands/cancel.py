from abscon.cli.console import tell
from abscon.cli.options import DEFAULT_DB, Db, RunName


def command(run: RunName, db: Db = DEFAULT_DB) -> None:
    """Give up a run's remaining samples. Its finished samples are kept."""
    from abscon.sampling.control import cancel
    from abscon.store import open_store
    from abscon.store.runs import get_run

    store = open_store(db)
    cancel(store, get_run(store, run))
    tell(f"The run {run!r} is cancelled; its samples stay in the store.")
