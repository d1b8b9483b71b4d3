"""The keys and values of rows' own tokens: one slot a token, shared by rows that forked."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray


class LayerShape(NamedTuple):
    heads: int
    """Key-value heads, which may be fewer than query heads."""
    size: int


class Cache:
    def __init__(
        self, layers: Sequence[LayerShape], capacity: int, dtype: torch.dtype, device: torch.device
    ) -> None:
        self.capacity = capacity
        self.device = device
        self.layers = [
            torch.empty(2, capacity, *shape, dtype=dtype, device=device) for shape in layers
        ]
        """For each layer: [keys or values, slot, head, size]."""
        self._used = np.zeros(capacity, bool)

    @property
    def free(self) -> int:
        return self.capacity - int(np.count_nonzero(self._used))

    def find_free(self, count: int) -> NDArray[np.int32]:
        """The lowest slots, so that a small job touches little memory."""
        return np.flatnonzero(~self._used)[:count].astype(np.int32)

    def keep_only(self, rows: Sequence[NDArray[np.int32]]) -> None:
        """Free every slot that none of these rows holds."""
        self._used[:] = False
        if rows:
            self._used[np.concatenate(rows)] = True
