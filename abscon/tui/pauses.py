"""Keep the interpreter's own pauses out of the way of the user's keys."""

import gc
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_SWITCH_SECONDS = 0.0005
"""A key takes the interpreter's lock many times, and by default a job keeps it for 5 ms."""
_NEVER = 2**30
_IDLE_SECONDS = 5.0
_SECONDS_BETWEEN_COLLECTIONS = 30.0


@contextmanager
def short_pauses() -> Iterator[None]:
    """A full garbage collection takes 0.1 s or more, so `Garbage` does those between keys."""
    interval, thresholds = sys.getswitchinterval(), gc.get_threshold()
    sys.setswitchinterval(_SWITCH_SECONDS)
    gc.set_threshold(thresholds[0], thresholds[1], _NEVER)
    try:
        yield
    finally:
        sys.setswitchinterval(interval)
        gc.set_threshold(*thresholds)


class Garbage:
    def __init__(self) -> None:
        self._due = time.monotonic() + _SECONDS_BETWEEN_COLLECTIONS

    def put_off(self) -> None:
        self._due = max(self._due, time.monotonic() + _IDLE_SECONDS)

    def collect_if_idle(self) -> None:
        if time.monotonic() > self._due:
            gc.collect()
            self._due = time.monotonic() + _SECONDS_BETWEEN_COLLECTIONS
