"""What a method's function is handed: one question's samples, or a block of questions."""

from collections.abc import Iterator, Set
from functools import cached_property
from typing import Any, Literal

import numpy as np

from abscon.errors import AbsconError
from abscon.methods.arrays import Floats, Ints
from abscon.methods.distances import Distances
from abscon.methods.geometry import centre, in_fixed_order, in_single_precision, squared_distances
from abscon.methods.logprobs import FLOOR
from abscon.methods.pool import Answers, EmbeddingKey, Need, Pool


class Samples:
    """One question's n samples. Any input but `answers` and `labels` must be named in `needs`.

    A method registered with `batched=True` gets many questions that have the same n: every
    array then has a leading axis for the question, and the inputs that are lists are not offered.
    """

    def __init__(
        self, pool: Pool, answers: Answers, rows: Ints, needs: Set[Need], key: EmbeddingKey
    ) -> None:
        self._pool, self._answers, self._needs, self._key = pool, answers, needs, key
        self._rows = rows
        self._distances: Distances | None = pool.distances.get(key)

    def __len__(self) -> int:
        return int(self._rows.shape[-1])

    def __getstate__(self) -> dict[str, Any]:
        """Send another process this question's declared inputs rather than the whole pool."""
        inputs = {name: getattr(self, name) for name in ("labels", "answers", *self._needs)}
        return {"_rows": self._rows, "_needs": self._needs, "_distances": None, **inputs}

    @cached_property
    def labels(self) -> Ints:
        """(n,) Equal for equal answers; -1 for no answer."""
        return self._answers.labels[self._rows]

    @cached_property
    def answers(self) -> list[str | None]:
        """The canonical answers, from the spec's source."""
        return self._spell(self._answers)

    @cached_property
    def recomputed(self) -> list[str | None]:
        """The answers once arithmetic slips are corrected."""
        return self._spell(self._input("recomputed"))

    @cached_property
    def question(self) -> str:
        """The text of the question."""
        return str(self._input("question")[self._owner])

    @cached_property
    def texts(self) -> list[str]:
        """The rationales."""
        texts = self._input("texts")
        return [texts[row] for row in self._rows]

    @cached_property
    def token_logprobs(self) -> list[Floats]:
        """For each sample, the log-probability of each token."""
        logprobs = self._input("token_logprobs")
        return [logprobs[row].copy() for row in self._rows]

    @cached_property
    def temperatures(self) -> Floats:
        """(n,)"""
        return self._gather("temperatures")

    @cached_property
    def mean_logprobs(self) -> Floats:
        """(n,) The mean log-probability of each sample's tokens."""
        return np.maximum(self._gather("mean_logprobs"), FLOOR)

    @cached_property
    def signals(self) -> Floats:
        """(n, len(abscon.arithmetic.SIGNALS)) What the arithmetic checks found."""
        return self._gather("signals")

    @cached_property
    def learned(self) -> Floats:
        """(n,) A fitted model's weights."""
        return self._gather("learned")

    @cached_property
    def embeddings(self) -> Floats:
        """(n, width) A copy, which the method may overwrite."""
        vectors, rows = self._input("embeddings")[self._key]
        return np.asarray(vectors.take(rows[self._rows], axis=0))

    def window_means(self, which: Literal["tail", "lowest"], window: int) -> Floats:
        """(n,) The mean log-probability of the last, or least likely, `window` tokens in a row."""
        return np.asarray(self._input("token_logprobs").window_means(which, window)[self._rows])

    def centroid_distances(self) -> Floats:
        """(n,) From each embedding to their mean."""
        if self._distances is None:
            away = centre(self.embeddings)
            return np.asarray(np.sqrt(np.vecdot(away, away)))
        # The mean squared distance to the others, less half that of all to each other.
        to_others = self._distances.between(self._rows) @ np.full(len(self), 1 / len(self))
        squares = to_others - to_others.mean(axis=-1, keepdims=True) / 2
        return np.asarray(np.sqrt(np.maximum(squares, 0)))

    def ordered_distances(self, pca: int = 0) -> tuple[Floats, Ints]:
        """`squared_distances` of the embeddings `in_fixed_order`, and the place of each sample."""
        if self._distances is None or pca:
            points, places = in_fixed_order(self.embeddings)
            return squared_distances(points, pca), places
        order = self._distances.fixed_order(self._rows)
        squares = self._distances.between(np.take_along_axis(self._rows, order, axis=-1))
        return in_single_precision(squares), np.argsort(order, axis=-1)

    @property
    def _owner(self) -> int:
        return int(self._pool.owners[self._rows[0]])

    def _spell(self, answers: Answers) -> list[str | None]:
        values = answers.values[self._owner]
        return [values[label] if label >= 0 else None for label in answers.labels[self._rows]]

    def _gather(self, need: Need) -> Floats:
        return np.asarray(self._input(need)[self._rows], np.float64)

    def _input(self, need: Need) -> Any:
        if need not in self._needs:
            raise AbsconError(f'It reads samples.{need}: register it with needs=["{need}"].')
        return getattr(self._pool, need)


def blocks(pool: Pool, rows: Ints, size: int) -> Iterator[Ints]:
    """Cut ascending samples into (questions, n) blocks of about `size` positions in `rows`.

    Questions with equally many samples go together, so that ragged data needs no padding.
    """
    counts = pool.counts(rows)
    starts = np.cumsum(counts) - counts
    for n in np.unique(counts[counts > 0]):
        firsts = starts[counts == n]
        step = max(1, size // int(n))
        for at in range(0, len(firsts), step):
            yield firsts[at : at + step, None] + np.arange(n)
