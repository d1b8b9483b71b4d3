"""The ways to colour a map: each gives every point a group, and each group a sign."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from abscon.analysis import MapPoint
from abscon.tui.text import temperature
from abscon.tui.theme import MUTED, RIGHT, SIGNS, WRONG, series
from abscon.tui.widgets.plot import BACKDROP
from abscon.tui.widgets.rationale import cause_sign


class Group(NamedTuple):
    name: str
    sign: str
    style: str


def cluster_group(label: int) -> Group:
    """Numbered as in an export. A letter would pass for a multiple-choice answer."""
    return Group(f"c{label}", *series(label))


def _by_cluster(points: Sequence[MapPoint]) -> list[Group]:
    return [cluster_group(point.cluster) for point in points]


def _by_answer(points: Sequence[MapPoint]) -> list[Group]:
    answers = Counter(point.answer for point in points).most_common(len(SIGNS))
    groups = {one: Group(one or "none", *series(rank)) for rank, (one, _) in enumerate(answers)}
    return [groups.get(point.answer, Group("other", BACKDROP, MUTED)) for point in points]


def _by_correctness(points: Sequence[MapPoint]) -> list[Group]:
    groups = {
        True: Group("right", "✓", RIGHT),
        False: Group("wrong", "✗", WRONG),
        None: Group("no gold answer", BACKDROP, MUTED),
    }
    return [groups[point.correct] for point in points]


def _by_temperature(points: Sequence[MapPoint]) -> list[Group]:
    known = sorted({point.temperature for point in points if point.temperature is not None})
    groups: dict[float | None, Group] = {
        one: Group(temperature(one), *series(rank)) for rank, one in enumerate(known)
    }
    return [groups.get(point.temperature, Group("unknown", BACKDROP, MUTED)) for point in points]


def _by_cause(points: Sequence[MapPoint]) -> list[Group]:
    return [
        Group(point.cause, *cause_sign(point.cause)) if point.cause else other._replace(style=MUTED)
        for point, other in zip(points, _by_correctness(points), strict=True)
    ]


COLOURINGS: dict[str, Callable[[Sequence[MapPoint]], list[Group]]] = {
    "cluster": _by_cluster,
    "answer": _by_answer,
    "correctness": _by_correctness,
    "temperature": _by_temperature,
    "cause": _by_cause,
}
