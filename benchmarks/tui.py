"""Time `abscon tui` as a user meets it: a real process on a pseudo-terminal of 200x50.

    python benchmarks/tui.py /tmp/big.db [--size 1000000]

The store is built by benchmarks/synthetic.py if it is not there. A time runs from the key to the
moment that the terminal is sent text which only the new screen or row has.
"""

import argparse
import fcntl
import os
import re
import select
import statistics
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress
from pathlib import Path

import psutil

_STYLES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_SAMPLES_A_QUESTION = 40
_SCREENS = {
    "Accuracy": ("2", "samples each"),
    "Curves": ("3", "Accuracy, %"),
    "Questions": ("4", "questions ─"),
    "Vote": ("5", "Sample #"),
    "Clusters": ("6", "PCA · "),
    "Errors": ("7", "samples wrong"),
    "SQL": ("8", "Start from"),
    "Runs": ("1", "data set"),
}
_ROWS = {"Accuracy": "", "Questions": "", "Vote": "", "Clusters": "", "Errors": "\r"}
"""The screens whose rows are timed, each with the key that leads to its long list."""


class Terminal:
    def __init__(self, db: Path) -> None:
        self.fd, theirs = os.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 50, 200, 0, 0))
        self.process = psutil.Popen(
            [sys.executable, "-m", "abscon", "tui", "--db", str(db)],
            stdin=theirs,
            stdout=theirs,
            stderr=theirs,
            env=os.environ | {"TERM": "xterm-256color", "COLUMNS": "200", "LINES": "50"},
        )
        os.close(theirs)
        self.peak = 0

    def press(self, key: str, expected: str, patience: float = 20) -> float:
        """Seconds until the expected text is drawn."""
        started, received = time.perf_counter(), b""
        os.write(self.fd, key.encode())
        while expected not in _STYLES.sub("", received.decode(errors="ignore")):
            if time.perf_counter() - started > patience:
                self.process.kill()
                sys.exit(f"{expected!r} never appeared")
            received = received[-100_000:] + self._read(0.5)
            if time.perf_counter() - started > 1:
                self._weigh()
        return time.perf_counter() - started

    def rest(self, seconds: float = 0.15) -> None:
        until = time.perf_counter() + seconds
        while (left := until - time.perf_counter()) > 0:
            self._read(left)
        self._weigh()

    def quit(self) -> None:
        os.write(self.fd, b"q")
        with suppress(OSError):
            while True:
                self._read(1)
        self.process.wait()

    def _read(self, seconds: float) -> bytes:
        return os.read(self.fd, 1 << 20) if select.select([self.fd], [], [], seconds)[0] else b""

    def _weigh(self) -> None:
        with suppress(psutil.NoSuchProcess):
            family = [self.process, *self.process.children(recursive=True)]
            self.peak = max(self.peak, sum(one.memory_info().rss for one in family))


def tell(what: str, seconds: list[float]) -> None:
    median, worst = 1000 * statistics.median(seconds), 1000 * max(seconds)
    print(f"{what:<36} median {median:5.0f} ms, worst {worst:5.0f} ms of {len(seconds)}")


def first_paint(db: Path) -> tuple[Terminal, float]:
    started = time.perf_counter()
    terminal = Terminal(db)
    terminal.press("", "data set")
    return terminal, time.perf_counter() - started


def measure(db: Path, screens: list[str]) -> None:
    paints = []
    for _ in range(3):
        terminal, seconds = first_paint(db)
        paints.append(seconds)
        terminal.quit()
    tell("first paint, with the runs listed", paints)

    terminal, _ = first_paint(db)
    terminal.rest(1.5)
    during = []
    for _ in range(5):
        for key, text in (("3", "accuracy by"), _SCREENS["Runs"]):
            during.append(terminal.press(key, text))
            terminal.rest(0.3)
    tell("screen to screen, during slow work", during)

    for name in screens:
        seconds = terminal.press(*_SCREENS[name], patience=3600)
        print(f"first result on {name:<20} {seconds:12.2f} s")
        terminal.rest(0.5)
    moves = []
    for name in screens * 3:
        moves.append(terminal.press(*_SCREENS[name]))
        terminal.rest()
    tell("screen to screen", moves)

    for name in (name for name in _ROWS if name in screens):
        terminal.press(*_SCREENS[name])
        terminal.rest(0.4)
        terminal.press(_ROWS[name] + "g", "")
        terminal.rest(0.4)
        moves = []
        for row in range(2, 6 if name == "Accuracy" else 11):
            moves.append(terminal.press("j", f" {row} of "))
            terminal.rest(0.1)
        tell(f"row to row on {name}", moves)
    terminal.press(*_SCREENS["Vote"])
    moves = []
    for _ in range(10):
        terminal.rest()
        moves.append(terminal.press("n", "Sample #"))
    tell("question to question on Vote", moves)
    print(f"peak memory, with child processes {terminal.peak / 1e6:15.0f} MB")
    terminal.quit()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("db", type=Path)
    parser.add_argument("--size", type=int, default=1_000_000, help="samples, for a new store")
    parser.add_argument("--skip", action="append", default=[], choices=["Accuracy", "Curves"])
    asked = parser.parse_args()
    if not asked.db.exists():
        builder = Path(__file__).with_name("synthetic.py")
        questions = str(asked.size // _SAMPLES_A_QUESTION)
        subprocess.run([sys.executable, builder, asked.db, "--questions", questions], check=True)
    measure(asked.db, [name for name in _SCREENS if name not in asked.skip])


if __name__ == "__main__":
    main()
