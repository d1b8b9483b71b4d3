"""Go through a text by sentences, and give each no more reading than it needs."""

import re
from collections.abc import Iterator

from abscon.arithmetic.calculations import Calculation, parse_calculations
from abscon.arithmetic.plain import read_plain

_SENTENCE_END = re.compile(r"[.?]\s++(?![-+*/=×] ?[0-9$])")
_OTHER_SIGN = re.compile(r"[≈≅＝→\\]")
# Every branch starts with a literal, which lets the regex engine skip other characters quickly.
_OPERATOR = re.compile(
    r"\+|\*|/|\^|×|÷|·|⋅|∗|−|–|√|%|-[ 0-9$>]"
    r"| (?:x|plus|minus|times|take|added to|mod|sqrt|percent|by)\b"
    r"|Half of|half of|sum of|product of|difference [bo]|Add(?:ing)? |add(?:ing)? "
    r"|Subtract|subtract|Multiply|multiply"
)
_VERB = re.compile(r" (?:is|are|equals|gives|makes|leaves|yields|get)\b|->")


def find_calculations(text: str, start: int, end: int) -> Iterator[tuple[Calculation, bool]]:
    """Each calculation in text[start:end], and whether it was surely read in full."""
    for stop in [*map(re.Match.end, _SENTENCE_END.finditer(text, start, end)), end]:
        sentence = text[start:stop]
        has_equals = "=" in sentence
        if has_equals and (plain := read_plain(text, start, stop)):
            yield plain
        elif has_equals or _may_calculate(sentence):
            yield from parse_calculations(text, start, stop)
        start = stop


def _may_calculate(sentence: str) -> bool:
    """With no `=`, it needs another sign of equality, or an operator and a word for one."""
    if ("\\" in sentence or not sentence.isascii()) and _OTHER_SIGN.search(sentence):
        return True
    return bool(_VERB.search(sentence) and _OPERATOR.search(sentence))
