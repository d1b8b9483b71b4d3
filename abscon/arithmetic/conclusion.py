"""Tie the final answer to the step that it came from, and correct it as that step was."""

import re
from fractions import Fraction
from functools import lru_cache
from string import ascii_uppercase
from typing import NamedTuple

from abscon.answers.number import same_number
from abscon.answers.numerals import find_numerals
from abscon.arithmetic.expression import Number, divide, magnitude, simplest
from abscon.arithmetic.readings import round_like
from abscon.arithmetic.replay import Replay, Result

MAX_PLACES = 4
_NOT_PLAIN = re.compile(r"[√π^<>+*=]|sqrt|\bpi\b|(?<![a-z])[xyn]\b|[A-Za-z] ?/ ?[0-9]")


class Conclusion(NamedTuple):
    written: Number | None = None
    """The answer's value, if it is a number or an option that is one."""
    carried: Number | None = None
    source: Result | None = None


NO_CONCLUSION = Conclusion()


def conclude_number(replay: Replay, answer: Number) -> Conclusion:
    if source := replay.result_of(answer):
        # Of "104 / 26 = 4 remainder 4", the answer is the quotient unless what is left is asked.
        quotient = _quotient_beside(source, replay)
        if quotient and quotient.written == answer and not replay.givens.wording.asks_rest:
            source = quotient
        return Conclusion(answer, source.carried, source)
    if replay.results:
        last = replay.results[-1]
        carried = _restated(answer, last)
        if carried is not None:
            return Conclusion(answer, carried if last.changed else answer, last)
    return Conclusion(answer, answer)


def _quotient_beside(step: Result, replay: Replay) -> Result | None:
    """The other half of its division, if the step is a remainder."""
    if step.calculation.expression.shape != "#m#":
        return None
    start = step.calculation.expression.start
    halves = (other for other in replay.results if other.calculation.expression.start == start)
    return next((half for half in halves if half is not step), None)


def _restated(answer: Number, step: Result) -> Number | None:
    """The step's carried value, put as the answer puts its written one; None if it does not."""
    if answer == -step.written:
        return magnitude(step.carried) if answer > 0 else -step.carried
    if step.calculation.result.percent and answer * 100 == step.written:
        return divide(step.carried, 100)
    if isinstance(step.written, int):
        return None
    if answer == step.written * 100 and step.written < 1:
        return step.carried * 100
    if same_number(Fraction(answer), step.written):
        return step.carried
    for places in range(MAX_PLACES):
        if (answer * 10**places).denominator == 1:
            if magnitude(answer - step.written) * 10**places >= 1:
                return None
            return round_like(answer, step.written, places, step.carried)
    return None


def conclude_choice(
    replay: Replay, letter: str, choices: tuple[str, ...]
) -> tuple[str, Conclusion]:
    """The option that the corrected result equals, or the written one if no other does."""
    options = _option_values(choices)
    written = options.get(letter)
    conclusion = NO_CONCLUSION if written is None else conclude_number(replay, written)
    source = conclusion.source or (replay.results[-1] if replay.results else None)
    if source is None or not source.changed:
        return letter, conclusion
    carried = conclusion.carried if conclusion.source else source.carried
    matches = [option for option, value in options.items() if _equals(value, carried)]
    if not matches or letter in matches:
        return letter, conclusion._replace(carried=written)
    return matches[0], Conclusion(written, options[matches[0]], source)


def _equals(option: Number, value: Number | None) -> bool:
    """Options are often rounded to two decimals."""
    if value is None:
        return False
    is_rounded = option.denominator > 1 and magnitude(option - value) * 200 <= min(
        1, magnitude(value)
    )
    return is_rounded or same_number(Fraction(option), Fraction(value))


@lru_cache(maxsize=256)
def _option_values(choices: tuple[str, ...]) -> dict[str, Number]:
    """The value of each option that holds one number, such as "Rs. 1,200" or "3/4 hour"."""
    values = {}
    for letter, choice in zip(ascii_uppercase, choices, strict=False):
        numerals = find_numerals(choice, 0, len(choice))
        if len(numerals) == 1 and numerals[0].value is not None and not _NOT_PLAIN.search(choice):
            values[letter] = simplest(numerals[0].value)
    return values
