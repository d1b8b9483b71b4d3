"""What a question's wording says about the calculation that it asks for. English only."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from abscon.arithmetic.expression import Operand
from abscon.arithmetic.tokens import vocabulary

_SENTENCE = re.compile(r"[.?!;]\s+(?=\S)")
_ASKING = re.compile(r"\b(?:how|what|find|calculate|which)\b")
_CLAUSE = re.compile(r"[.?!;,]\s|\b(?:and|but|while|if|then)\b")
_WORD = re.compile(r"[a-z]{3,}")
_COMMON = vocabulary(
    """the and how many much what does did has had have was were are will would there they them
    their his her she that this with for from than more some now all total then been"""
)
_COMPARES = re.compile(r"\b(?:more|less|fewer|\w+er)\b.*\bthan\b|\bdifference\b|\bmuch \w+er\b")
_TOTALS = re.compile(r"\b(?:total|altogether|together|in all|combined|overall|sum)\b")
_REMAINS = re.compile(r"\b(?:left|remain\w*|still)\b")
_ORIGINAL = re.compile(r"\b(?:initial\w*|original\w*|at first|before|begin\w*|start\w*)\b")
_RATE = re.compile(r"\b(?:each|every|per|equal\w*|times|twice|half|average|apiece)\b|%")


class Wording(NamedTuple):
    asks_difference: bool
    asks_total: bool
    asks_remainder: bool
    asks_original: bool
    asks_rate: bool
    gives_rate: bool
    relevance: list[float]
    """For each given number, how much its clause has in common with what is asked."""


def read_wording(question: str, numbers: Sequence[Operand]) -> Wording:
    text = question.lower()
    sentences = [0, *(match.end() for match in _SENTENCE.finditer(text))]
    asking = _ASKING.search(text, sentences[-1])
    start = asking.start() if asking else sentences[-1]
    asked, told = text[start : start + 300], text[:start]
    return Wording(
        asks_difference=bool(_COMPARES.search(asked)),
        asks_total=bool(_TOTALS.search(asked)),
        asks_remainder=bool(_REMAINS.search(asked)),
        asks_original=bool(_ORIGINAL.search(asked)),
        asks_rate=bool(_RATE.search(asked)),
        gives_rate=bool(_RATE.search(told)),
        relevance=_relevance(text, numbers, _stems(asked)),
    )


def _stems(text: str) -> set[str]:
    return {word.rstrip("s")[:5] for word in _WORD.findall(text) if word not in _COMMON}


def _relevance(text: str, numbers: Sequence[Operand], asked: set[str]) -> list[float]:
    """A word counts for less the more of the numbers' clauses it stands in."""
    shared = []
    for number in numbers:
        before = _CLAUSE.split(text[max(number.start - 100, 0) : number.start])[-1]
        after = _CLAUSE.split(text[number.end : number.end + 100], maxsplit=1)[0]
        shared.append(_stems(f"{before} {after}") & asked)
    counts = Counter(stem for stems in shared for stem in stems)
    return [sum(1 / counts[stem] for stem in sorted(stems)) for stems in shared]
