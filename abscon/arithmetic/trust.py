"""The fixed weights of the `checked` method."""

import numpy as np
from numpy.typing import NDArray

from abscon.arithmetic.signals import SIGNALS

# Round figures, not fitted ones: a sample's weight is multiplied by each whose signal it raises.
DISCOUNTS = {
    "slips": 0.5,
    "invented": 0.5,
    "misses_difference": 0.5,
    "unsupported": 0.25,
    "not_last_result": 0.25,
    "ungrounded": 0.25,
    "givens_reused": 0.25,
    "repeats_given": 0.25,
    "fractional_steps": 0.25,
    "zero": 0.25,
    "off_topic": 0.2,
    "negative": 0.1,
}
_COLUMNS = [SIGNALS.index(name) for name in DISCOUNTS]


def trust(signals: NDArray[np.floating]) -> NDArray[np.float64]:
    """A weight in (0, 1] for each row of a (samples, len(SIGNALS)) array."""
    factors = np.where(signals[:, _COLUMNS] > 0, list(DISCOUNTS.values()), 1.0)
    weights: NDArray[np.float64] = factors.prod(axis=1)
    return weights
