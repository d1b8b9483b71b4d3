"""Bars and intervals, each drawn on one line of a table."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Self

from textual.content import Content

from abscon.tui.theme import ACCENT, FAINT, MUTED


def bar(share: float, width: int, style: str = ACCENT, *, track: bool = False) -> Content:
    """Any share above zero shows."""
    halves = max(round(2 * width * min(share, 1)), share > 0)
    drawn = "━" * (halves // 2) + "╸" * (halves % 2)
    return Content.assemble((drawn, style), ("─" * (width - len(drawn)) * track, FAINT))


def stacked_bar(parts: Iterable[tuple[float, str, str]], width: int) -> Content:
    """Each part is a share of the width, a sign and a style."""
    pieces, total, drawn = [], 0.0, 0
    for share, sign, style in parts:
        total += share
        pieces.append((sign * (round(total * width) - drawn), style))
        drawn = round(total * width)
    return Content.assemble(*pieces)


class Scale(NamedTuple):
    """What the intervals of one column share."""

    low: float
    high: float
    reference: float | None = None

    @classmethod
    def around(cls, ends: Sequence[float], reference: float | None = None) -> Self:
        values = [*ends, *([] if reference is None else [reference])] or [0.0]
        margin = max(max(values) - min(values), 0.02) * 0.04
        return cls(min(values) - margin, max(values) + margin, reference)

    def cell(self, value: float, width: int) -> int:
        return round((value - self.low) / (self.high - self.low) * (width - 1))

    def draw(self, interval: Sequence[float] | None, width: int, dot: str, style: str) -> Content:
        """An interval is its middle, its low end and its high end."""
        cells = [(" ", "")] * width
        reference = None if self.reference is None else self.cell(self.reference, width)
        if reference is not None:
            cells[reference] = ("│", FAINT)
        if interval:
            middle, low, high = (self.cell(value, width) for value in interval[:3])
            for at in range(low, high + 1):
                cells[at] = ("┼" if at == reference else "─", style)
            cells[low], cells[high], cells[middle] = ("├", style), ("┤", style), (dot, style)
        return Content.assemble(*cells)

    def heading(self, width: int, sign: str = "") -> Content:
        """The ends in points, and a zero where it has room."""
        low, high = (f"{100 * end:{sign}.0f}" for end in (self.low, self.high))
        text = low + high.rjust(width - len(low))
        if self.reference == 0:
            at = self.cell(0, width)
            left = low if at > len(low) else ""
            right = high if at < width - len(high) - 1 else ""
            text = f"{left.ljust(at)}0{right.rjust(width - at - 1)}"
        return Content.styled(text, f"not bold {MUTED}")
