"""How slow work tells a front end where it is."""

from collections.abc import Callable

Progress = Callable[[str, int, int], None]
"""Called with (what, done, total); a total of 0 is unknown. It may raise to cancel the work."""


def no_progress(what: str, done: int, total: int) -> None:
    """The default for callers that show nothing."""
