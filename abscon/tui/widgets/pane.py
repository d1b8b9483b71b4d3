"""What every bordered pane has: a title, and something to copy or export."""

from collections.abc import Callable

from textual.content import Content
from textual.scroll_view import ScrollView

from abscon.tables import Table
from abscon.tui.jobs import Job
from abscon.tui.text import line

TableSource = Callable[[bool, Job], Table]
"""Called in a job. The flag asks for raw values, as JSON and CSV hold them."""


class Pane(ScrollView, can_focus=True):
    """It draws only the lines that are in view, so its size costs nothing."""

    ALLOW_MAXIMIZE = True
    ALLOW_SELECT = False

    table: TableSource | None = None

    def __init__(self, title: str = "", *, id: str | None = None, classes: str = "") -> None:
        super().__init__(id=id, classes=classes)
        self.heading = ""
        self.entitle(title)

    def entitle(self, title: Content | str) -> None:
        content = line(title) if isinstance(title, str) else title
        self.heading, self.border_title = content.plain, content
