"""Names for array types, and the layout of ragged rows as one flat array with offsets."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]

NOISE = 1e-6
"""Quantities that differ by less than this share are equal: embeddings are only float32."""


def offsets_of(lengths: Iterable[int]) -> Ints:
    """Where each row starts in the flat array, and lastly where the array ends."""
    return np.concatenate([[0], np.cumsum(np.fromiter(lengths, np.int64))])
