"""Text as it is shown: other people's made safe, and counts in words."""

import re

_UNPRINTABLE = re.compile(
    r"""
      (?:\x1b\[|\x9b) [0-?]* [ -/]* [@-~]                     # colours and cursor moves
    | \x1b[\]PX^_] [^\x07\x1b\x9c\n]* (?:\x07|\x1b\\|\x9c)    # titles, links, the clipboard
    | \x1b[()][0-9A-B]                                        # character sets
    | [\x00-\x08\x0b-\x1f\x7f-\x9f]
    | [\u202a-\u202e\u2066-\u2069]                            # these reorder the rest of a line
    | [\ud800-\udfff]                                         # no encoding can write these
    """,
    re.VERBOSE,
)


def printable(text: str) -> str:
    """The text without escape sequences or control characters, but for newlines and tabs."""
    return text if text.isprintable() else _UNPRINTABLE.sub("", text)


def count_of(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
