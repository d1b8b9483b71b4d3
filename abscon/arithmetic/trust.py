"""The fixed weights of the `checked` method."""

import numpy as np
from numpy.typing import NDArray

from abscon.arithmetic.signals import SIGNALS

DISCOUNTS = {"ungrounded": 0.25, "not_last_result": 0.25, "repeats_given": 0.25, "negative": 0.25}


def trust(signals: NDArray[np.floating]) -> NDArray[np.float64]:
    """A weight in (0, 1] for each row of a (samples, len(SIGNALS)) array."""
    raised = signals[:, [SIGNALS.index(name) for name in DISCOUNTS]] > 0
    weights: NDArray[np.float64] = np.where(raised, list(DISCOUNTS.values()), 1.0).prod(axis=1)
    return weights
