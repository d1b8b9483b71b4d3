"""Other people's text, and figures, as content that is never read as markup."""

from collections.abc import Iterable

from rich.segment import Segment
from textual.content import Content
from textual.strip import Strip
from textual.style import Style
from textual.widget import Widget

from abscon.tui.theme import ACCENT, MUTED, RIGHT, WRONG

_VISIBLE = {
    **{code: 0x2400 + code for code in range(0x20) if code != ord("\n")},
    **dict.fromkeys(map(ord, "\t\r\u2028\u2029"), ord(" ")),
    **dict.fromkeys([*range(0x7F, 0xA0), *range(0xD800, 0xE000)], 0xFFFD),
    **dict.fromkeys([*range(0x202A, 0x202F), *range(0x2066, 0x206A)], 0xFFFD),
}
_LONGEST_LINE = 400


def visible(text: str) -> str:
    """A control character becomes its picture, such as ␛. Offsets in the text still hold."""
    return text if text.isprintable() else text.translate(_VISIBLE)


def plain(text: str, style: str = "") -> Content:
    return Content.styled(visible(text), style) if style else Content(visible(text))


def line(text: str, style: str = "") -> Content:
    """A preview on one line, however long the text."""
    return plain(" ".join(text[:_LONGEST_LINE].split()), style)


def lines(parts: Iterable[Content]) -> Content:
    return Content("\n").join(parts)


def dotted(parts: Iterable[Content | str | None]) -> Content:
    kept = (line(part) if isinstance(part, str) else part for part in parts if part)
    return plain(" · ", MUTED).join(kept)


def labelled(label: str, value: Content | str) -> Content:
    return plain(f"{label} ", MUTED) + (line(value) if isinstance(value, str) else value)


def key_hint(key: str, meaning: str) -> Content:
    return plain(key, f"bold {ACCENT}") + plain(f" {meaning}")


def graded(answer: str | None, correct: bool | None) -> Content:
    """An answer with a tick or a cross, if it can be graded."""
    spelled = "none" if answer is None else answer
    if correct is None:
        return line(spelled, MUTED if answer is None else "")
    return line(f"✓ {spelled}", RIGHT) if correct else line(f"✗ {spelled}", WRONG)


def percent(share: float | None, digits: int = 1) -> str:
    return "" if share is None else f"{100 * share:.{digits}f}"


def temperature(value: float | None) -> str:
    return "" if value is None else f"{value:g}"


def to_strip(widget: Widget, content: Content, base: Style) -> Strip:
    pieces = content.render(base, end="", parse_style=widget.app.stylesheet.parse_style)
    return Strip([Segment(text, style.rich_style) for text, style in pieces])
