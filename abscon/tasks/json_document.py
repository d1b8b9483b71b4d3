"""The records of a .json file, each with the line on which it starts."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from abscon.errors import AbsconError
from abscon.tasks.columns import Columns, find_layout
from abscon.tasks.files import read_text
from abscon.tasks.jsonl import parse_json, read_jsonl

_BETWEEN_VALUES = re.compile(r"[\s,:]*")
_OBJECT_A_LINE = re.compile(r"\s*\{.*\}[ \t]*\n\s*\{")
_DECODER = json.JSONDecoder()


def read_json_records(path: Path, columns: Columns) -> Iterator[tuple[int, object]]:
    """Read a list, an object that holds one list of records, or a single record."""
    text = read_text(path)
    if not text.strip() or _OBJECT_A_LINE.match(text):
        yield from read_jsonl(path)  # AQuA and others publish JSON Lines under this suffix
        return
    records = parse_json(text, path)
    start = len(text) - len(text.lstrip())
    if isinstance(records, dict) and not find_layout(tuple(records), columns).question:
        start, records = _inner_list(text, start, path, columns)
    if not isinstance(records, list):
        yield 1 + text.count("\n", 0, start), records
        return
    line, counted = 1, 0
    for (offset, _), record in zip(_members(text, start), records, strict=True):
        line += text.count("\n", counted, offset)
        counted = offset
        yield line, record


def _inner_list(text: str, start: int, path: Path, columns: Columns) -> tuple[int, object]:
    """The offset and value of the list of questions in the object at `start`."""
    members = list(_members(text, start))
    lists = [
        (key, offset, value)
        for (_, key), (offset, value) in zip(members[::2], members[1::2], strict=True)
        if isinstance(value, list) and value and isinstance(value[0], dict)
    ]
    if len(lists) > 1:
        lists = [item for item in lists if find_layout(tuple(item[2][0]), columns).question]
    if len(lists) != 1:
        keys = ", ".join(repr(key) for key, _, _ in lists)
        found = f"several lists of questions ({keys})" if lists else "no list of questions"
        raise AbsconError(
            f"{path}, line 1: the object holds {found}. "
            'Save one list, such as [{"question": "...", "answer": "..."}].'
        )
    _, offset, _ = lists[0]
    return offset, parse_json(text[offset : _DECODER.raw_decode(text, offset)[1]], path)


def _members(text: str, start: int) -> Iterator[tuple[int, object]]:
    """Offset and value of each item, or each key and value, of the valid container at `start`."""
    offset = start + 1
    while True:
        gap = _BETWEEN_VALUES.match(text, offset)
        assert gap
        if text[gap.end()] in "]}":
            return
        value, offset = _DECODER.raw_decode(text, gap.end())
        yield gap.end(), value
