"""Write float32 values in few digits: as float64 they would take twice as many."""

from collections.abc import Sequence

import numpy as np

# Nine significant digits tell any two float32 apart, and rounding to six finds all shorter forms.
_DIGITS = np.arange(6, 10)[:, None]
# A float64 holds these exactly, so dividing by one gives what reading the decimal gives.
_POWERS = np.array([float(10**exponent) for exponent in range(23)])
_SMALLEST, _LARGEST = 1e-13, 1e5


def shortest_decimals(values: Sequence[float]) -> list[float]:
    """For each float32, the number with the fewest digits that reads back as it.

    The few that are beyond the exact powers of ten keep all their digits.
    """
    numbers = np.array(values, np.float64)
    sizes = np.abs(numbers)
    in_range = (sizes >= _SMALLEST) & (sizes < _LARGEST)
    exact = numbers[in_range]
    scales = _POWERS[_DIGITS - 1 - np.floor(np.log10(sizes[in_range])).astype(int)]
    rounded = np.rint(exact * scales) / scales  # (digits, values)
    fewest = (rounded.astype(np.float32) == exact).argmax(axis=0)
    numbers[in_range] = rounded[fewest, np.arange(len(exact))]
    return list(numbers.tolist())
