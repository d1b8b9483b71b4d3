"""The kinds of answer, and an answer with its place in the text."""

from typing import Literal, NamedTuple, get_args

Kind = Literal["number", "choice", "yes-no", "text", "math"]
KINDS: tuple[Kind, ...] = get_args(Kind)


class Answer(NamedTuple):
    """A canonical value, and the characters of the full text that it was read from."""

    value: str
    start: int
    end: int


class Undecided(Exception):
    """The model declines to answer, or names several answers. No earlier statement stands in."""
