"""A SQL view that carries its own documentation."""

from dataclasses import dataclass
from typing import NamedTuple


class ViewColumn(NamedTuple):
    name: str
    expression: str
    meaning: str


@dataclass(frozen=True)
class View:
    name: str
    meaning: str
    source: str
    """What follows FROM."""
    columns: tuple[ViewColumn, ...]

    @property
    def definition(self) -> str:
        columns = ",\n".join(f'  {column.expression} AS "{column.name}"' for column in self.columns)
        return f"CREATE VIEW {self.name} AS SELECT\n{columns}\nFROM {self.source}"
