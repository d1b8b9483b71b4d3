"""What one method gives on each question of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from abscon.analysis.data import RunData, require_questions
from abscon.analysis.options import (
    DEFAULTS,
    Options,
    check_options,
    draw_rows,
    included,
    settle_spec,
)
from abscon.analysis.voter import Voter
from abscon.methods import Spec, Votes
from abscon.methods.arrays import NOISE, Bools, Floats, Ints
from abscon.progress import Progress, no_progress
from abscon.stats import Interval, accuracy_interval
from abscon.store.fitted import FittedModel

Failure = Literal["outvoted", "tied", "never found"]
Winners = tuple[str | None, ...]

FAILURES: dict[Failure, str] = {
    "outvoted": "a right answer was among the samples, and lost",
    "tied": "the right answer shared first place",
    "never found": "no sample had the right answer",
}

_QUESTIONS_REMEMBERED = 1_000_000
"""The latest evaluations are held, up to this many questions in all, or 100 of them."""


@dataclass(frozen=True, eq=False)
class Outcome:
    """One vote on every question."""

    winners: list[Winners]
    """Several in a tie; none if nobody voted."""
    support: Floats
    """The winner's share of the weight."""
    scores: Floats
    """1, 0, or 1/m in a tie of m that holds the gold answer; NaN if it is not scored."""
    found: Bools
    """Whether a sample that was drawn had the right answer."""
    winning: Bools
    """(samples,) Whether each was given weight for a winning answer."""

    def failure(self, place: int) -> Failure | None:
        return failure_of(self.scores[place], self.found[place])


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Arrays have one entry for each of `data.questions`. With k, they are means over subsets."""

    spec: Spec
    options: Options
    stamp: int
    fitted: FittedModel | None
    """The stored model that `learned` used; None if it was cross-fitted on the run itself."""
    included: Bools
    """Whether the question had enough samples on offer."""
    scores: Floats
    """NaN if it has no gold answer, or is not included."""
    ceilings: Floats
    """Whether the samples drawn held a right answer, from the method's own source."""
    samples: Floats
    """How many were drawn."""
    tokens: Floats
    """How many those held; NaN if unknown."""
    outcome: Outcome
    """With k, that of the first subset."""

    @property
    def method(self) -> str:
        return str(self.spec)

    @property
    def scored(self) -> Bools:
        return ~np.isnan(self.scores)

    @property
    def accuracy(self) -> Interval | None:
        """The mean score with its 95% interval; None if no question is scored."""
        return accuracy_interval(self.scores[self.scored]) if self.scored.any() else None


class _Piece(NamedTuple):
    """One chunk's share of an evaluation."""

    means: Floats
    """(4, questions) Scores, ceilings, samples and tokens."""
    outcome: Outcome


def evaluate(
    data: RunData,
    method: str | Spec = "majority",
    options: Options = DEFAULTS,
    progress: Progress = no_progress,
) -> Evaluation:
    """Vote on every question. Raises `Unavailable` if the method lacks an input."""
    return evaluate_each(data, method, [options], progress)[0]


def evaluate_each(
    data: RunData, method: str | Spec, choices: Sequence[Options], progress: Progress = no_progress
) -> list[Evaluation]:
    """One evaluation for each choice of options, from one reading of the method's inputs."""
    require_questions(data)
    voters = {}
    for options in choices:
        check_options(data, options)
        voter = Voter.prepare(data, settle_spec(method, options), options, progress)
        voters[str(voter.spec), voter.stamp, options] = voter
    remembered = data.memory.get("evaluations", {})
    pieces: dict[object, list[_Piece]] = {key: [] for key in voters if key not in remembered}
    for start, chunk in data.chunks:
        for key, voter in voters.items():
            if key in pieces:
                pieces[key].append(_evaluate_chunk(voter, start, chunk))
    found = {key: remembered.get(key) or _join(voter, pieces[key]) for key, voter in voters.items()}
    most = min(100, 1 + _QUESTIONS_REMEMBERED // len(data.questions))
    latest = [*data.memory.get("evaluations", {}).items(), *found.items()]
    data.memory["evaluations"] = dict(latest[-most:])
    return list(found.values())


def failure_of(score: float, found: bool) -> Failure | None:
    """Why a vote did not score in full; None if it did, or was not scored."""
    if not score < 1 - NOISE:
        return None
    return "tied" if score > 0 else "outvoted" if found else "never found"


def _evaluate_chunk(voter: Voter, start: int, chunk: RunData) -> _Piece:
    voter.progress(str(voter.spec), start, len(voter.data.questions))
    draws = draw_rows(chunk, voter.options)
    scored = np.where(included(chunk, voter.options) & chunk.graded, 1.0, np.nan)
    sums = np.zeros((4, len(chunk.questions)))
    for draw, votes in enumerate(voter.vote(start, chunk, draws)):
        correct = chunk.grade(votes.answers)
        drawn = votes.rows[votes.drawn]
        scores, found = votes.expect(correct) * scored, chunk.total(correct, drawn) > 0
        sums += scores, found * scored, votes.spent, chunk.total(chunk.samples.tokens, drawn)
        if draw == 0:
            outcome = _outcome(chunk, votes, scores, found)
    return _Piece(sums / len(draws), outcome)


def _join(voter: Voter, pieces: list[_Piece]) -> Evaluation:
    scores, ceilings, samples, tokens = np.hstack([piece.means for piece in pieces])
    outcomes = [piece.outcome for piece in pieces]
    outcome = Outcome(
        [winners for one in outcomes for winners in one.winners],
        np.concatenate([one.support for one in outcomes]),
        np.concatenate([one.scores for one in outcomes]),
        np.concatenate([one.found for one in outcomes]),
        np.concatenate([one.winning for one in outcomes]),
    )
    took_part = included(voter.data, voter.options)
    return Evaluation(
        voter.spec,
        voter.options,
        voter.stamp,
        voter.fitted,
        took_part,
        scores,
        ceilings,
        samples,
        tokens,
        outcome,
    )


def _outcome(chunk: RunData, votes: Votes, scores: Floats, found: Bools) -> Outcome:
    rows = votes.rows[votes.winning & (votes.weights > 0)]
    winning = np.zeros(len(chunk.owners), bool)
    winning[rows] = True
    support = np.minimum(votes.confidence, 1.0)  # A sum of shares can round to just above.
    return Outcome(_winners(chunk, votes, rows), support, scores, found, winning)


def _winners(chunk: RunData, votes: Votes, winning_rows: Ints) -> list[Winners]:
    """`Votes.winners` for all questions at once."""
    answers = votes.answers
    firsts = winning_rows[np.unique(answers.slots[winning_rows], return_index=True)[1]]
    winners: list[Winners] = [()] * len(chunk.questions)
    places, labels = chunk.owners[firsts].tolist(), answers.labels[firsts].tolist()
    for place, label in zip(places, labels, strict=True):
        winners[place] += (answers.values[place][label] if label >= 0 else None,)
    return winners
