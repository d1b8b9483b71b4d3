"""The SQL editor."""

from rich.style import Style
from rich.text import Text
from textual.color import Color
from textual.widgets import TextArea

_KEYWORDS = (
    "select|distinct|from|where|group|order|by|having|limit|offset|as|and|or|not|in|is|null|like|"
    "between|join|left|cross|on|using|with|recursive|union|all|case|when|then|else|end|asc|desc|"
    "over|partition|exists|filter"
)
_SYNTAX = {
    rf"(?i)\b({_KEYWORDS})\b": "highlight",
    r"\b\d+(\.\d+)?\b": "caution",
    r"'[^']*'?": "right",
}


class Editor(TextArea):
    """It colours words itself: Textual's highlighting needs a package of compiled grammars."""

    def __init__(self) -> None:
        hint = "Type a SELECT here, and ctrl+r runs it. It cannot change the store."
        super().__init__(placeholder=hint, highlight_cursor_line=False)
        self.border_title = "Query"

    def get_line(self, line_index: int) -> Text:
        text = super().get_line(line_index)
        for pattern, role in _SYNTAX.items():
            colour = Color.parse(self.app.theme_variables[role])
            text.highlight_regex(pattern, str(Style(color=colour.rich_color)))
        return text
