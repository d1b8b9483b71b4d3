"""Paths as users type them."""

import os
from pathlib import Path


def user_path(given: Path | str) -> Path:
    """With ~ expanded. `Path.expanduser` would fail on a file named like ~$exam.csv."""
    return Path(os.path.expanduser(given))  # noqa: PTH111
