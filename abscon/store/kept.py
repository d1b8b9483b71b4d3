"""Results that are kept only to save time. Each carries a stamp of all that it was made from.

Keeping is never required: a store that is read-only, busy or full is left as it is.
"""

import sqlite3
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import NamedTuple

from abscon.store.connection import Store
from abscon.store.runs import Run

_PATIENCE_MILLISECONDS = 250


class Kept(NamedTuple):
    """One question's result."""

    numbers: bytes
    words: str | None = None


def write_if_free(store: Store, write: Callable[[sqlite3.Connection], object]) -> bool:
    """Do the writes, all or nothing, unless the store cannot take them just now."""
    if not store.writable:
        return False
    try:
        with closing(store.connect()) as db:
            # EXCLUSIVE meets an outside reader now, once, and not at each page that spills.
            db.executescript(
                f"""PRAGMA busy_timeout = {_PATIENCE_MILLISECONDS}; PRAGMA foreign_keys = ON;
                BEGIN EXCLUSIVE"""
            )
            write(db)
            db.commit()
    except (sqlite3.OperationalError, sqlite3.IntegrityError) as error:
        if error.sqlite_errorcode == sqlite3.SQLITE_ERROR:  # A fault in the SQL itself.
            raise
        return False
    return True


def kept_for_questions(
    store: Store, name: str, keys: Sequence[int], stamps: Sequence[int]
) -> list[Kept | None]:
    """None where nothing is kept under the question's stamp."""
    query = (
        "SELECT numbers, words FROM question_result WHERE (question_id, name, stamp) = (?, ?, ?)"
    )
    with store.read() as db:
        rows = [
            db.execute(query, (key, name, stamp)).fetchone()
            for key, stamp in zip(keys, stamps, strict=True)
        ]
    return [row and Kept(*row) for row in rows]


def keep_for_questions(store: Store, name: str, results: Iterable[tuple[int, int, Kept]]) -> bool:
    """Each result comes after its question's key and its stamp."""
    insert = """INSERT OR REPLACE INTO question_result (question_id, name, stamp, numbers, words)
        VALUES (?, ?, ?, ?, ?)"""
    rows = ((key, name, stamp, *kept) for key, stamp, kept in results)
    return write_if_free(store, lambda db: db.executemany(insert, rows))


def kept_for_run(store: Store, run: Run, name: str, stamp: int) -> str | None:
    query = "SELECT words FROM run_result WHERE (run_id, name, stamp) = (?, ?, ?)"
    with store.read() as db:
        row = db.execute(query, (run.id, name, stamp)).fetchone()
    return None if row is None else str(row[0])


def keep_for_run(store: Store, run: Run, name: str, stamp: int, words: str) -> bool:
    return write_if_free(store, lambda db: put_run_result(db, run, name, stamp, words))


def put_run_result(db: sqlite3.Connection, run: Run, name: str, stamp: int, words: str) -> None:
    insert = "INSERT OR REPLACE INTO run_result (run_id, name, stamp, words) VALUES (?, ?, ?, ?)"
    db.execute(insert, (run.id, name, stamp, words))
