"""The samples of many questions as flat arrays: all that a method may look at."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from typing import Literal, NamedTuple, Self

import numpy as np

from abscon.answers import Kind, group_answers
from abscon.methods.arrays import Floats, Ints, offsets_of
from abscon.methods.distances import Distances
from abscon.methods.logprobs import TokenLogprobs

Need = Literal[
    "question",
    "texts",
    "temperatures",
    "mean_logprobs",
    "token_logprobs",
    "embeddings",
    "recomputed",
    "signals",
    "learned",
]
"""An input that a method declares. Each is the name of a field of `Pool` and of `Samples`."""


@dataclass(frozen=True, eq=False)
class Answers:
    """Each sample's answer, as a label that is shared by equal answers to one question."""

    labels: Ints
    """(samples,) An index into the question's `values`, or -1 for no answer."""
    values: Sequence[Sequence[str]]
    """For each question, its distinct answers."""
    offsets: Ints
    """(questions + 1,) Question q owns samples offsets[q] to offsets[q + 1]."""

    @classmethod
    def group(cls, answers: Iterable[Sequence[str | None]], kind: Kind) -> Self:
        """Label canonical answers, given as one list for each question."""
        groups = [group_answers(one_question, kind) for one_question in answers]
        labels = [labels for labels, _ in groups]
        flat = np.fromiter(chain.from_iterable(labels), np.int32)
        return cls(flat, [values for _, values in groups], offsets_of(map(len, labels)))

    @cached_property
    def slot_offsets(self) -> Ints:
        """A tally has, for each question, a slot for no answer and then one for each value."""
        return offsets_of(len(values) + 1 for values in self.values)

    @cached_property
    def slots(self) -> Ints:
        """(samples,) The slot that each sample votes for."""
        return np.repeat(self.slot_offsets[:-1] + 1, np.diff(self.offsets)) + self.labels


class EmbeddingKey(NamedTuple):
    featurizer: str | None = None
    """None stands for the run's own featurizer."""
    masked: bool = False
    """Whether the final answer was removed from the text before it was embedded."""


class Embeddings(NamedTuple):
    vectors: Floats
    """(distinct texts, width) float32. Equal texts may share a row."""
    rows: Ints
    """(samples,) Each sample's row in `vectors`, or -1 if it has not been embedded."""


@dataclass(eq=False)
class Pool:
    """Samples stored question after question, each question's in the order they were drawn.

    Only `answers` is required. Set the other fields that `Spec.needs` names, at once or later.
    Per-sample arrays are flat, with NaN where one sample lacks the value.
    """

    answers: Answers
    """The answers as written."""
    kind: Kind = "number"
    question: Sequence[str] | None = None
    """(questions,) The text of each question."""
    texts: Sequence[str] | None = None
    temperatures: Floats | None = None
    mean_logprobs: Floats | None = None
    token_logprobs: TokenLogprobs | None = None
    embeddings: dict[EmbeddingKey, Embeddings] = field(default_factory=dict)
    """One entry for each key in `Spec.embeddings`."""
    recomputed: Answers | None = None
    """The answers once arithmetic slips are corrected. Its labels are its own."""
    signals: Floats | None = None
    """(samples, len(abscon.arithmetic.SIGNALS)) What the arithmetic checks found."""
    learned: Floats | None = None
    """A fitted model's weight for each sample, zero or more."""
    derived: dict[str, Answers] = field(default_factory=dict, repr=False)
    """Answers from users' sources, by fingerprint, so that each is worked out once."""
    distances: dict[EmbeddingKey, Distances] = field(default_factory=dict, repr=False)
    """Optional, beside `embeddings`: it makes votes on many subsets quicker."""

    @property
    def offsets(self) -> Ints:
        """(questions + 1,) Question q owns samples offsets[q] to offsets[q + 1]."""
        return self.answers.offsets

    @property
    def question_count(self) -> int:
        return len(self.offsets) - 1

    @property
    def sample_count(self) -> int:
        return len(self.answers.labels)

    @cached_property
    def owners(self) -> Ints:
        """(samples,) The question that each sample answers."""
        return np.repeat(np.arange(self.question_count), np.diff(self.offsets))

    def counts(self, rows: Ints) -> Ints:
        """(questions,) How many of these samples each question owns."""
        return np.bincount(self.owners[rows], minlength=self.question_count)
