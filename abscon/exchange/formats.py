"""Choose the reader for a file."""

from collections.abc import Iterator
from pathlib import Path

from abscon.exchange.lines import Line
from abscon.exchange.own_format import read_own_format
from abscon.tasks import Columns, read_jsonl
from abscon.tasks.files import format_suffix
from abscon.tasks.json_document import read_json_records


def read_lines(path: Path, columns: Columns) -> Iterator[Line]:
    suffix = format_suffix(path)
    records = read_json_records(path, columns) if suffix == ".json" else read_jsonl(path)
    return read_own_format(records, path, columns)
