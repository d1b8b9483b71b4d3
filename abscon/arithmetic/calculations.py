"""Find the calculations in a sentence: which expression is said to give which result."""

from collections.abc import Iterator
from dataclasses import dataclass

from abscon.arithmetic.context import is_algebra, stands_alone
from abscon.arithmetic.expression import INEXACT, Expression, Number, Operand, divide, evaluate
from abscon.arithmetic.parser import STARTS, Parser
from abscon.arithmetic.tokens import Token, tokenize

MAX_DENOMINATOR = 16

_LINKS = frozenset(("equals", "about", "is"))
_HEDGES = frozenset(("about", "approximately", "approx", "around", "roughly", "nearly", "~"))
_FILLERS = frozenset(("which", "that", "us", "you", "a", "total", "of", "exactly", ",", "together"))
_BESIDE_LINK = _HEDGES | _FILLERS
_COMPARISONS = frozenset(("than", "times", "as"))
_NUMBER_SHAPES = frozenset(("#", "~#"))
_FRACTION_SHAPES = frozenset(("#f#", "~#f#", "#/#"))


@dataclass(slots=True)
class Calculation:
    expression: Expression
    result: Operand
    approximate: bool = False
    """The result is hedged, by "about" or its sign."""
    is_fraction: bool = False
    """The result is written as a fraction."""


@dataclass(slots=True)
class _Side:
    """One side of an equation."""

    expression: Expression
    sure: bool
    """False where the words around it may belong to it."""
    verbal: bool = False
    """It is tied to the side before by words or layout, not by a sign."""
    approximate: bool = False
    remainder: Operand | None = None


def parse_calculations(text: str, start: int, end: int) -> Iterator[tuple[Calculation, bool]]:
    """Each calculation in the sentence text[start:end], and whether it was surely read in full."""
    for chain in _chains(tokenize(text, start, end)):
        yield from _steps(chain)


def _chains(tokens: list[Token]) -> Iterator[list[_Side]]:
    """Each run of two or more sides that are said to be equal."""
    parser = Parser(tokens)
    chain: list[_Side] = []
    stop = 0  # the token after the chain's last side
    label: list[str] = []
    while (first := _next_start(tokens, parser.at)) is not None:
        parser.at = first
        expression = parser.expression()
        parser.at = max(parser.at, first + 1)
        if expression is None:
            continue
        side = _Side(expression, stands_alone(tokens, first, parser.at))
        gap = tokens[stop:first]
        if chain and _is_remainder(chain[-1], gap):
            chain[-1].remainder = expression.operands[0]
        elif chain and (_link(side, gap) or _resumes(side, label, tokens, first)):
            chain.append(side)
        else:
            if len(chain) > 1:
                yield chain
            chain = [side]
            label = _label(tokens, first)
        stop = parser.at
    if len(chain) > 1:
        yield chain


def _next_start(tokens: list[Token], at: int) -> int | None:
    for index in range(at, len(tokens) - 1):
        token = tokens[index]
        if token.role in STARTS:
            return index
        if token.text == "-" and tokens[index + 1].start == token.end:
            return index
    return None


def _link(side: _Side, gap: list[Token]) -> bool:
    """Whether the tokens between two sides say that they are equal, and in which manner."""
    if len(gap) == 1 and gap[0].role == "equals":
        return True
    links = [token.role for token in gap if token.role in _LINKS]
    if len(links) != 1 or gap[-1].role == "newline":
        return False
    others = {token.text for token in gap if token.role not in _LINKS and token.role != "newline"}
    if not others <= _BESIDE_LINK:
        return False
    side.verbal = links == ["is"]
    side.approximate = links == ["about"] or not others.isdisjoint(_HEDGES)
    return True


def _label(tokens: list[Token], first: int) -> list[str]:
    """What a line such as `x = 7 - 2` names, for the expression that starts at `first`."""
    label: list[str] = []
    if tokens[first - 1].role == "equals":
        for token in reversed(tokens[max(first - 12, 0) : first - 1]):
            if token.role == "newline":
                break
            label.append(token.text)
    return label


def _resumes(side: _Side, label: list[str], tokens: list[Token], first: int) -> bool:
    """Whether this is the `x = 5` on a line after `x = 7 - 2`."""
    side.verbal = bool(label) and _label(tokens, first) == label
    return side.verbal


def _is_remainder(quotient: _Side, gap: list[Token]) -> bool:
    if len(gap) > 4:
        return False
    words = [*quotient.expression.operands[-1].words, *[token.text for token in gap]]
    return "remainder" in words[-2:] or words == ["r"]


def _steps(chain: list[_Side]) -> Iterator[tuple[Calculation, bool]]:
    """Break a chain into calculations, each from an expression to the number it comes to."""
    source: _Side | None = None
    head = chain[0]  # the first expression since the last result
    for side in chain:
        result = _as_number(side.expression)
        if source is None:
            source, head = None if result else side, side
            continue
        if result is None:
            relation = _relate(source.expression, side, is_last=side is chain[-1])
            if relation == "restates":
                source.sure &= side.sure
                continue
            if relation == "continues":
                yield _calculation(source, side, side.expression.operands[0])
            elif relation == "fraction" and (result := _as_fraction(side.expression)):
                calculation, sure = _calculation(source, side, result)
                calculation.is_fraction = True
                yield calculation, sure
            source = side
            head = head if relation == "unrelated" else side
        elif side.remainder and _flat(source.expression) in _FRACTION_SHAPES:
            division = source.expression
            for shape, part in ("#q#", result), ("#m#", side.remainder):
                whole = Expression(shape, division.operands, division.start, division.end)
                yield Calculation(whole, part), source.sure
            source = None
        else:
            if head is not source and _value(head.expression) == result.value:
                source = head  # what went wrong in between did not reach the result
            yield _calculation(source, side, result)
            source = None


def _calculation(source: _Side, side: _Side, result: Operand) -> tuple[Calculation, bool]:
    expression = source.expression
    sure = source.sure and side.sure and not is_algebra(expression.operands, result)
    if side.verbal:
        sure = sure and _is_asserted(expression, result)
    elif "f" in expression.shape and _flat(expression) == "#f#":
        top, bottom = expression.operands
        is_measure = bottom.words and 1 <= top.value < bottom.value <= MAX_DENOMINATOR
        sure = sure and not (is_measure and not bottom.places)  # 1/4 inch = 10 miles
    return Calculation(expression, result, side.approximate), sure


def _is_asserted(expression: Expression, result: Operand) -> bool:
    """Not so in "1/3 is 5", "pages 10-20 are 11", or "5 + 3 is 2 more than 6"."""
    first, last = expression.operands[0], expression.operands[-1]
    if last.start - first.end == 1 or expression.shape == "(#)f(#)":
        return False
    if last.words[:2] == ("of", "the"):
        return False
    changes_subject = first.words and last.words and result.words[:1] != first.words[:1]
    return not changes_subject and _COMPARISONS.isdisjoint(result.words)


def _flat(expression: Expression) -> str:
    return expression.shape.replace("(", "").replace(")", "")


def _as_number(expression: Expression) -> Operand | None:
    if len(expression.operands) > 1 or (shape := _flat(expression)) not in _NUMBER_SHAPES:
        return None
    number = expression.operands[0]
    if shape == "~#":
        number.value, number.start = -number.value, expression.start
    return number


def _as_fraction(expression: Expression) -> Operand | None:
    top, bottom = expression.operands
    if not bottom.value:
        return None
    value = divide(-top.value if "~" in expression.shape else top.value, bottom.value)
    return Operand(value, expression.start, expression.end, words=bottom.words)


def _value(expression: Expression) -> Number | None:
    values = [divide(x.value, 100) if x.percent else x.value for x in expression.operands]
    return evaluate(expression.shape, values)


def _relate(earlier: Expression, side: _Side, is_last: bool) -> str:
    """How an expression follows from the one before it in a chain.

    It `restates` it (`2 * 3 + 4 = 6 + 4`), `continues` from its result (`2 * 3 = 6 + 4`), is its
    result as a `fraction`, or is `unrelated`. Where a slip hides the values, form decides.
    """
    later = side.expression
    value, first = _value(earlier), later.operands[0].value
    is_fraction = is_last and _flat(later) in _FRACTION_SHAPES
    if value == _value(later):
        return "fraction" if is_fraction else "restates"
    if side.verbal or value is None:
        return "unrelated"
    if value == first:
        return "continues"
    if is_fraction and ("f" in later.shape or "/" in earlier.shape):
        return "fraction"
    if is_last:
        return "unrelated"  # an equation between two expressions, not a calculation
    kept = {x.value for x in earlier.operands} & {x.value for x in later.operands}
    before, after = len(earlier.operands), len(later.operands)
    if after < before and (kept or 2 * after <= before):
        is_rounded = any(x.places for x in later.operands) and INEXACT.search(earlier.shape)
        return "unrelated" if is_rounded else "restates"
    return "unrelated" if kept or not later.shape.startswith("#") else "continues"
