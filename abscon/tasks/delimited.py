"""The records of a CSV or TSV file, as spreadsheets and people save them."""

import csv
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from abscon.errors import AbsconError
from abscon.tasks.columns import Columns, find_layout
from abscon.tasks.files import read_text
from abscon.tasks.jsonl import MAX_LINE_BYTES

_SEPARATORS = ",;\t|"
_NO_SEPARATOR = "\x1f"
_LINES_SEARCHED_FOR_HEADER = 100
_LONGEST_HEADER = 100_000
_LINE = re.compile(r".*\n|.+")


class _Header(NamedTuple):
    line: int
    separator: str


def read_delimited_records(path: Path, columns: Columns) -> Iterator[tuple[int, object]]:
    """Each row under the header as a dict, with the line on which it starts."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    lines = _LINE.findall(read_text(path))
    if not any(line.strip() for line in lines):
        return
    rows = _rows(lines, _find_header(lines, path, columns), path)
    _, names = next(rows)
    keys = _distinct(names)
    width = max(index for index, name in enumerate(names, 1) if name)
    for line, cells in rows:
        if not any(cells) or cells == names:  # files joined end to end repeat the header
            continue
        if len(cells) < width or any(cells[len(names) :]):
            raise AbsconError(
                f"{path}, line {line}: the row has {len(cells)} cells but the header has "
                f"{len(names)}. Give it one for each column, with double quotes around any "
                "that holds a separator or a line break."
            )
        yield line, {key: cell for key, cell in zip(keys, cells, strict=False) if key}


def _find_header(lines: list[str], path: Path, columns: Columns) -> _Header:
    """The line and separator that give the most known column names, the question among them."""
    best, best_score = None, (0, 0)
    filled = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    searched = list(islice(filled, _LINES_SEARCHED_FOR_HEADER))
    for number, line in searched:
        for separator in _SEPARATORS:
            cells = next(csv.reader([line[:_LONGEST_HEADER]], delimiter=separator))
            names = tuple(filter(None, map(str.strip, cells)))
            if len(cells) == 1 and any(other in line for other in _SEPARATORS):
                continue
            layout = find_layout(names, columns)
            # A title may be the word "Questions": a fuller header under it wins.
            score = (sum(map(bool, vars(layout).values())), len(names))
            if layout.question and score > best_score:
                best = _Header(number, separator if len(cells) > 1 else _NO_SEPARATOR)
                best_score = score
    if best is None:
        number, line = searched[0]
        wanted = repr(columns.question) if columns.question else "question, problem or input"
        raise AbsconError(
            f"{path}, line {number}: no column is named {wanted} (the line reads "
            f"{line.strip()[:80]!r}). Add a header, or name the column with --question-column."
        )
    return best


def _rows(lines: list[str], header: _Header, path: Path) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        islice(lines, header.line - 1, None),
        delimiter=header.separator,
        skipinitialspace=True,
        strict=True,
    )
    line = header.line
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = header.line + reader.line_num
    except csv.Error as error:
        cause = (
            "a cell is too long" if "limit" in str(error) else "a quoted cell does not end properly"
        )
        raise AbsconError(
            f"{path}, line {line}: {cause}. "
            'Put the whole cell in double quotes, and write "" for each one inside it.'
        ) from None


def _distinct(names: list[str]) -> list[str]:
    """Pad a repeated name with spaces, so that its columns are compared, not overwritten."""
    seen: set[str] = set()
    keys = []
    for name in names:
        while name and name in seen:
            name += " "
        seen.add(name)
        keys.append(name)
    return keys
