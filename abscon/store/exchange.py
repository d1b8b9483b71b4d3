"""The queries of import, merge and reparse."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from abscon.errors import AbsconError
from abscon.store.connection import Store
from abscon.store.opening import open_store
from abscon.store.runs import Run, list_runs


@contextmanager
def filling(db: Store | Path | str) -> Iterator[Store]:
    """One write on a store that is made if need be, and removed again if that write fails."""
    is_new = not isinstance(db, Store) and not Path(db).expanduser().exists()
    store = db if isinstance(db, Store) else open_store(db, create=True)
    try:
        with store.write():
            yield store
    except BaseException:
        if is_new:
            # Another program may have begun to use it, hence the lock and the look.
            with suppress(AbsconError, OSError), store.write():
                if not list_runs(store):
                    store.file.unlink()
        raise


@contextmanager
def attempt(store: Store) -> Iterator[None]:
    """A part of a larger write. If it raises, only this part is undone."""
    with store.write() as db:
        db.execute("SAVEPOINT attempt")
        try:
            yield
        except AbsconError:
            db.execute("ROLLBACK TO attempt")
            db.execute("RELEASE attempt")
            raise
        db.execute("RELEASE attempt")


def set_created_at(store: Store, run: Run, created_at: str) -> None:
    with store.write() as db:
        db.execute("UPDATE run SET created_at = ? WHERE id = ?", (created_at, run.id))
