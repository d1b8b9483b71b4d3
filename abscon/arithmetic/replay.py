"""Replay a rationale's calculations, carrying each correction into the steps that use it."""

import re
from dataclasses import dataclass, field

from abscon.arithmetic.calculations import Calculation
from abscon.arithmetic.expression import Expression, Number, Operand, divide, magnitude
from abscon.arithmetic.givens import Givens
from abscon.arithmetic.readings import Verdict, agrees, judge, round_like

MAX_CANDIDATES = 8
CONTEXT_CHARACTERS = 120
_FRACTION = re.compile(r"(?<![f^√])(?:#f#|\(#\)f\(#\))(?![f^])")
_NEGATIVE = re.compile(r"~#(?!\^)")
_WORD = re.compile(r"[^\W\d_]+")
_CLAUSE_END = re.compile(r"[.?!]\s|\n")


@dataclass(slots=True, eq=False)
class Result:
    """A calculation that has been replayed."""

    calculation: Calculation
    verdict: Verdict
    carried: Number
    origins: list["Origin"]
    used: bool = False

    @property
    def written(self) -> Number:
        return self.calculation.result.value

    @property
    def changed(self) -> bool:
        return self.carried != self.calculation.result.value


Origin = Result | int | None
"""Where an operand came from: an earlier result, a given number (its index), or nowhere."""


@dataclass(slots=True)
class Replay:
    text: str
    givens: Givens
    results: list[Result] = field(default_factory=list)
    used_givens: set[int] = field(default_factory=set)
    changed: bool = False
    _fractions: set[Number] = field(default_factory=set)
    _by_value: dict[Number, list[Result]] = field(default_factory=dict)

    def add(self, calculation: Calculation, sure: bool) -> None:
        """Replay the next calculation. One that may be a fragment counts only if it is sound."""
        if self._fractions:
            self._join_fractions(calculation.expression)
        if "~" in calculation.expression.shape:
            self._join_signs(calculation.expression)
        verdict = judge(calculation)
        if verdict is None or (verdict.slip and not sure):
            return
        origins = [
            self._origin(operand, calculation) for operand in calculation.expression.operands
        ]
        if verdict.slip:
            verdict = self._unrounded(calculation, verdict, origins)
        written = calculation.result.value
        carried = verdict.right if verdict.slip else written
        if self.changed:
            carried = self._carry(calculation, verdict, origins, carried)
        self.changed |= carried != written
        result = Result(calculation, verdict, carried, origins)
        self.results.append(result)
        self._by_value.setdefault(written, []).append(result)
        if calculation.is_fraction:
            self._fractions.add(written)

    def result_of(self, value: Number) -> Result | None:
        """The last step that came to this value as written."""
        results = self._by_value.get(value)
        return results[-1] if results else None

    def _join_fractions(self, expression: Expression) -> None:
        """Make one operand of each `5/6` that an earlier step came to."""
        for bar in reversed(list(_FRACTION.finditer(expression.shape))):
            shape, index = expression.shape, expression.shape.count("#", 0, bar.start())
            top, bottom = expression.operands[index : index + 2]
            value = divide(top.value, bottom.value) if bottom.value else None
            if value is not None and value in self._fractions:
                expression.shape = f"{shape[: bar.start()]}#{shape[bar.end() :]}"
                joined = Operand(value, top.start, bottom.end, words=bottom.words)
                expression.operands[index : index + 2] = [joined]

    def _join_signs(self, expression: Expression) -> None:
        """Make one operand of each `-5` that an earlier step came to."""
        for sign in reversed(list(_NEGATIVE.finditer(expression.shape))):
            shape = expression.shape
            operand = expression.operands[shape.count("#", 0, sign.start())]
            if -operand.value in self._by_value:
                expression.shape = shape[: sign.start()] + shape[sign.start() + 1 :]
                operand.value = -operand.value

    def _unrounded(
        self, calculation: Calculation, verdict: Verdict, origins: list[Origin]
    ) -> Verdict:
        """Clear a step that shows rounded operands but used their full values: 0.33 * 300 = 100."""
        operands = calculation.expression.operands
        values = [operand.value for operand in operands]
        for index, origin in enumerate(origins):
            if operands[index].places and origin is not None:
                if isinstance(origin, int):
                    values[index] = self.givens.numbers[origin].value
                else:
                    values[index] = origin.written if origin.verdict.slip else origin.verdict.right
        if all(value == operand.value for value, operand in zip(values, operands, strict=True)):
            return verdict
        right = verdict.reading.value(values)
        if right is None or not agrees(calculation, right):
            return verdict
        return Verdict(verdict.reading, right, False)

    def _carry(
        self,
        calculation: Calculation,
        verdict: Verdict,
        origins: list[Origin],
        unchanged: Number,
    ) -> Number:
        written = [operand.value for operand in calculation.expression.operands]
        values = [
            origin.carried if isinstance(origin, Result) and origin.changed else value
            for origin, value in zip(origins, written, strict=True)
        ]
        value = None if values == written else verdict.reading.value(values)
        if value is None:
            return unchanged
        result = calculation.result
        if verdict.slip or verdict.right == result.value:
            return value
        return round_like(result.value, verdict.right, result.places, value)

    def _origin(self, operand: Operand, calculation: Calculation) -> Origin:
        candidates: list[Result | int] = []
        if places := self.givens.places.get(operand.value):
            candidates += places[:MAX_CANDIDATES]
        if results := self._by_value.get(operand.value):
            candidates += results[-MAX_CANDIDATES:]
        if not candidates and operand.places:
            candidates = self._rounded_from(operand)
        if not candidates:
            return None
        origin = candidates[0]
        if len(candidates) > 1:
            origin = max(candidates, key=lambda source: self._fit(source, operand, calculation))
        if isinstance(origin, Result):
            origin.used = True
        else:
            self.used_givens.add(origin)
        return origin

    def _rounded_from(self, operand: Operand) -> list[Result | int]:
        """The sources that the operand may be with its last digits left off."""
        numbers: list[tuple[Result | int, Operand]] = [
            *enumerate(self.givens.numbers[:MAX_CANDIDATES]),
            *((result, result.calculation.result) for result in self.results[-MAX_CANDIDATES:]),
        ]
        return [
            source
            for source, number in numbers
            if number.places > operand.places > 0
            and magnitude(number.value - operand.value) * 10**operand.places < 1
        ]

    def _fit(self, source: Result | int, operand: Operand, user: Calculation) -> tuple[int, ...]:
        """Rank the sources that share an operand's value, by these in turn.

        The noun after both numbers; not having been used yet; being a result, since a step is
        written in order to be used; the words that the two sentences share; order.
        """
        noun = operand.words[:1]
        if isinstance(source, int):
            same_noun = bool(noun) and self.givens.numbers[source].words[:1] == noun
            return same_noun, source not in self.used_givens, 0, 0, -source
        same_noun = bool(noun) and source.calculation.result.words[:1] == noun
        repeats = any(
            other.value == operand.value and other.start > operand.start
            for other in user.expression.operands
        )
        if repeats:  # as in 8 - 8: the steps are named in the order in which they were written
            return same_noun, not source.used, 1, 0, -source.calculation.result.start
        shared = len(self._context(source.calculation) & self._context(user))
        return same_noun, not source.used, 1, shared, source.calculation.result.start

    def _context(self, calculation: Calculation) -> set[str]:
        start = calculation.expression.start
        lead = _CLAUSE_END.split(self.text[max(start - CONTEXT_CHARACTERS, 0) : start])[-1]
        return {*_WORD.findall(lead.lower()), *calculation.result.words}
