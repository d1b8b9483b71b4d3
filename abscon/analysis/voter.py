"""Run one method over the parts of a run, with its inputs loaded and its slow results kept."""

import os
import re
import shlex
from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace

import numpy as np

from abscon.analysis.checks import ARITHMETIC_KINDS, Checks, checks_of
from abscon.analysis.data import RunData
from abscon.analysis.keeping import code_stamp, kept_or_computed, question_stamps, stamp_of
from abscon.analysis.learned import model_for, stored_model_for
from abscon.analysis.learned_model import LearnedModel
from abscon.analysis.options import Options, features_of
from abscon.analysis.pools import LongInputs, short_pool
from abscon.methods import Pool, Spec, Unavailable, Votes, fingerprint, vote
from abscon.methods.arrays import Floats, Ints
from abscon.progress import Progress
from abscon.store.fitted import FittedModel
from abscon.store.kept import Kept

_SLOW_QUESTIONS_AT_ONCE = 32 * (os.cpu_count() or 1)
"""Enough to occupy every core, and few enough that cancelling loses little."""


@dataclass(frozen=True)
class Voter:
    data: RunData
    spec: Spec
    options: Options
    model: LearnedModel | None
    fitted: FittedModel | None
    stamp: int
    """A hash of all that decides the votes, but for the samples."""
    progress: Progress

    @classmethod
    def prepare(cls, data: RunData, spec: Spec, options: Options, progress: Progress) -> "Voter":
        if needs_checks(spec) and data.run.kind not in ARITHMETIC_KINDS:
            reason = f"arithmetic cannot change a {data.run.kind} answer"
            raise Unavailable(str(spec), reason, "use it on numbers, choices or maths")
        fitted = stored_model_for(data, options.fitted) if spec.supervised else None
        model = model_for(data, fitted, progress) if spec.supervised else None
        features = sorted(features_of(data, *key) for key in spec.embeddings)
        stamp = stamp_of(
            code_stamp(), fingerprint(spec), features, fitted or (model and model.to_json())
        )
        return cls(data, spec, options, model, fitted, stamp, progress)

    def vote(self, start: int, part: RunData, draws: list[Ints]) -> Iterator[Votes]:
        """The votes of each draw of rows, in the part of the run that begins at place `start`."""
        checks = self._checks(start, part)
        pool = short_pool(part, checks)
        inputs = LongInputs.of(self.data) if len(part.questions) > 1 else LongInputs()
        subsets = len(draws) > 1
        inputs.add_to(pool, part, [self.spec.source, *self.spec.having("stopping rule")], subsets)

        def weigh(rows: Ints, draw: int, first: int, questions: int) -> Votes:
            progress = self._progress_within(start + first, questions, draw, len(draws))
            progress("Reading inputs", 0, 1)
            inputs.add_to(pool, part, self.spec.steps, subsets)
            return self._vote_afresh(pool, part, checks, rows, progress)

        if not self._worth_keeping(part):
            return (weigh(rows, draw, 0, len(part.questions)) for draw, rows in enumerate(draws))

        def compute(places: list[int]) -> Generator[Kept, None, None]:
            step = _SLOW_QUESTIONS_AT_ONCE if self.spec.slow else len(places)
            for at in range(0, len(places), step):
                batch = places[at : at + step]
                in_batch = np.isin(part.owners, batch)
                weights = [
                    weigh(rows[in_batch[rows]], draw, batch[0], len(batch))
                    for draw, rows in enumerate(draws)
                ]
                yield from _by_question(part, batch, weights)

        name = f"weights {self.spec} k={self.options.k} t={self.options.temperatures}"
        stamps = question_stamps(part, self.stamp, draws=draws)
        kept = kept_or_computed(part, name, stamps, compute)
        weights = np.hstack([np.frombuffer(one.numbers).reshape(len(draws), -1) for one in kept])
        return (
            vote(pool, self.spec, rows, weights=own)
            for rows, own in zip(draws, weights, strict=True)
        )

    def _progress_within(self, first: int, questions: int, draw: int, draws: int) -> Progress:
        """Report the steps of one draw on one batch as questions of the whole run."""

        def tell(what: str, done: int, total: int) -> None:
            share = (draw + done / max(total, 1)) / draws
            self.progress(str(self.spec), first + int(share * questions), len(self.data.questions))

        return tell

    def _worth_keeping(self, part: RunData) -> bool:
        """Besides slow methods, those whose embeddings are too many to hold between calls."""
        rereads = bool(self.spec.embeddings) and len(self.data.chunks) > 1
        if len(part.questions) == 1:
            # At k a ballot has only the first draw, and would displace the results of all draws.
            return self.spec.slow and self.options.k is None
        return self.spec.slow or (rereads and self.options.takes_all)

    def _checks(self, start: int, part: RunData) -> Checks | None:
        if not needs_checks(self.spec):
            return None
        if "checks" not in part.memory:
            whole = checks_of(self.data, self.progress)
            part.memory["checks"] = whole.part(start, start + len(part.questions))
        return checks_of(part)

    def _vote_afresh(
        self, pool: Pool, part: RunData, checks: Checks | None, rows: Ints, progress: Progress
    ) -> Votes:
        try:
            if self.model and checks:
                seen = self._drawn(pool, rows)
                learned = np.zeros(pool.sample_count)
                learned[seen] = self.model.weigh(part, checks, seen)
                pool = replace(pool, learned=learned)
            return vote(pool, self.spec, rows, progress=progress)
        except Unavailable as missing:
            if len(rows) < len(self.data.owners):  # A count of these rows would mislead.
                reason = re.sub(r"^[\d,]+ of [\d,]+", "some", missing.reason)
                missing = Unavailable(missing.method, reason, missing.cure)
            raise name_the_run(missing, self.data) from None

    def _drawn(self, pool: Pool, rows: Ints) -> Ints:
        """A sample after the stop must not count towards the agreement of those before it."""
        if not self.spec.stops_early:
            return rows
        stopping = Spec(tuple(self.spec.having("stopping rule")), self.spec.source)
        return rows[vote(pool, stopping, rows).drawn]


def needs_checks(spec: Spec) -> bool:
    return bool(spec.needs & {"recomputed", "signals", "learned"})


def name_the_run(missing: Unavailable, data: RunData) -> Unavailable:
    """Make the cure a command that can be pasted."""
    cure = missing.cure.replace(" RUN", f" {shlex.quote(data.run.name)}", 1)
    return Unavailable(missing.method, missing.reason, cure)


def _by_question(part: RunData, places: list[int], draws: list[Votes]) -> Iterator[Kept]:
    """A question has equally many rows in every draw, so its weights are a (draws, k) array."""
    weights: Floats = np.array([votes.weights for votes in draws], "<f8")
    owners = part.owners[draws[0].rows]
    starts, stops = np.searchsorted(owners, places), np.searchsorted(owners, places, "right")
    for start, stop in zip(starts, stops, strict=True):
        yield Kept(weights[:, start:stop].tobytes())
