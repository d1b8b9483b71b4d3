"""What can be said of a rationale's soundness without knowing the right answer."""

from typing import NamedTuple

from abscon.arithmetic.conclusion import Conclusion
from abscon.arithmetic.replay import Replay


class Signals(NamedTuple):
    steps: float
    slips: float
    ungrounded: float
    not_last_result: float
    repeats_given: float
    negative: float
    not_whole: float
    givens_unused: float


SIGNALS: tuple[str, ...] = Signals._fields


def measure_signals(
    replay: Replay, conclusion: Conclusion, start: int, end: int
) -> tuple[float, ...]:
    results, givens = replay.results, replay.givens
    value = conclusion.carried
    ungrounded = sum(
        origin is None and operand.value not in givens.implied
        for result in results
        for origin, operand in zip(
            result.origins, result.calculation.expression.operands, strict=True
        )
    )
    signals = Signals(
        steps=len(results),
        slips=sum(result.verdict.slip for result in results),
        ungrounded=ungrounded,
        not_last_result=not results or conclusion.source is not results[-1],
        repeats_given=value in givens.places,
        negative=value is not None and value < 0,
        not_whole=value is not None and value.denominator > 1,
        givens_unused=len(givens.numbers) - len(replay.used_givens),
    )
    return tuple(map(float, signals))
