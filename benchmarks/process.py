"""Time one abscon command as a user runs it: a whole process."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of its largest process."""


def time_command(folder: Path | str, *arguments: str) -> Cost:
    """What it prints is thrown away; its messages are shown only if it fails."""
    started = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, "-m", "abscon", *arguments],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        messages = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"abscon {' '.join(arguments)} failed: {messages}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Cost(time.perf_counter() - started, peak / 1e6)
