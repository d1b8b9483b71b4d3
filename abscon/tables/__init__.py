"""Tables of results, written for a terminal, a program or a paper."""

from typing import Literal, TextIO

from abscon.tables.latex import write_latex
from abscon.tables.markdown import write_markdown
from abscon.tables.raw import write_csv, write_json
from abscon.tables.table import Column, Table
from abscon.tables.terminal import write_terminal
from abscon.tables.text import count_of, printable

__all__ = [
    "Column",
    "Format",
    "Table",
    "count_of",
    "printable",
    "write_csv",
    "write_table",
]

Format = Literal["table", "json", "csv", "markdown", "latex"]


def write_table(table: Table, format: Format, stream: TextIO) -> None:
    """JSON and CSV hold the raw values alone; the others add the title and the notes."""
    keys = [column.key for column in table.columns]
    match format:
        case "json":
            write_json(keys, table.rows, stream)
        case "csv":
            write_csv(keys, table.rows, stream)
        case "markdown":
            write_markdown(table, stream)
        case "latex":
            write_latex(table, stream)
        case "table":
            write_terminal(table, stream)
        case _:
            raise ValueError(f"unknown table format {format!r}")
