"""The key under which checks are stored."""

import zlib
from pathlib import Path

_PACKAGE = Path(__file__).parent


def source_checksum(*folders: Path) -> int:
    """A 31-bit checksum of the Python files in these folders."""
    paths = [path for folder in folders for path in sorted(folder.glob("*.py"))]
    return zlib.crc32("".join(path.read_text("utf-8") for path in paths).encode()) >> 1


# A check also depends on the number rule and the spans of abscon.answers.
VERSION = source_checksum(_PACKAGE, _PACKAGE.parent / "answers")
