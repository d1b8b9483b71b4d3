"""Run abscon's commands on the store that ABSCON_DB names."""

import json
import os
import subprocess
import sys
from pathlib import Path


def abscon(*arguments: object) -> str:
    command = [sys.executable, "-m", "abscon", *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.returncode)
    return done.stdout


def rows(*arguments: object) -> list[dict]:
    return json.loads(abscon(*arguments, "--format", "json"))


def states() -> dict[str, str]:
    if not Path(os.environ["ABSCON_DB"]).exists():
        return {}
    return {run["run"]: run["state"] for run in rows("runs")}
