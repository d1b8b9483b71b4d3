"""What can be said of a rationale's soundness without knowing the right answer."""

import re
from collections import Counter
from typing import NamedTuple

from abscon.arithmetic.conclusion import Conclusion
from abscon.arithmetic.expression import magnitude
from abscon.arithmetic.replay import Replay, Result
from abscon.arithmetic.tokens import MAX_DIGITS, NUMERAL, exact_value

_NUMERAL = re.compile(f"(?=[0-9.]){NUMERAL}")


class Signals(NamedTuple):
    steps: float
    slips: float
    corrected: float
    slip_size: float
    ungrounded: float
    invented: float
    not_last_result: float
    unsupported: float
    repeats_given: float
    negative: float
    zero: float
    not_whole: float
    exceeds_givens: float
    below_givens: float
    negative_steps: float
    fractional_steps: float
    idle_steps: float
    circular_steps: float
    givens_used: float
    givens_unused: float
    givens_reused: float
    skips_relevant: float
    uses_irrelevant: float
    additions: float
    subtractions: float
    multiplications: float
    divisions: float
    last_add: float
    last_sub: float
    last_mul: float
    last_div: float
    asks_difference: float
    asks_total: float
    asks_remainder: float
    asks_original: float
    asks_rate: float
    gives_rate: float
    misses_difference: float
    misses_rate: float
    needless_rate: float
    mixes_nouns: float


SIGNALS: tuple[str, ...] = Signals._fields


def measure_signals(
    replay: Replay, conclusion: Conclusion, start: int, end: int
) -> tuple[float, ...]:
    results, givens = replay.results, replay.givens
    wording = givens.wording
    value = conclusion.carried
    path = _path(results, conclusion.source)
    uses = Counter(o for r in path for o in r.origins if isinstance(o, int))
    shapes = "".join(r.calculation.expression.shape for r in path)
    last = path[0].calculation.expression.shape if path else ""
    ungrounded = sum(
        origin is None and operand.value not in givens.implied
        for result in path or results
        for origin, operand in zip(
            result.origins, result.calculation.expression.operands, strict=True
        )
    )
    mentioned = {
        exact_value(t) for t in _NUMERAL.findall(replay.text, start, end) if len(t) <= MAX_DIGITS
    }
    invented = sum(
        x not in givens.places and x not in givens.implied and not replay.result_of(x)
        for x in mentioned
        if x is not None
    )
    used = [wording.relevance[i] for i in uses]
    unused = [r for i, r in enumerate(wording.relevance) if i not in uses]
    muls, divs = shapes.count("*"), shapes.count("/") + shapes.count("f")
    whole = all(isinstance(x, int) for x in givens.places)
    signals = Signals(
        steps=len(results),
        slips=sum(result.verdict.slip for result in results),
        corrected=value != conclusion.written,
        slip_size=max(
            (
                float(
                    magnitude(r.written - r.verdict.right)
                    / (magnitude(r.written) + magnitude(r.verdict.right))
                )
                for r in path
                if r.verdict.slip
            ),
            default=0,
        ),
        ungrounded=ungrounded,
        invented=invented,
        not_last_result=not results or conclusion.source is not results[-1],
        unsupported=conclusion.source is None,
        repeats_given=value in givens.places,
        negative=value is not None and value < 0,
        zero=value == 0,
        not_whole=whole and value is not None and value.denominator > 1,
        exceeds_givens=value is not None and value > max(givens.places, default=0),
        below_givens=value is not None and value < min(givens.places, default=0),
        negative_steps=sum(r.carried < 0 for r in results),
        fractional_steps=whole and sum(r.verdict.right.denominator > 1 for r in path),
        idle_steps=len(results) - len(path),
        circular_steps=sum(r.carried in givens.places for r in path[1:]),
        givens_used=len(uses),
        givens_unused=len(unused),
        givens_reused=uses.total() - len(uses),
        skips_relevant=max(0, max(unused) - min(used)) if used and unused else 0,
        uses_irrelevant=max(used) - min(used) if used else 0,
        additions=shapes.count("+"),
        subtractions=shapes.count("-"),
        multiplications=muls,
        divisions=divs,
        last_add="+" in last,
        last_sub="-" in last,
        last_mul="*" in last,
        last_div="/" in last or "f" in last,
        asks_difference=wording.asks_difference,
        asks_total=wording.asks_total,
        asks_remainder=wording.asks_remainder,
        asks_original=wording.asks_original,
        asks_rate=wording.asks_rate,
        gives_rate=wording.gives_rate,
        misses_difference=(wording.asks_difference or wording.asks_remainder) and "-" not in shapes,
        misses_rate=(wording.asks_rate or wording.gives_rate) and not muls + divs,
        needless_rate=not (wording.asks_rate or wording.gives_rate) and muls + divs > 0,
        mixes_nouns="*" not in shapes
        and not divs
        and len({givens.numbers[i].words[:1] for i in uses}) > 1,
    )
    return tuple(map(float, signals))


def _path(results: list[Result], source: Result | None) -> list[Result]:
    """The steps that the answer rests on, last first."""
    needed: set[object] = {source}
    path = []
    for result in reversed(results):
        if result in needed:
            path.append(result)
            needed.update(result.origins)
    return path
