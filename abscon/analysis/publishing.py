"""Put a run's checks, causes, votes and cluster labels where SQL can read them."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, repeat
from typing import Any

import numpy as np

from abscon.analysis.causes import CAUSES, causes_of
from abscon.analysis.checks import checks_of
from abscon.analysis.clusters import ClusterLabels, compare_featurizers
from abscon.analysis.data import RunData, spell
from abscon.analysis.evaluation import Evaluation
from abscon.analysis.keeping import code_stamp, stamp_of
from abscon.analysis.questions import answers_from
from abscon.analysis.report import Methods, report
from abscon.methods.arrays import Bools, Ints
from abscon.progress import Progress, no_progress
from abscon.store import findings

_Rows = Iterable[tuple[Any, ...]]


def fill_views(
    data: RunData, views: Collection[str], methods: Methods = None, progress: Progress = no_progress
) -> bool:
    """Compute what these views need, passing over what is unavailable, and `publish` it."""
    if not data.questions:
        return True
    evaluations, clusters = [], []
    if "checks" in views or "causes" in views:
        checks_of(data, progress)
    if "votes" in views:
        results = report(data, methods, progress=progress).results
        evaluations = [one.evaluation for one in results if one.evaluation]
    if "clusters" in views:
        clusters = [one.clusters for one in compare_featurizers(data, 2, progress) if one.clusters]
    return publish(data, evaluations, clusters, progress)


def publish(
    data: RunData,
    evaluations: Iterable[Evaluation] = (),
    clusters: Iterable[ClusterLabels] = (),
    progress: Progress = no_progress,
) -> bool:
    """Fill the views `votes` and `clusters` with these, and `checks` and `causes` if the checks
    are at hand. False if the store could not take them just now.

    Results on some of a run's questions or samples are passed over.
    """
    if not data.complete:
        return True
    return (
        all(_publish_votes(data, one, progress) for one in evaluations if one.options.takes_all)
        and all(_publish_clusters(data, one, progress) for one in clusters)
        and ("checks" not in data.memory or _publish_checks(data, progress))
    )


def _publish_checks(data: RunData, progress: Progress) -> bool:
    checks = checks_of(data)

    def rows() -> Iterator[tuple[Any, ...]]:
        causes = np.array([*CAUSES, None])[causes_of(data)]
        correct = data.grade(checks.recomputed)
        for start, chunk in data.chunks:
            progress("Filling the view checks", start, len(data.questions))
            stop = start + len(chunk.questions)
            own, span = checks.part(start, stop), slice(data.offsets[start], data.offsets[stop])
            spelled = (spell(own.recomputed, place) for place in range(stop - start))
            yield from zip(
                chunk.samples.keys.tolist(),
                own.steps.tolist(),
                own.slips.tolist(),
                chain.from_iterable(spelled),
                _null_unless(chunk.graded[chunk.owners], correct[span]),
                causes[span].tolist(),
                *(_null_unless(ends >= 0, ends) for ends in own.evidence.T),
                strict=True,
            )

    return _publish(data, findings.CHECKS, "", rows)


def _publish_votes(data: RunData, evaluation: Evaluation, progress: Progress) -> bool:
    fitted = evaluation.fitted and evaluation.fitted.id

    def rows() -> Iterator[tuple[Any, ...]]:
        progress("Filling the view votes", 0, 0)
        for one in answers_from(data, evaluation):
            vote = (one.answer, json.dumps(one.winners, ensure_ascii=False), one.support)
            yield one.key, evaluation.method, *vote, one.score, one.failure, fitted

    return _publish(data, findings.VOTES, evaluation.method, rows, evaluation.stamp)


def _publish_clusters(data: RunData, clusters: ClusterLabels, progress: Progress) -> bool:
    setting = (*clusters.features, clusters.k)
    columns = (clusters.labels, clusters.centroid_distances, clusters.cluster_distances)

    def rows() -> Iterator[tuple[Any, ...]]:
        for start, chunk in data.chunks:
            progress("Filling the view clusters", start, len(data.questions))
            span = slice(data.offsets[start], data.offsets[start + len(chunk.questions)])
            own = (column[span].tolist() for column in columns)
            yield from zip(chunk.samples.keys.tolist(), *map(repeat, setting), *own, strict=False)

    return _publish(data, findings.CLUSTERS, str(setting), rows)


def _publish(
    data: RunData, table: findings.Findings, name: str, rows: Callable[[], _Rows], stamp: int = 0
) -> bool:
    stamp = stamp_of(data.run.changes, stamp)
    return findings.publish(
        data.store, data.run, table, rows, name=name, stamp=stamp, code=code_stamp()
    )


def _null_unless(known: Bools, values: Bools | Ints) -> list[int | None]:
    """As integers: sqlite3 binds those at once, and looks for an adapter for each bool."""
    return list(np.where(known, values.astype(np.int64).astype(object), np.array(None)))
