"""The numbers that a question gives."""

from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from abscon.arithmetic.expression import Number, Operand, divide
from abscon.arithmetic.parser import Parser
from abscon.arithmetic.tokens import tokenize
from abscon.arithmetic.units import UNITS
from abscon.arithmetic.wording import Wording, read_wording

_IMPLIED = {"twice": 2, "double": 2, "doubled": 2, "half": 2, "both": 2, "thrice": 3, "triple": 3}
_IMPLIED |= {"third": 3, "quarter": 4, "fourth": 4, "fifth": 5, "%": 100, "percent": 100}


@dataclass(frozen=True, slots=True)
class Givens:
    numbers: list[Operand]
    places: dict[Number, list[int]]
    """For each value, its indices in `numbers`."""
    implied: frozenset[Number]
    """Numbers that go without saying: 2 for "twice", 60 for "hour", 0.2 for "20%"."""
    all_whole: bool
    smallest: Number
    largest: Number
    wording: Wording


@lru_cache(maxsize=256)
def read_givens(question: str) -> Givens:
    tokens = tokenize(question, 0, len(question))
    parser = Parser(tokens)
    numbers: list[Operand] = []
    implied: set[Number] = {1}
    for index, token in enumerate(tokens):
        if token.role == "number" and index >= parser.at:
            parser.at = index
            number = parser.operand({})
            if number.percent:
                share = divide(number.value, 100)
                implied |= {share, 1 + share, 1 - share}
            if tokens[index - 1].text == "/" and numbers and number.value:
                implied.add(divide(numbers[-1].value, number.value))
            numbers.append(number)
        if token.text in _IMPLIED:
            implied |= {_IMPLIED[token.text], Fraction(1, _IMPLIED[token.text])}
        if token.text in UNITS:
            implied.update(UNITS[token.text].factors)
    places: dict[Number, list[int]] = {}
    for index, number in enumerate(numbers):
        places.setdefault(number.value, []).append(index)
    return Givens(
        numbers,
        places,
        frozenset(implied),
        all_whole=all(value.denominator == 1 for value in places),
        smallest=min(places, default=0),
        largest=max(places, default=0),
        wording=read_wording(question, numbers),
    )
