"""Run a user's query, which may read anything and change nothing."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from abscon.errors import AbsconError
from abscon.store.connection import Store

_READING = {
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
}
_READING_PRAGMAS = {
    *("table_info", "table_xinfo", "table_list", "index_list", "index_info"),
    *("foreign_key_list", "foreign_key_check", "integrity_check", "quick_check"),
}


class QueryResult(NamedTuple):
    columns: list[str]
    """Distinct: a repeated name gets a number."""
    rows: list[tuple[Any, ...]]
    truncated: bool


def run_query(
    store: Store,
    query: str,
    *,
    limit: int | None = None,
    cancelled: Callable[[], bool] = lambda: False,
) -> QueryResult:
    with open_query(store, query, cancelled) as (columns, cursor):
        rows = cursor.fetchall() if limit is None else cursor.fetchmany(limit + 1)
    return QueryResult(columns, rows[:limit], limit is not None and len(rows) > limit)


@contextmanager
def open_query(
    store: Store, query: str, cancelled: Callable[[], bool] = lambda: False
) -> Iterator[tuple[list[str], sqlite3.Cursor]]:
    """The columns, and a cursor over the rows. It blocks writers until it is closed."""
    try:
        with store.explaining_errors(), closing(store.connect()) as db:
            db.execute("PRAGMA query_only = ON")
            db.set_authorizer(_authorize)
            # Being called back also lets Python notice Ctrl-C in a long query.
            db.set_progress_handler(cancelled, 20_000)
            with closing(db.execute(query)) as cursor:
                if not cursor.description:
                    raise AbsconError("The query is empty; try `SELECT * FROM samples LIMIT 5`.")
                yield _distinct([column[0] for column in cursor.description]), cursor
    except sqlite3.Error as error:
        raise AbsconError(_explain(error)) from error
    except UnicodeEncodeError as error:
        raise AbsconError("The query is not UTF-8 text; check the terminal's encoding.") from error


def _authorize(action: int, subject: str | None, *_: str | None) -> int:
    """`query_only` alone would let ATTACH and VACUUM INTO create files."""
    allowed = (
        action in _READING
        or (action == sqlite3.SQLITE_PRAGMA and str(subject).lower() in _READING_PRAGMAS)
        # The first use of a table-valued function such as json_each asks for this.
        or (action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master")
    )
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _explain(error: sqlite3.Error) -> str:
    code = getattr(error, "sqlite_errorcode", None)
    if code == sqlite3.SQLITE_INTERRUPT:
        return "The query was cancelled."
    if code == sqlite3.SQLITE_AUTH or str(error).startswith("cannot modify"):
        return "SQL here is read-only; use SELECT."
    return f"SQL: {error}"


def _distinct(names: list[str]) -> list[str]:
    distinct: list[str] = []
    for name in names:
        candidate, number = name, 1
        while candidate in distinct:
            number += 1
            candidate = f"{name}_{number}"
        distinct.append(candidate)
    return distinct
