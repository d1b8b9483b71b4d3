"""The files beside a store by which its daemon is found."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from abscon.errors import AbsconError
from abscon.sampling.liveness import beside, is_held
from abscon.store import Store


@dataclass(frozen=True)
class Presence:
    pid: int
    host: str
    address: str
    """The private socket at which it is handed keys."""


def lock_file(store: Store) -> Path:
    return beside(store, "daemon.lock")


def log_file(store: Store) -> Path:
    return beside(store, "daemon.log")


def presence_file(store: Store) -> Path:
    """The daemon stops when this file goes: unlike a signal, that works from any machine."""
    return beside(store, "daemon.json")


def announce(store: Store, presence: Presence) -> None:
    try:
        presence_file(store).write_text(json.dumps(asdict(presence)))
    except OSError as error:
        raise AbsconError(
            f"Could not write {presence_file(store)}: {error.strerror}; check the disk."
        ) from error


def find_daemon(store: Store) -> Presence | None:
    """None also while a daemon is starting or stopping."""
    if not is_held(lock_file(store)):
        return None
    try:
        return Presence(**json.loads(presence_file(store).read_text()))
    except (OSError, ValueError):
        return None
