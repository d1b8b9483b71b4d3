"""Check one rationale: its steps, its answer once they are corrected, and signs of trouble."""

import operator
import re
from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from abscon.answers import Answer, Kind
from abscon.answers.number import format_number, parse_number, same_number


class Step(NamedTuple):
    """One written calculation. Spans are character offsets in the rationale."""

    start: int
    end: int
    result_start: int
    result_end: int
    written: str
    """The result as written, in canonical form."""
    right: str
    """What the calculation comes to, with its operands as written."""
    slip: bool
    carried: str
    """What it comes to once earlier corrections are carried into its operands."""


class Check(NamedTuple):
    steps: tuple[Step, ...]
    recomputed: str | None
    """The answer after the replay: the written one if nothing changes, None if there is none."""
    slips: int
    signals: tuple[float, ...]
    """One value for each name in SIGNALS."""


_NUMBER = r"\d{1,20}(?:\.\d{1,20})?"
_STEP = re.compile(rf"({_NUMBER}) ([-+*/]) ({_NUMBER}) = (-?{_NUMBER})")
_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def check_rationale(
    question: str, rationale: str, answer: Answer | None, kind: Kind, choices: Sequence[str] = ()
) -> Check:
    """Evaluate each calculation exactly and carry corrections through to the answer."""
    given = {Fraction(number) for number in re.findall(_NUMBER, question)}
    results: dict[Fraction, Fraction] = {}
    steps = []
    ungrounded = 0
    for match in _STEP.finditer(rationale):
        a, b, written = (Fraction(match[group]) for group in (1, 3, 4))
        apply = _OPERATORS[match[2]]
        try:
            right, carried = apply(a, b), apply(results.get(a, a), results.get(b, b))
        except ZeroDivisionError:
            continue
        ungrounded += sum(x not in given and x not in results for x in (a, b))
        results[written] = carried
        shown = format_number(written), format_number(right)
        slip = not same_number(written, right)
        steps.append(Step(*match.span(), *match.span(4), *shown, slip, format_number(carried)))
    recomputed = answer.value if answer else None
    value = parse_number(answer.value) if answer and kind == "number" else None
    if value is not None:
        recomputed = format_number(results.get(value, value))
    slips = sum(step.slip for step in steps)
    not_last = not steps or answer is None or steps[-1].written != answer.value
    signals = (len(steps), slips, ungrounded, not_last, value in given, (value or 0) < 0)
    return Check(tuple(steps), recomputed, slips, tuple(map(float, signals)))
