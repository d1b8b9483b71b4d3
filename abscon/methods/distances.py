"""The distances within each question, worked out once for votes on many subsets of its samples."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from abscon.methods.arrays import Floats, Ints
from abscon.methods.geometry import exact_squared_distances, in_fixed_order

MOST_SAMPLES = 256
"""In a question. The table grows with their square."""

_QUESTIONS_AT_ONCE = 16


class _Table(NamedTuple):
    squares: Floats
    """Each question's (n, n) matrix, flat, one after another."""
    starts: Ints
    """(samples,) Where each sample's row of its matrix begins."""
    columns: Ints
    """(samples,) Its column there, which is its place in `in_fixed_order`."""


class Distances:
    def __init__(self, vectors: Floats, rows: Ints, offsets: Ints) -> None:
        """`vectors` and `rows` are those of `Embeddings`."""
        self._vectors, self._rows, self._offsets = vectors, rows, offsets

    def between(self, samples: Ints) -> Floats:
        """(..., n, n) `exact_squared_distances` of (..., n) samples, each n of one question."""
        squares, starts, columns = self._table
        return squares.take(starts[samples][..., None] + columns[samples][..., None, :])

    def fixed_order(self, samples: Ints) -> Ints:
        """The indexes that sort these samples as `in_fixed_order` sorts their vectors."""
        return np.argsort(self._table.columns[samples], axis=-1)

    @cached_property
    def _table(self) -> _Table:
        counts = np.diff(self._offsets)
        corners = np.cumsum(counts**2) - counts**2
        squares, columns = np.zeros((counts**2).sum()), np.zeros(len(self._rows), np.int64)
        for n in np.unique(counts[counts > 0]):
            alike = np.flatnonzero(counts == n)
            for at in range(0, len(alike), _QUESTIONS_AT_ONCE):
                questions = alike[at : at + _QUESTIONS_AT_ONCE, None]
                samples = self._offsets[questions] + np.arange(n)
                points, columns[samples] = in_fixed_order(self._vectors[self._rows[samples]])
                cells = corners[questions] + np.arange(n * n)
                squares[cells] = exact_squared_distances(points).reshape(cells.shape)
        starts = np.repeat(corners, counts) + columns * np.repeat(counts, counts)
        return _Table(squares, starts, columns)
