"""Apply a spec to a pool: source, stopping rule, filters, weights, tally."""

from itertools import pairwise

import numpy as np

from abscon.methods.arrays import Bools, Floats, Ints
from abscon.methods.availability import require_inputs
from abscon.methods.calling import call_per_question, per_sample
from abscon.methods.fingerprint import fingerprint
from abscon.methods.pool import Answers, Pool
from abscon.methods.spec import Part, Spec, parse_spec
from abscon.methods.tally import Votes
from abscon.progress import Progress, no_progress


def vote(
    pool: Pool,
    spec: Spec | str = "majority",
    among: Ints | None = None,
    *,
    weights: Floats | None = None,
    progress: Progress = no_progress,
) -> Votes:
    """Vote on every question of the pool. Raises Unavailable if the spec lacks an input.

    Args:
        among: Ascending indexes of the samples to use, as if the others had never been drawn:
            k of each question for accuracy at k, or all those of a few questions.
        weights: The `Votes.weights` of an earlier vote by this spec on these samples. Filters
            and weights are then not run, and their inputs not needed. A question's weights
            depend on its own samples alone, so they can be kept question by question.
        progress: Told of each part's calls.
    """
    spec = parse_spec(spec) if isinstance(spec, str) else spec
    rows = np.arange(pool.sample_count) if among is None else np.asarray(among, np.int64)
    answers = answers_of(pool, spec, progress)
    voters = _voters(spec, answers, rows)
    if weights is None:
        for part in spec.steps[1:]:
            require_inputs(pool, part, rows[_seen(part, answers.labels[rows], voters)])
    drawn = np.ones(len(rows), bool)
    for part in spec.having("stopping rule"):
        require_inputs(pool, part, rows)
        drawn = per_sample(pool, answers, part, rows, progress) > 0
    if weights is None:
        weights = np.zeros(len(rows))
        weights[drawn] = _weigh(pool, spec, answers, rows[drawn], voters[drawn], progress)
    return Votes(answers, rows, np.asarray(weights, np.float64), drawn, pool.counts(rows[drawn]))


def answers_of(pool: Pool, spec: Spec, progress: Progress = no_progress) -> Answers:
    """The answers that a spec votes on: `pool.answers`, `pool.recomputed` or a user's own."""
    part = spec.source
    rows = np.arange(pool.sample_count if part.needs else 0)
    require_inputs(pool, part, rows)
    if part.method.batched:
        whole: Answers = part.method.function(pool, **part.arguments)
        return whole
    key = fingerprint(Spec((part,), part))
    if key not in pool.derived:
        flat: list[str | None] = [None] * pool.sample_count
        rows = np.arange(pool.sample_count)
        for positions, found in call_per_question(pool, pool.answers, part, rows, progress):
            flat[positions[0] : positions[-1] + 1] = found
        by_question = (flat[start:end] for start, end in pairwise(pool.offsets))
        pool.derived[key] = Answers.group(by_question, pool.kind)
    return pool.derived[key]


def _voters(spec: Spec, answers: Answers, rows: Ints) -> Bools:
    return (answers.labels[rows] >= 0) | (spec.source.settings["none"] == "vote")


def _seen(part: Part, labels: Ints, voters: Bools) -> Bools:
    """Which samples a part is shown: those that vote, and for some parts those that abstain."""
    if part.method.role == "stopping rule":
        return np.ones(len(labels), bool)
    if "embeddings" in part.needs:
        return (labels >= 0) | (part.settings["none"] == "include")
    return voters


def _weigh(
    pool: Pool, spec: Spec, answers: Answers, rows: Ints, voters: Bools, progress: Progress
) -> Floats:
    owners, labels = pool.owners[rows], answers.labels[rows]

    def question_total(values: Floats | Bools) -> Floats:
        return np.bincount(owners, values, pool.question_count).astype(np.float64)[owners]

    weights: Floats = voters.astype(np.float64)
    kept = np.ones(len(rows), bool)
    for part in (*spec.having("filter"), *spec.having("weight")):
        seen = kept & _seen(part, labels, voters)
        factors = np.zeros(len(rows))
        factors[seen] = per_sample(pool, answers, part, rows[seen], progress)
        # A part that would leave a question without a voter is set aside for that question.
        factors[question_total(weights * factors) == 0] = 1.0
        # Voters that it was not shown are neither dropped nor favoured.
        unseen = kept & ~seen
        if part.method.role == "filter":
            factors[unseen] = 1.0
            kept &= factors > 0
        elif (unseen & voters).any():
            count = question_total(seen)
            means = question_total(factors * seen) / np.maximum(count, 1)
            factors[unseen] = np.where(count > 0, means, 1.0)[unseen]
        weights = weights * factors
    totals = question_total(weights)
    return weights / np.where(totals > 0, totals, 1.0)
