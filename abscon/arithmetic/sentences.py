"""Go through a text by sentences, and parse only those that may hold a calculation."""

import re
from collections.abc import Iterator

from abscon.arithmetic.calculations import Calculation, parse_calculations

_SENTENCE_END = re.compile(r"[.?]\s++(?![-+*/=×] ?[0-9$])")
_SIGN = re.compile(r"[=≈≅＝→\\]")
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
        if _may_calculate(text[start:stop]):
            yield from parse_calculations(text, start, stop)
        start = stop


def _may_calculate(sentence: str) -> bool:
    """It needs a sign of equality, or an operator and a word for one."""
    return bool(_SIGN.search(sentence) or (_VERB.search(sentence) and _OPERATOR.search(sentence)))
