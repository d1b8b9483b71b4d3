"""Folders that the wheel carries inside the package and a checkout keeps beside it."""

from pathlib import Path

_PACKAGE = Path(__file__).parent
_ROOT = _PACKAGE if (_PACKAGE / "migrations").is_dir() else _PACKAGE.parent

DATA = _ROOT / "data"
MIGRATIONS = _ROOT / "migrations"
