"""A query's rows, parked on disk: a large result needs no memory, and a pager holds no lock."""

import pickle
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from tempfile import SpooledTemporaryFile
from typing import IO, Any

from abscon.store.connection import Store
from abscon.store.sql import open_query
from abscon.tables import Column, Table

_ROWS_AT_ONCE = 500
_BYTES_IN_MEMORY = 32_000_000


class SpooledRows:
    """Each row by its columns' names. They may be read more than once."""

    def __init__(self, columns: list[str], spool: IO[bytes]) -> None:
        self.columns = columns
        self.numeric = set(columns)
        """The columns that hold only numbers and NULL."""
        self._spool = spool
        self._offsets: list[int] = []

    def extend(self, rows: list[tuple[Any, ...]]) -> None:
        for column, values in zip(self.columns, zip(*rows, strict=True), strict=True):
            if column in self.numeric and not {str, bytes}.isdisjoint(map(type, values)):
                self.numeric.remove(column)
        self._offsets.append(self._spool.tell())
        pickle.dump(rows, self._spool, pickle.HIGHEST_PROTOCOL)

    def table(self) -> Table:
        return Table([Column(name, numeric=name in self.numeric) for name in self.columns], self)

    def __bool__(self) -> bool:
        return bool(self._offsets)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for offset in self._offsets:
            self._spool.seek(offset)
            for row in pickle.load(self._spool):
                yield dict(zip(self.columns, row, strict=True))


@contextmanager
def spool_query(
    store: Store, query: str, cancelled: Callable[[], bool] = lambda: False
) -> Iterator[SpooledRows]:
    with SpooledTemporaryFile(_BYTES_IN_MEMORY) as spool:
        with open_query(store, query, cancelled) as (columns, cursor):
            rows = SpooledRows(columns, spool)
            while batch := cursor.fetchmany(_ROWS_AT_ONCE):
                rows.extend(batch)
        yield rows
