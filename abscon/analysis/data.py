"""A run's finished questions and their samples, as they stood at one moment."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from abscon.errors import AbsconError
from abscon.methods import Answers
from abscon.methods.arrays import Bools, Floats, Ints, offsets_of
from abscon.progress import Progress, no_progress
from abscon.store import Store
from abscon.store.arrays import SampleColumns, load_columns
from abscon.store.questions import StoredQuestion, grade, list_questions
from abscon.store.runs import Run, get_run

CHUNK_SAMPLES = 41_000
"""Texts, token log-probabilities and embeddings are held for about this many samples at a time."""


@dataclass(frozen=True, eq=False)
class RunData:
    """What every analysis starts from. It remembers results, so hold on to it.

    A question is named by its *place* in `questions`, and a sample by its *row* in the arrays of
    `samples`. Threads may share it.
    """

    store: Store
    run: Run
    questions: list[StoredQuestion]
    """The finished ones, in the data set's order."""
    samples: SampleColumns
    answers: Answers
    """The answers as written, labelled so that equal answers to a question share a label."""
    unfinished: int = 0
    """How many questions were left out because samples are still due."""
    complete: bool = True
    """False if an offset or a limit left questions out."""
    memory: dict[Any, Any] = field(default_factory=dict, repr=False)

    @property
    def offsets(self) -> Ints:
        """(questions + 1,) The question at place q owns rows offsets[q] to offsets[q + 1]."""
        return self.answers.offsets

    @cached_property
    def counts(self) -> Ints:
        """(questions,) How many samples each has."""
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> Ints:
        """(samples,) The place of each sample's question."""
        return np.repeat(np.arange(len(self.questions), dtype=np.int32), self.counts)

    @cached_property
    def graded(self) -> Bools:
        """(questions,) Whether each has a gold answer."""
        return np.array([stored.question.gold is not None for stored in self.questions], bool)

    @property
    def has_gold(self) -> bool:
        return bool(self.graded.any())

    @property
    def stopped_early(self) -> bool:
        """Whether sampling stopped once a vote was settled, which biases the pool."""
        return self.run.settings.stopping is not None

    @cached_property
    def temperatures(self) -> list[float]:
        """The distinct known ones, ascending."""
        known = self.samples.temperatures[~np.isnan(self.samples.temperatures)]
        return list(np.unique(known).tolist())

    @cached_property
    def chunks(self) -> list[tuple[int, "RunData"]]:
        """Parts small enough to hold with their long inputs, each after its first place."""
        cuts = np.searchsorted(self.offsets, np.arange(0, self.offsets[-1], CHUNK_SAMPLES))
        bounds = np.unique([*cuts, len(self.questions)]).tolist()
        return [(start, self.part(start, stop)) for start, stop in pairwise(bounds)]

    def part(self, start: int, stop: int) -> "RunData":
        """The questions at these places, without a copy of their samples."""
        return replace(
            self,
            questions=self.questions[start:stop],
            samples=self.samples.at(slice(self.offsets[start], self.offsets[stop])),
            answers=answers_between(self.answers, start, stop),
            complete=False,
            memory={},
        )

    def select(self, rows: Ints) -> "RunData":
        """These ascending samples alone, with the questions that own them."""
        places, counts = np.unique(self.owners[rows], return_counts=True)
        values = [self.answers.values[place] for place in places]
        return replace(
            self,
            questions=[self.questions[place] for place in places],
            samples=self.samples.at(rows),
            answers=Answers(self.answers.labels[rows], values, offsets_of(counts)),
            complete=False,
            memory={},
        )

    def rows_of(self, place: int) -> slice:
        return slice(*self.offsets[place : place + 2].tolist())

    def place_of(self, question_id: str) -> int:
        for place, stored in enumerate(self.questions):
            if stored.question.id == question_id:
                return place
        raise AbsconError(
            f"Run {self.run.name!r} has no finished question with the id {question_id!r}; "
            "`abscon report RUN --answers` lists the ids."
        )

    def total(self, values: ArrayLike, rows: Ints | slice = slice(None)) -> Floats:
        """(questions,) The sum of a value given for each sample, over these rows."""
        return np.bincount(self.owners[rows], np.asarray(values)[rows], len(self.questions)) * 1.0

    def grade(self, answers: Answers) -> Bools:
        """(samples,) Whether each of these answers is its question's gold answer."""
        if answers is self.answers:
            return self.samples.correct
        latest, correct = self.memory.get("graded", (None, None))
        if latest is not answers:
            right = [
                bool(grade(value, stored.question.gold, self.run.kind))
                for stored, values in zip(self.questions, answers.values, strict=True)
                for value in (None, *values)
            ]
            correct = np.array(right, bool)[answers.slots]
            self.memory["graded"] = answers, correct
        return np.asarray(correct)

    def is_current(self) -> bool:
        """Whether the store still holds just these samples, answers and labels."""
        now = get_run(self.store, self.run.name)
        return (now.id, now.changes) == (self.run.id, self.run.changes)


def load_run(
    store: Store,
    name: str,
    *,
    offset: int = 0,
    limit: int | None = None,
    question_id: str | None = None,
    progress: Progress = no_progress,
) -> RunData:
    """Read the short fields of a run's samples, or of just one question's.

    Offset and limit count the run's questions.
    """
    with store.read():
        run = get_run(store, name)
        every = list_questions(store, run)
        chosen = every[offset:][:limit]
        if every and not chosen:
            raise AbsconError(f"Run {name!r} has only {len(every):,} questions; lower --offset.")
        if question_id is not None:
            chosen = [stored for stored in chosen if stored.question.id == question_id]
        finished = [stored for stored in chosen if stored.finished and stored.sample_count]
        samples = load_columns(store, [stored.key for stored in finished], progress)
    offsets = offsets_of(stored.sample_count for stored in finished)
    answers = Answers.group(_written_answers(samples, offsets, progress), run.kind)
    unfinished = len(chosen) - len(finished)
    return RunData(store, run, finished, samples, answers, unfinished, len(chosen) == len(every))


def _written_answers(
    samples: SampleColumns, offsets: Ints, progress: Progress
) -> Iterator[list[str | None]]:
    for place, (start, stop) in enumerate(pairwise(offsets.tolist())):
        if place % 100 == 99:  # Telling formulas apart is slow.
            progress("Grouping answers", place, len(offsets) - 1)
        yield samples.answers[start:stop].tolist()


def answers_between(answers: Answers, start: int, stop: int) -> Answers:
    offsets = answers.offsets[start : stop + 1]
    labels = answers.labels[offsets[0] : offsets[-1]]
    return Answers(labels, answers.values[start:stop], offsets - offsets[0])


def spell(answers: Answers, place: int) -> list[str | None]:
    """The answer of each of one question's samples."""
    values = [*answers.values[place], None]
    labels = answers.labels[answers.offsets[place] : answers.offsets[place + 1]]
    return [values[label] for label in labels.tolist()]


def require_questions(data: RunData) -> None:
    if not data.questions:
        raise AbsconError(
            f"Run {data.run.name!r} has no finished question yet; wait for its samples, or "
            "continue it with `abscon resume`."
        )


def require_gold(data: RunData, purpose: str) -> None:
    require_questions(data)
    if not data.has_gold:
        raise AbsconError(
            f"Run {data.run.name!r} has no gold answers, which {purpose} needs; add them to its "
            "questions, or see its voted answers with `abscon report`."
        )
