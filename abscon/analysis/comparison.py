"""Two runs against each other, on the questions that they share."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from abscon.analysis.data import RunData, require_gold
from abscon.analysis.evaluation import evaluate
from abscon.analysis.options import DEFAULTS, Options, offered_counts
from abscon.analysis.report import Methods, distinct_specs, run_notes, supervision_note
from abscon.answers import same_answer
from abscon.errors import AbsconError
from abscon.methods import Spec, Unavailable
from abscon.methods.arrays import NOISE, Ints
from abscon.progress import Progress, no_progress
from abscon.stats import Difference, Interval, accuracy_interval, holm, paired_difference
from abscon.tables import count_of


@dataclass(frozen=True, eq=False)
class MethodComparison:
    spec: Spec
    unavailable: Unavailable | None = None
    questions: int = 0
    first: Interval | None = None
    second: Interval | None = None
    difference: Difference | None = None
    """The second run less the first."""
    p_holm: float | None = None
    better: Sequence[int] = ()
    """The places, in the second run, of the questions on which it scores above the first."""
    worse: Sequence[int] = ()

    @property
    def method(self) -> str:
        return str(self.spec)


@dataclass(frozen=True, eq=False)
class Comparison:
    first: str
    second: str
    results: list[MethodComparison]
    notes: list[str]


def compare(
    first: RunData,
    second: RunData,
    methods: Methods = None,
    options: Options = DEFAULTS,
    progress: Progress = no_progress,
) -> Comparison:
    """Questions are matched on their text. Case, spacing and punctuation are set aside where
    that leaves one match, with the same gold answer."""
    for data in (first, second):
        require_gold(data, "a comparison")
    pairs = _shared_places(first, second)
    results = []
    for spec in distinct_specs(first, methods, options):
        try:
            results.append(_compare(first, second, pairs, spec, options, progress))
        except Unavailable as missing:
            results.append(MethodComparison(spec, unavailable=missing))
    corrected = iter(holm([one.difference.p_value for one in results if one.difference]))
    results = [replace(one, p_holm=next(corrected)) if one.difference else one for one in results]
    notes = _notes(first, second, pairs, options)
    if any(one.spec.supervised and one.difference for one in results):
        notes.append(supervision_note(first, options))
    return Comparison(first.run.name, second.run.name, results, notes)


def _shared_places(first: RunData, second: RunData) -> Ints:
    """(shared questions, 2)"""
    ours, theirs = _graded_by_text(first), _graded_by_text(second)
    pairs = [(ours.pop(key), theirs.pop(key)) for key in list(ours) if key in theirs]
    # Punctuation can be all that parts two questions, as in (2 + 3) * 4 and 2 + (3 * 4).
    ours, theirs = _unambiguous(first, ours.values()), _unambiguous(second, theirs.values())
    alike = [(place, theirs[key]) for key, place in ours.items() if key in theirs]
    pairs += [pair for pair in alike if _same_gold(first, second, *pair)]
    if not pairs:
        raise AbsconError(
            f"Runs {first.run.name!r} and {second.run.name!r} share no finished question with a "
            "gold answer; see them side by side with `abscon report`."
        )
    return np.array(sorted(pairs))


def _graded_by_text(data: RunData) -> dict[str, int]:
    places = np.flatnonzero(data.graded).tolist()
    return {data.questions[place].question.fingerprint: place for place in places}


def _unambiguous(data: RunData, places: Iterable[int]) -> dict[str, int]:
    """By match key, for the keys that only one of these questions has."""
    keys = {place: data.questions[place].question.match_key for place in places}
    counts = Counter(keys.values())
    return {key: place for place, key in keys.items() if counts[key] == 1}


def _same_gold(first: RunData, second: RunData, ours: int, theirs: int) -> bool:
    one, other = first.questions[ours].question.gold, second.questions[theirs].question.gold
    return same_answer(one or "", other or "", first.run.kind)


def _compare(
    first: RunData, second: RunData, pairs: Ints, spec: Spec, options: Options, progress: Progress
) -> MethodComparison:
    scores = []
    for data, places in zip((first, second), pairs.T, strict=True):
        try:
            scores.append(evaluate(data, spec, options, progress).scores[places])
        except Unavailable as missing:
            reason = f"in run {data.run.name!r} {missing.reason}"
            raise Unavailable(missing.method, reason, missing.cure) from None
    scored = ~np.isnan(scores).any(axis=0)
    if not scored.any():
        raise AbsconError("No shared question has enough samples in both runs; lower -k.")
    before, after, places = scores[0][scored], scores[1][scored], pairs[scored, 1]
    return MethodComparison(
        spec,
        questions=len(places),
        first=accuracy_interval(before),
        second=accuracy_interval(after),
        difference=paired_difference(after, before),
        better=places[after - before > NOISE].tolist(),
        worse=places[after - before < -NOISE].tolist(),
    )


def _notes(first: RunData, second: RunData, pairs: Ints, options: Options) -> list[str]:
    notes = []
    for data in (first, second):
        notes += [f"{data.run.name}: {note}" for note in run_notes(data, options)]
        if alone := int(data.graded.sum()) - len(pairs):
            notes.append(f"{data.run.name}: Left out: {count_of(alone, 'unshared question')}.")
    if differing := sum(not _same_gold(first, second, *pair) for pair in pairs):
        notes.append(f"The runs' gold answers differ on {count_of(differing, 'question')}.")
    most = [int(offered_counts(data, options).max()) for data in (first, second)]
    if options.k is None and most[0] != most[1]:
        notes.append(
            f"The runs have {most[0]} and {most[1]} samples a question; "
            f"-k {min(most)} gives them equally many."
        )
    return notes
