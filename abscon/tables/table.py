"""A table, apart from the format that it is written in."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from abscon.tables.text import printable

Row = Mapping[str, Any]

_LONGEST_BLOB_SHOWN = 16


@dataclass(frozen=True)
class Column:
    key: str
    title: str | None = None
    show: Callable[[Any], str] | None = None
    """How people see a value. It is not called for None or NaN, which leave the cell empty."""
    numeric: bool = False
    """Aligned right and never wrapped."""

    @property
    def heading(self) -> str:
        return printable(self.key if self.title is None else self.title)

    def cell(self, row: Row) -> str:
        """This column's value in the row, as people see it."""
        value = row.get(self.key)
        if value is None or (isinstance(value, float) and math.isnan(value)):
            return ""
        return printable((self.show or _show_plainly)(value))


@dataclass(frozen=True)
class Table:
    columns: Sequence[Column]
    rows: Iterable[Row]
    """The format `table` reads them twice, and so holds those of an iterator in memory."""
    title: str = ""
    notes: Sequence[str] = ()


def _show_plainly(value: object) -> str:
    if not isinstance(value, bytes):
        return str(value)
    return f"x'{value.hex()}'" if len(value) <= _LONGEST_BLOB_SHOWN else f"<{len(value):,} bytes>"
