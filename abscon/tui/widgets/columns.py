"""A grid's columns, and how they share its width."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from textual.content import Content

from abscon.tui.text import line

R = TypeVar("R")

_ROWS_MEASURED = 60


@dataclass(frozen=True)
class Col(Generic[R]):
    title: str | Callable[[int], Content]
    cell: Callable[[R], Content | str] | None = None
    draw: Callable[[R, int], Content] | None = None
    """In place of `cell`, for what is drawn to the column's width."""
    width: int | None = None
    """By default, that of its cells. With `flex` it is the least."""
    most: int = 28
    flex: int = 0
    """Its share of the width that is left over."""
    right: bool = False
    needs: int = 0
    """It is left out of a grid narrower than this."""

    def heading(self, width: int) -> Content:
        return self._fit(
            line(self.title) if isinstance(self.title, str) else self.title(width), width
        )

    def content(self, row: R, width: int) -> Content:
        return self._fit(self.draw(row, width) if self.draw else self._cell(row), width)

    def measure(self, rows: Sequence[R]) -> int:
        if self.width is not None:
            return self.width
        some = [*rows[:: len(rows) // _ROWS_MEASURED + 1], *rows[-1:]]
        title = line(self.title).cell_length if isinstance(self.title, str) else 0
        return min(self.most, max([title, *(self._cell(row).cell_length for row in some)]))

    def _cell(self, row: R) -> Content:
        value = self.cell(row) if self.cell else ""
        return line(value) if isinstance(value, str) else value

    def _fit(self, content: Content, width: int) -> Content:
        if self.right and content.cell_length < width:
            return content.pad_left(width - content.cell_length)
        return content.truncate(width, ellipsis=True, pad=True)


def gap_for(measured: Sequence[tuple[Col[R], int]], room: int) -> int:
    """Columns close up only where that leaves room that some of them need."""
    wanted = sum(width + 2 + column.flex for column, width in measured if column.needs <= room) - 2
    return 2 if wanted <= room or room > 90 else 1


def share_width(
    measured: Sequence[tuple[Col[R], int]], room: int, gap: int
) -> list[tuple[Col[R], int]]:
    """The columns that are shown, each with its width."""
    shown = [(column, width) for column, width in measured if column.needs <= room]
    spare = max(0, room - sum(width + gap for _, width in shown) + gap)
    shares = sum(column.flex for column, _ in shown)
    return [(column, width + spare * column.flex // (shares or 1)) for column, width in shown]
