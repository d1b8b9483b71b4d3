"""The isolation forest of Liu et al. 2008, compiled, for many small sets of points.

A tree on one question's samples takes microseconds, so a library call would be all overhead.
Random numbers are spent as scikit-learn spends them: equal seeds give its scores.
"""

from functools import lru_cache
from typing import Any

import numpy as np

from abscon.methods.arrays import Bools, Floats, Ints
from abscon.methods.compiling import compiled

_MOST_IN_A_TREE = 256
_LARGEST_DRAW = 2**31 - 1
_LEAST_RANGE = np.float32(1e-7)
"""A feature whose values lie closer together than this cannot be split."""


def anomaly_scores(points: Floats, trees: int, seed: int) -> Floats:
    """(questions, n) From 0 to 1, for (questions, n, width) points; outliers lie above 1/2."""
    n = points.shape[1]
    if n == 1:
        return np.full(points.shape[:2], 0.5)
    size = min(n, _MOST_IN_A_TREE)
    usual = _usual_depths(size)
    settings = (*_plan(trees, seed, n), (size - 1).bit_length(), usual)
    by_feature = np.ascontiguousarray(points.mT, np.float32)
    depths = np.array([_mean_depths(values, *settings) for values in by_feature])
    return np.asarray(2 ** (-depths / usual[size]))


def _usual_depths(most: int) -> Floats:
    """For each count up to `most`, the mean depth of a tree that isolates so many points."""
    others = np.arange(2, most)
    return np.array([0, 0, 1, *2 * (np.log(others) + np.euler_gamma - others / (others + 1))])


@lru_cache(maxsize=256)
def _plan(trees: int, seed: int, n: int) -> tuple[Ints, Bools]:
    """Each tree's random state, and the (trees, n) points that it is grown on."""
    generator = np.random.RandomState(seed)
    states, chosen = np.zeros(trees, np.int64), np.zeros((trees, n), bool)
    for tree, own_seed in enumerate(generator.randint(_LARGEST_DRAW, size=trees)):
        generator.seed(own_seed)
        chosen[tree, generator.permutation(n)[:_MOST_IN_A_TREE]] = True
        generator.seed(own_seed)
        generator.seed(generator.randint(_LARGEST_DRAW))
        states[tree] = generator.randint(_LARGEST_DRAW) or 1
    return states, chosen


@compiled
def _mean_depths(values: Any, states: Any, chosen: Any, deepest: int, usual: Any) -> Any:
    """`values` is (width, n). A node is a slice of `order`, and trees grow left side first."""
    width, n = values.shape
    depths = np.zeros(n)
    order, features = np.arange(n), np.arange(width)
    for tree in range(len(states)):
        state, grown_on = states[tree], chosen[tree]
        for feature in range(width):
            features[feature] = feature
        nodes = [(0, n, 0, 0)]
        while nodes:
            start, stop, depth, constant = nodes.pop()
            size = 0
            for at in range(start, stop):
                size += grown_on[order[at]]
            feature, threshold = -1, 0.0
            if size > 1 and depth < deepest:
                feature, threshold, constant, state = _choose_split(
                    values, order[start:stop], grown_on, features, constant, state
                )
            if feature < 0:
                for at in range(start, stop):
                    depths[order[at]] += depth + usual[size]
                continue
            middle = start
            for at in range(start, stop):
                point = order[at]
                order[at], order[middle] = order[middle], point
                middle += values[feature, point] <= threshold
            nodes.append((middle, stop, depth + 1, constant))
            nodes.append((start, middle, depth + 1, constant))
    return depths / len(states)


@compiled
def _choose_split(
    values: Any, points: Any, grown_on: Any, features: Any, inherited: int, state: int
) -> tuple[int, float, int, int]:
    """Draw features, without replacement, until one varies among these points; -1 if none does.

    Those known to be constant stand first in `features`. Also returns their count, and the state.
    """
    constant, passed = inherited, 0
    while constant < len(features):
        state = _advance(state)
        found = constant - inherited
        at = passed + np.uint32(state & _LARGEST_DRAW) % np.uint32(len(features) - found - passed)
        if at < inherited:
            passed += 1
            continue
        feature = features[at + found]
        low, high = np.float32(np.inf), np.float32(-np.inf)
        for point in points:
            if grown_on[point]:
                low, high = min(low, values[feature, point]), max(high, values[feature, point])
        varies = high > low + _LEAST_RANGE
        aside = len(features) - 1 if varies else constant
        features[at + found], features[aside] = features[aside], feature
        if varies:
            state = _advance(state)
            span = np.float64(high) - np.float64(low)
            threshold = span * (state & _LARGEST_DRAW) / _LARGEST_DRAW + np.float64(low)
            return feature, float(threshold if threshold < high else low), constant, state
        constant += 1
    return -1, 0.0, constant, state


@compiled
def _advance(state: int) -> int:
    """Marsaglia's 32-bit xorshift."""
    state ^= (state << 13) & 0xFFFFFFFF
    state ^= state >> 17
    return state ^ ((state << 5) & 0xFFFFFFFF)
