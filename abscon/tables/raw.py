"""JSON and CSV: raw values for programs and spreadsheets, written row by row."""

import csv
import json
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, TextIO

from abscon.tables.table import Row
from abscon.tables.text import printable

_FORMULA_START = re.compile(r"[\t\r]|[\s\x00]*[=+\-@＝＋－＠]")
_NEGATIVE_NUMBER = re.compile(r"-(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?|-\d+/\d+", re.ASCII)


def write_json(keys: Sequence[str], rows: Iterable[Row], stream: TextIO) -> None:
    """One list of objects, an object a line."""
    stream.write("[")
    written = False
    for row in rows:
        stream.write(",\n  " if written else "\n  ")
        stream.write(json.dumps({key: _plain(row.get(key)) for key in keys}, allow_nan=False))
        written = True
    stream.write("\n]\n" if written else "]\n")


def write_csv(keys: Sequence[str], rows: Iterable[Row], stream: TextIO) -> None:
    """A header of keys, then the rows. No text is left for a spreadsheet to run as a formula."""
    on_terminal = stream.isatty()
    writer = csv.writer(_UnixLines(stream))
    writer.writerow([_csv_cell(key, on_terminal) for key in keys])
    writer.writerows([_csv_cell(row.get(key), on_terminal) for key in keys] for row in rows)


class _UnixLines:
    """Ends rows with \\n. Told to do so itself, csv.writer may leave a cell's \\r unquoted."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, row: str) -> int:
        return self._stream.write(row.removesuffix("\r\n") + "\n")


def _csv_cell(raw: object, on_terminal: bool) -> object:
    value = _plain(raw)
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=on_terminal)
    if not isinstance(value, str):
        return value
    text = printable(value) if on_terminal else value
    if _FORMULA_START.match(text) and not _NEGATIVE_NUMBER.fullmatch(text):
        return "'" + text
    return text


def _plain(value: Any) -> object:
    """The value in types that JSON has: a BLOB is hexadecimal, NaN and infinity are null."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if hasattr(value, "tolist"):  # numpy's scalars and arrays
        return _plain(value.tolist())
    return str(value)
