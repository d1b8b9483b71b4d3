"""Numba, for loops that numpy cannot express. Import this only when a method needs it."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function) -> Function:
    """Compiled on first use and cached on disk. It lets other threads, such as the TUI's, run."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    with suppress(RuntimeError):  # No folder may be written to, as in some containers.
        dispatcher.enable_caching()
    return cast(Function, dispatcher)
