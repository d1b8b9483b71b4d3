"""Accuracy by k, by temperature, by tokens spent and by coverage."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from abscon.analysis.data import RunData, require_gold
from abscon.analysis.evaluation import evaluate, evaluate_each
from abscon.analysis.options import (
    DEFAULTS,
    Options,
    check_options,
    offered,
    offered_counts,
    require_unbiased,
)
from abscon.analysis.report import (
    Methods,
    distinct_specs,
    known_mean,
    run_notes,
    supervision_note,
)
from abscon.errors import AbsconError
from abscon.methods import Spec, Unavailable
from abscon.methods.arrays import Bools
from abscon.progress import Progress, no_progress
from abscon.stats import Interval, accuracy_by_coverage, accuracy_interval, pass_at_k
from abscon.tables import count_of

Axis = Literal["k", "temperature", "tokens", "coverage"]

AXES: dict[Axis, str] = {
    "k": "samples a question",
    "temperature": "temperature",
    "tokens": "tokens a question",
    "coverage": "share of questions answered",
}

_USUAL_KS = (1, 2, 3, 5, 7, 10, 15, 20, 30, 40, 64, 128, 256, 512)


@dataclass(frozen=True)
class Point:
    x: float
    accuracy: Interval
    questions: int
    ceiling: float | None = None
    """The share of the same subsets that hold a right answer from the method's own source."""
    k: int | None = None
    threshold: float | None = None
    """By coverage: the least support among the votes that are kept."""


@dataclass(frozen=True)
class Curve:
    method: str
    """A spec; or `pass@k`, or `one sample`, which are given for reference."""
    points: list[Point]
    unavailable: Unavailable | None = None
    supervised: bool = False
    reference: bool = False


@dataclass(frozen=True)
class Curves:
    run: str
    axis: Axis
    curves: list[Curve]
    notes: list[str]


def curves(
    data: RunData,
    axis: Axis = "k",
    methods: Methods = None,
    options: Options = DEFAULTS,
    progress: Progress = no_progress,
) -> Curves:
    """By k and by tokens, `options.k` is the largest k. Raises AbsconError if there is no curve."""
    require_gold(data, "an accuracy curve")
    check_options(data, options)
    tracer = _Tracer(data, options, progress)
    notes = run_notes(data, options)
    trace: Callable[[Spec], list[Point]]
    found = []
    if axis == "coverage":
        trace = tracer.by_coverage
    elif axis == "temperature":
        trace = tracer.by_temperature
        found.append(Curve("one sample", tracer.one_sample(), reference=True))
    else:
        require_unbiased(data)
        trace = tracer.by_k if axis == "k" else tracer.by_tokens
        if axis == "k":
            found.append(Curve("pass@k", tracer.pass_at_k(), reference=True))
        if options.k is None and (short := int((data.graded & ~tracer.full()).sum())):
            most = tracer.ks()[-1]
            notes.append(f"Left out: {count_of(short, 'question')} with fewer than {most} samples.")
    for spec in distinct_specs(data, methods, options):
        try:
            found.append(Curve(str(spec), trace(spec), supervised=spec.supervised))
        except Unavailable as missing:
            found.append(Curve(str(spec), [], missing))
    if any(curve.supervised for curve in found):
        notes.append(supervision_note(data, options))
    return Curves(data.run.name, axis, sorted(found, key=lambda one: one.reference), notes)


@dataclass(frozen=True)
class _Tracer:
    data: RunData
    options: Options
    progress: Progress

    def ks(self) -> list[int]:
        counts = offered_counts(self.data, self.options)[self.data.graded]
        most = self.options.k or max(1, int(np.quantile(counts, 0.5, method="lower")))
        return [*(k for k in _USUAL_KS if k < most), most]

    def full(self) -> Bools:
        """Every point of a curve by k is taken on these same questions."""
        return self.data.graded & (offered_counts(self.data, self.options) >= self.ks()[-1])

    def by_k(self, spec: Spec) -> list[Point]:
        return [point for point, _ in self._with_tokens(spec)]

    def by_tokens(self, spec: Spec) -> list[Point]:
        if np.isnan(self.data.samples.tokens).any():
            raise AbsconError(
                f"Run {self.data.run.name!r} lacks token counts; draw its accuracy by k instead."
            )
        return [replace(point, x=tokens) for point, tokens in self._with_tokens(spec)]

    def pass_at_k(self) -> list[Point]:
        data, full = self.data, self.full()
        right = data.total(data.samples.correct & offered(data, self.options))[full]
        counts = offered_counts(data, self.options)[full]
        return [
            Point(k, accuracy_interval(pass_at_k(counts, right, k)), len(counts), k=k)
            for k in (self.ks() if full.any() else ())
        ]

    def by_temperature(self, spec: Spec) -> list[Point]:
        points, temperatures = [], self._temperatures()
        choices = [replace(self.options, temperatures=(one,)) for one in temperatures]
        evaluations = evaluate_each(self.data, spec, choices, self.progress)
        for temperature, found in zip(temperatures, evaluations, strict=True):
            if accuracy := found.accuracy:
                ceiling = known_mean(found.ceilings[found.scored])
                k = self.options.k or int(found.samples.max())
                points.append(Point(temperature, accuracy, int(found.scored.sum()), ceiling, k))
        return points

    def one_sample(self) -> list[Point]:
        data, points = self.data, []
        for temperature in self._temperatures():
            at = (data.samples.temperatures == temperature) & data.graded[data.owners]
            counts, right = data.total(at), data.total(at & data.samples.correct)
            if at.any():
                shares = right[counts > 0] / counts[counts > 0]
                points.append(Point(temperature, accuracy_interval(shares), len(shares), k=1))
        return points

    def by_coverage(self, spec: Spec) -> list[Point]:
        found = evaluate(self.data, spec, self.options, self.progress)
        if not found.scored.any():
            return []
        scores, support = found.outcome.scores[found.scored], found.outcome.support[found.scored]
        return [
            Point(one.coverage, one.accuracy, one.questions, threshold=one.threshold)
            for one in accuracy_by_coverage(scores, support)
        ]

    def _temperatures(self) -> list[float]:
        if not self.data.temperatures:
            raise AbsconError(
                f"Run {self.data.run.name!r} has no temperatures; import with `temperature`."
            )
        return sorted(set(self.options.temperatures or self.data.temperatures))

    def _with_tokens(self, spec: Spec) -> list[tuple[Point, float]]:
        full, points = self.full(), []
        ks = self.ks() if full.any() else []
        choices = [replace(self.options, k=k) for k in ks]
        for k, found in zip(
            ks, evaluate_each(self.data, spec, choices, self.progress), strict=True
        ):
            accuracy, ceiling = accuracy_interval(found.scores[full]), found.ceilings[full].mean()
            point = Point(k, accuracy, int(full.sum()), float(ceiling), k)
            points.append((point, float(found.tokens[full].mean())))
        return points
