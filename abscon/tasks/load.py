"""Find a data set by its name or its path, and read it."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from abscon.answers import Kind
from abscon.errors import AbsconError
from abscon.resources import DATA
from abscon.tasks.columns import Columns, find_layout
from abscon.tasks.dataset import Dataset, build_dataset
from abscon.tasks.delimited import read_delimited_records
from abscon.tasks.files import format_suffix, well_formed
from abscon.tasks.json_document import read_json_records
from abscon.tasks.jsonl import read_jsonl
from abscon.tasks.public import PUBLIC_DATASETS, fetch
from abscon.tasks.records import Entry, read_entry


def load_dataset(source: str, kind: Kind | None = None, columns: Columns = Columns()) -> Dataset:  # noqa: B008
    """Read `starter`, a public data set or the user's file. Without `kind`, it is inferred."""
    name = source.lower()
    if name == "starter":
        return build_dataset(name, _read_entries(DATA / "starter.jsonl", columns), kind)
    if name in PUBLIC_DATASETS:
        spellings = PUBLIC_DATASETS[name].type_spellings
        entries = [
            replace(entry, type=spellings[entry.type]) if entry.type in spellings else entry
            for entry in _read_entries(fetch(name), columns)
        ]
        return build_dataset(name, entries, kind)
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path raises for an unknown ~user)
    if not os.path.isfile(path):  # noqa: PTH113
        names = ", ".join(["starter", *PUBLIC_DATASETS])
        raise AbsconError(f"{source!r} is neither a file nor a data set. Give a path, or {names}.")
    return build_dataset(well_formed(path.name), _read_entries(path, columns), kind)


def _read_entries(path: Path, columns: Columns) -> list[Entry]:
    entries = []
    keys: dict[str, None] = {}
    for line, record in _read_records(path, columns):
        if isinstance(record, str):
            record = {"question": record}
        entries.append(read_entry(record, f"{path}, line {line}", columns))
        if isinstance(record, dict):
            keys.update(dict.fromkeys(record))
    if not entries:
        raise AbsconError(f"{path} holds no questions. Add some, or name another file.")
    layout = find_layout(tuple(keys), columns)
    for role, name in vars(columns).items():
        if name and not getattr(layout, role):
            found = ", ".join(repr(key[:30]) for key in list(keys)[:12])
            raise AbsconError(
                f"{path} has no column {name!r}. Give --{role}-column one of {found}."
            )
    return entries


def _read_records(path: Path, columns: Columns) -> Iterator[tuple[int, object]]:
    match format_suffix(path):
        case ".jsonl" | ".ndjson":
            return read_jsonl(path)
        case ".json":
            return read_json_records(path, columns)
        case ".csv" | ".tsv" | ".tab" | ".txt":
            return read_delimited_records(path, columns)
    raise AbsconError(
        f"{path} is not in a format that abscon reads. Save it as .jsonl, .json, .csv or .tsv."
    )
