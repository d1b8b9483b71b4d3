"""Whether two `math` answers are equivalent. math-verify decides, in a process of its own."""

import atexit
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from fractions import Fraction
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from abscon.answers.markers import LONGEST_STATEMENT
from abscon.answers.math import require_math_verify
from abscon.answers.number import parse_number, round_number
from abscon.errors import AbsconError


class Description(NamedTuple):
    """What is learnt once about an expression, and settles most comparisons."""

    number: Fraction | None = None  # its value if it is a real constant, rounded
    variable: str | None = None  # the x of "x = 5"
    probe: str | None = None  # its value with each variable set to a fixed number


def equivalent(a: str, b: str) -> bool:
    require_math_verify()
    first, second = _describe(a), _describe(b)
    if first is None or second is None:
        return a == b
    if first.variable and second.variable and first.variable != second.variable:
        return False
    if first.number is not None or second.number is not None:
        return first.number == second.number
    if first.probe and second.probe and first.probe != second.probe:
        return False
    return _compare(min(a, b), max(a, b))


@lru_cache(maxsize=1 << 17)
def _describe(latex: str) -> Description | None:
    value = parse_number(latex)
    if value is not None:
        return Description(round_number(value))
    # To math-verify a word is a product of letters, which would make anagrams equal.
    if len(latex) > LONGEST_STATEMENT or (len(latex) > 3 and latex.replace(" ", "").isalpha()):
        return None
    found = _worker.ask(latex)
    if found is None:
        return None
    number = round_number(Fraction(found["number"])) if "number" in found else None
    return Description(number, found.get("variable"), found.get("probe"))


@lru_cache(maxsize=1 << 17)
def _compare(a: str, b: str) -> bool:
    return bool(_worker.ask(a, b))


class _Worker:
    """Starts on first use, and again after a request that it did not survive."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[str] | None = None

    def ask(self, *request: str) -> Any:
        """The worker's reply; None if it ran out of time or memory."""
        with self._lock:
            reply = ""
            try:
                if self._process is None or self._process.poll() is not None:
                    self._start()
                assert self._process and self._process.stdin and self._process.stdout
                print(json.dumps(request), file=self._process.stdin, flush=True)
                reply = self._process.stdout.readline()
            finally:
                # After an interrupt too: a late reply must not answer the next request.
                if not reply:
                    self.stop()
            return json.loads(reply or "null")

    def stop(self) -> None:
        process, self._process = self._process, None
        if process is not None:
            with suppress(BrokenPipeError), process:
                process.kill()

    def _start(self) -> None:
        self.stop()
        # -P keeps the script's folder, with its math.py, off the module path.
        command = [sys.executable, "-P", str(Path(__file__).with_name("algebra_worker.py"))]
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,
        )
        if not (self._process.stdout and self._process.stdout.readline()):
            raise AbsconError(
                "math-verify is installed but does not load: "
                "reinstall it with pip install --force-reinstall math-verify."
            )


_worker = _Worker()
atexit.register(_worker.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_worker.forget)
