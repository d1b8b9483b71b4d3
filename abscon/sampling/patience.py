"""Outwait another program that holds the store, and stay interruptible meanwhile."""

import copy
import logging
import time
from collections.abc import Callable
from typing import TypeVar

from abscon.store import Store, StoreBusy

_TRY_SECONDS = 1.0

log = logging.getLogger(__name__)
T = TypeVar("T")


def impatient(store: Store) -> Store:
    """The same store, soon giving up: a waiting commit shuts out new readers, and Ctrl-C too."""
    quick = copy.copy(store)
    quick.busy_seconds = _TRY_SECONDS
    return quick


def patiently(store: Store, step: Callable[[Store], T]) -> T:
    """Repeat the step until the store is free for it."""
    said = False
    while True:
        try:
            return step(impatient(store))
        except StoreBusy:
            if not said:
                log.warning(f"Another program holds {store.path}; waiting until it lets go.")
            said = True
            time.sleep(_TRY_SECONDS / 2)
