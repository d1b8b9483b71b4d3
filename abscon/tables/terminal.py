"""Aligned columns for a terminal or a pipe. Nothing is ever cut off.

Rich measures, wraps and styles the text. The layout is done here because Rich's own table
shortens numbers in a narrow window, and takes minutes over a large query result.
"""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import TextIO

from abscon.tables.table import Column, Table
from abscon.tables.text import printable

_GAP = "  "
_NARROWEST_TEXT = 12
_WIDEST_PADDING = 200  # in a pipe, one huge cell must not pad every other row to its size


def write_terminal(table: Table, stream: TextIO) -> None:
    from rich.cells import cell_len
    from rich.console import Console
    from rich.text import Text

    console = Console(file=stream)
    wraps = stream.isatty()
    columns = table.columns
    headings = [_lines(column.heading) for column in columns]
    rows = [[_lines(column.cell(row)) for column in columns] for row in table.rows]
    widths = [
        min(_WIDEST_PADDING, max(cell_len(line) for cell in cells for line in cell))
        for cells in zip(headings, *rows, strict=True)
    ]
    if wraps:
        widths = _fit(columns, widths, console.width)

    def padded(cell: list[str], column: Column, width: int) -> Iterator[str]:
        for line in cell:
            parts = [line]
            if wraps and not column.numeric and cell_len(line) > width:
                parts = [part.plain.rstrip() for part in Text(line).wrap(console, width)]
            for part in parts:
                padding = " " * (width - cell_len(part))
                yield padding + part if column.numeric else part + padding

    def laid_out(cells: list[list[str]]) -> str:
        return "\n".join(
            _GAP.join(
                part or " " * width for part, width in zip(line, widths, strict=True)
            ).rstrip()
            for line in zip_longest(*map(padded, cells, columns, widths))
        )

    if table.title:
        console.print(Text(printable(table.title), "bold"), soft_wrap=not wraps)
    console.print(Text(laid_out(headings), "bold"), soft_wrap=True)
    stroke = "-" if console.options.ascii_only else "─"
    console.print(Text(_GAP.join(stroke * width for width in widths), "dim"), soft_wrap=True)
    for cells in rows:
        stream.write(laid_out(cells) + "\n")
    for note in table.notes:
        console.print(Text(printable(note), "dim"), soft_wrap=not wraps)


def _lines(cell: str) -> list[str]:
    return cell.expandtabs(4).split("\n")


def _fit(columns: Sequence[Column], widths: list[int], window: int) -> list[int]:
    """Narrow the widest text columns until the table fits the window, if it can."""
    fitted = list(widths)
    text_columns = [index for index, column in enumerate(columns) if not column.numeric]
    for _ in range(sum(widths) + len(_GAP) * (len(widths) - 1) - window):
        widest = max(text_columns, key=fitted.__getitem__, default=None)
        if widest is None or fitted[widest] <= _NARROWEST_TEXT:
            break
        fitted[widest] -= 1
    return fitted
