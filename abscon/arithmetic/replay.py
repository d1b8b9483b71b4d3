"""Replay a rationale's calculations, carrying each correction into the steps that use it."""

import re
from dataclasses import dataclass, field

from abscon.arithmetic.calculations import Calculation
from abscon.arithmetic.expression import Number, Operand, divide
from abscon.arithmetic.givens import Givens
from abscon.arithmetic.readings import Verdict, judge, round_like

MAX_CANDIDATES = 8
CONTEXT_CHARACTERS = 120
_WORD = re.compile(r"[^\W\d_]+")
_CLAUSE_END = re.compile(r"[.?!]\s|\n")


@dataclass(slots=True, eq=False)
class Result:
    """A calculation that has been replayed."""

    calculation: Calculation
    verdict: Verdict
    carried: Number
    origins: list["Result | int | None"]
    """Where each operand came from: an earlier result, a given number's index, or nowhere."""
    used: bool = False

    @property
    def written(self) -> Number:
        return self.calculation.result.value


@dataclass(slots=True)
class Replay:
    text: str
    givens: Givens
    results: list[Result] = field(default_factory=list)
    used_givens: set[int] = field(default_factory=set)
    changed: bool = False
    _by_value: dict[Number, list[Result]] = field(default_factory=dict)

    def add(self, calculation: Calculation, sure: bool) -> None:
        """Replay the next calculation. One that may be a fragment counts only if it is sound."""
        verdict = judge(calculation)
        if verdict is None or (verdict.slip and not sure):
            return
        origins = [
            self._origin(operand, calculation) for operand in calculation.expression.operands
        ]
        written = calculation.result.value
        carried = verdict.right if verdict.slip else written
        if self.changed:
            carried = self._carry(calculation, verdict, origins, carried)
        self.changed |= carried != written
        result = Result(calculation, verdict, carried, origins)
        self.results.append(result)
        self._by_value.setdefault(written, []).append(result)

    def result_of(self, value: Number) -> Result | None:
        """The last step that came to this value as written."""
        results = self._by_value.get(value)
        return results[-1] if results else None

    def _carry(
        self,
        calculation: Calculation,
        verdict: Verdict,
        origins: list[Result | int | None],
        unchanged: Number,
    ) -> Number:
        written = [operand.value for operand in calculation.expression.operands]
        values = [
            origin.carried if isinstance(origin, Result) else value
            for origin, value in zip(origins, written, strict=True)
        ]
        value = None if values == written else verdict.reading.value(values)
        if value is None:
            return unchanged
        result = calculation.result
        if verdict.slip or verdict.right == result.value:
            return value
        return round_like(result.value, verdict.right, result.places, value)

    def _origin(self, operand: Operand, calculation: Calculation) -> Result | int | None:
        results = self._by_value.get(operand.value, [])[-MAX_CANDIDATES:]
        places = self.givens.places.get(operand.value, [])[:MAX_CANDIDATES]
        candidates: list[Result | int] = [*places, *results]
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
