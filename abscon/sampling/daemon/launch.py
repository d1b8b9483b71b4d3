"""Start and stop a store's daemon."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Collection

from abscon.errors import AbsconError
from abscon.sampling.daemon.presence import (
    Presence,
    find_daemon,
    lock_file,
    log_file,
    presence_file,
)
from abscon.sampling.liveness import claim, is_held
from abscon.store import Store

IDLE_SECONDS = 300.0
_PATIENCE_SECONDS = 60.0


def start_daemon(
    store: Store, *, idle_seconds: float = IDLE_SECONDS, without: Collection[str] = ()
) -> Presence:
    """The store's daemon, started if need be, `without` these environment variables."""
    store.require_writable()
    process = None
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not (daemon := find_daemon(store)):
        # A lock with no presence is that of a daemon which is starting or stopping.
        if not is_held(lock_file(store)):
            if process is None:
                process = _spawn(store, idle_seconds, without)
            elif process.poll() is not None:
                break
        if time.monotonic() > deadline:
            break
        time.sleep(0.05)
    if daemon is None:
        raise AbsconError(f"The daemon did not start; {log_file(store)} says why.")
    return daemon


def stop_daemon(store: Store) -> bool:
    """Wait until it has stored what is finished. False if none was running."""
    if not is_held(lock_file(store)):
        return False
    store.require_writable()
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while is_held(lock_file(store)):
        presence_file(store).unlink(missing_ok=True)
        if time.monotonic() > deadline:
            raise AbsconError(f"The daemon has not stopped yet; {log_file(store)} says why.")
        time.sleep(0.05)
    return True


def _spawn(store: Store, idle_seconds: float, without: Collection[str]) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-m", "abscon", "daemon", "start", "--foreground"]
    command += ["--idle-seconds", str(idle_seconds), "--db", str(store.file)]
    try:
        with claim(lock_file(store)) as no_daemon:
            if no_daemon:
                # A killed daemon leaves this behind, and it must not pass for the new one's.
                presence_file(store).unlink(missing_ok=True)
        with log_file(store).open("ab") as log:
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env={name: value for name, value in os.environ.items() if name not in without},
                start_new_session=True,
            )
    except OSError as error:
        raise AbsconError(f"Could not start the daemon: {error}.") from error
    # A caller that lives on, such as the TUI, must not keep a zombie.
    threading.Thread(target=process.wait, daemon=True).start()
    return process
