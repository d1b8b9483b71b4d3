"""The accuracy of several methods on a run, each set against majority voting."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from abscon.analysis.checks import ARITHMETIC_KINDS
from abscon.analysis.data import RunData
from abscon.analysis.evaluation import Evaluation, evaluate
from abscon.analysis.learned import stored_model_for
from abscon.analysis.options import DEFAULTS, Options, included, settle_spec
from abscon.answers import Kind
from abscon.methods import Spec, Unavailable, fingerprint
from abscon.methods.arrays import NOISE, Floats
from abscon.progress import Progress, no_progress
from abscon.stats import Difference, Interval, holm, paired_difference
from abscon.tables import count_of

Methods = Sequence[str | Spec] | None
"""None, or none at all, stands for `default_methods`."""

BASELINE = "majority"


@dataclass(frozen=True, eq=False)
class MethodResult:
    """One row of the accuracy table. A run with no gold answers gives only `evaluation`."""

    spec: Spec
    unavailable: Unavailable | None = None
    evaluation: Evaluation | None = None
    accuracy: Interval | None = None
    difference: Difference | None = None
    """From majority, on the same questions; None for majority itself."""
    p_holm: float | None = None
    ceiling: float | None = None
    fixed: Sequence[int] = ()
    """The places of the questions on which it scores above majority."""
    broken: Sequence[int] = ()
    samples: float | None = None
    """Drawn for a question, on average."""
    tokens: float | None = None

    @property
    def method(self) -> str:
        return str(self.spec)


@dataclass(frozen=True, eq=False)
class Report:
    run: str
    k: int
    """Samples a question: the k asked for, or else the most that any question offers."""
    questions: int
    """How many are scored."""
    results: list[MethodResult]
    baseline: Interval | None
    """Majority's accuracy, whether or not it is among the results."""
    notes: list[str]
    """What a reader must know: questions left out, a biased pool, a supervised method."""
    unfinished: int
    stopped_early: bool
    ragged: bool = False
    """Whether some questions offer fewer than k samples."""


def default_methods(data: RunData) -> list[str]:
    return default_methods_for(data.run.kind)


def default_methods_for(kind: Kind) -> list[str]:
    own = ["recompute", "checked"] if kind in ARITHMETIC_KINDS else []
    return [BASELINE, "inverse-temperature", "inverse-distance", *own]


def distinct_specs(data: RunData, methods: Methods, options: Options) -> list[Spec]:
    methods = [methods] if isinstance(methods, str) else methods
    specs = [settle_spec(method, options) for method in methods or default_methods(data)]
    return list({str(spec): spec for spec in specs}.values())


def report(
    data: RunData,
    methods: Methods = None,
    options: Options = DEFAULTS,
    progress: Progress = no_progress,
) -> Report:
    """An unavailable method gets a row that says why. A run with no finished question gets none."""
    specs = distinct_specs(data, methods, options)
    notes = run_notes(data, options)
    empty = Report(data.run.name, 0, 0, [], None, notes, data.unfinished, data.stopped_early)
    if not data.questions:
        return empty
    baseline = evaluate(data, BASELINE, options, progress)
    results = []
    for spec in specs:
        try:
            results.append(_result(evaluate(data, spec, options, progress), baseline))
        except Unavailable as missing:
            results.append(MethodResult(spec, unavailable=missing))
    corrected = iter(holm([one.difference.p_value for one in results if one.difference]))
    results = [replace(one, p_holm=next(corrected)) if one.difference else one for one in results]
    if any(one.spec.supervised and one.evaluation for one in results):
        notes.append(supervision_note(data, options))
    counts = baseline.samples[baseline.included]
    return replace(
        empty,
        k=round(counts.max()),
        questions=int(baseline.scored.sum()),
        results=results,
        baseline=baseline.accuracy,
        ragged=bool(counts.min() < counts.max()),
    )


def run_notes(data: RunData, options: Options = DEFAULTS) -> list[str]:
    """The questions that results leave out, and a warning if the pool is biased."""
    notes = []
    if not data.questions and not data.unfinished:
        notes.append("It has no questions yet.")
    if data.unfinished:
        notes.append(f"Left out: {count_of(data.unfinished, 'unfinished question')}.")
    if short := int((~included(data, options)).sum()):
        lack = f"fewer than {options.k} samples" if options.k else "no sample at these temperatures"
        notes.append(f"Left out: {count_of(short, 'question')} with {lack}.")
    if data.questions and not data.has_gold:
        notes.append("It has no gold answers, so it has voted answers and no accuracy.")
    elif ungraded := int((~data.graded).sum()):
        notes.append(f"Not scored: {count_of(ungraded, 'question')} with no gold answer.")
    if options.temperatures:
        heat = ", ".join(f"{one:g}" for one in options.temperatures)
        notes.append(f"Only samples at temperature {heat} vote.")
    if data.stopped_early:
        notes.append(
            "Sampling stopped early, once each majority vote was settled: the pool is biased, "
            "and other methods might do better on a full one."
        )
    return notes


def supervision_note(data: RunData, options: Options) -> str:
    stored = stored_model_for(data, options.fitted)
    origin = (
        f"the model {stored.name!r}, fitted on run {stored.run!r}" if stored else "cross-fitted"
    )
    return f"† Supervised ({origin}): no question is weighed by a model that saw its gold answer."


def known_mean(values: Floats) -> float | None:
    return None if not len(values) or np.isnan(values).any() else float(values.mean())


def _result(evaluation: Evaluation, baseline: Evaluation) -> MethodResult:
    scored = evaluation.scored
    if not scored.any():
        return MethodResult(evaluation.spec, evaluation=evaluation)
    gains = evaluation.scores - baseline.scores
    difference = None
    if fingerprint(evaluation.spec) != fingerprint(baseline.spec):
        difference = paired_difference(evaluation.scores[scored], baseline.scores[scored])
    return MethodResult(
        evaluation.spec,
        evaluation=evaluation,
        accuracy=evaluation.accuracy,
        difference=difference,
        ceiling=known_mean(evaluation.ceilings[scored]),
        fixed=np.flatnonzero(gains > NOISE).tolist(),
        broken=np.flatnonzero(gains < -NOISE).tolist(),
        samples=known_mean(evaluation.samples[scored]),
        tokens=known_mean(evaluation.tokens[scored]),
    )
