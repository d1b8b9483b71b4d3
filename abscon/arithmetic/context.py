"""Tell an expression that stands alone from a fragment of algebra or of a longer phrase."""

from abscon.answers.numerals import SCALES
from abscon.arithmetic.expression import Operand
from abscon.arithmetic.tokens import Token, vocabulary
from abscon.arithmetic.units import UNITS

# Words that apply to the expression after them, as in "twice 3 + 4" or "the root of 9 + 16".
_FUNCTIONS = vocabulary(
    """twice thrice double triple than times third thirds quarter quarters fourth fifth
    average mean median root square cube log ln exp sin cos tan lcm gcd hcf digit digits
    remainder factorial negative"""
) | set(SCALES)
_BEFORE = {"of": _FUNCTIONS, "and": SCALES, "off": ("%", "percent")}
# Words that make one quantity of two numbers, as in "3 boxes of 4" or "$5 for 2 hours".
_PREPOSITIONS = vocabulary("of at per for every each by in with x")
_POWERS = frozenset(("squared", "cubed", "factorial", "power", "choose"))


def stands_alone(tokens: list[Token], first: int, stop: int) -> bool:
    """Whether tokens[first:stop] is all of an expression, to judge by its neighbours."""
    if tokens[stop].role == "opaque" or tokens[stop].role == tokens[stop - 1].role == "number":
        return False
    if _is_smaller_part(tokens, stop + (tokens[stop].text == "and")):
        return False
    before = tokens[first - 1]
    touches = before.end == tokens[first].start
    if before.role == "word":
        is_factor = len(before.text) == 1 and tokens[first].role == "open"
        is_part = _is_smaller_part(tokens, first)
        return not (touches or is_factor or is_part or _is_governed(tokens, first))
    if before.role == "operator":
        return _is_bullet(tokens, first - 1)
    if before.role == "close":
        is_item = first < 3 or tokens[first - 3].role in ("newline", "open", "break", "word")
        return is_item and not touches
    return before.role not in ("opaque", "number", "percent", "root")


def _is_smaller_part(tokens: list[Token], index: int) -> bool:
    """Whether tokens[index] is the 30 of "1 hour 30 minutes" or "1 hour and 30 minutes"."""
    if tokens[index].role != "number":
        return False
    larger = UNITS.get(tokens[index - 1 - (tokens[index - 1].text == "and")].text)
    smaller = UNITS.get(tokens[index + 1].text)
    if not (larger and smaller and larger.kind == smaller.kind):
        return False
    return larger.size / smaller.size in larger.factors


def _is_bullet(tokens: list[Token], index: int) -> bool:
    return tokens[index].text in "-*" and (index == 0 or tokens[index - 1].role == "newline")


def _is_governed(tokens: list[Token], first: int) -> bool:
    word = tokens[first - 1].text
    if word in _FUNCTIONS or tokens[first - 2].text in _BEFORE.get(word, ()):
        return True
    for index in range(first - 2, max(first - 5, -1), -1):
        role = tokens[index].role
        if role == "operator":  # as in "25 friends + his 2 sisters"
            return not _is_bullet(tokens, index)
        if role != "word":
            return word in _PREPOSITIONS and role in ("number", "percent", "close")
    return False


def is_algebra(operands: list[Operand], result: Operand) -> bool:
    """Whether a number has a variable or a power after it, as in `2x + 3 = 7`.

    A letter that is also a unit, as in `2m + 3m = 5m`, is one only if the result has it too.
    """
    for operand in (*operands, result):
        if not operand.words:
            continue
        word = operand.words[0]
        if not _POWERS.isdisjoint(operand.words):
            return True
        if word == "x" or (len(word) == 1 and len(operand.words) == 1):
            if word not in UNITS or result.words[:1] != (word,):
                return True
        elif operand.attached and word not in UNITS:
            return True
    return False
