"""Test the paper's claim that clusters tell arithmetic errors from reasoning errors.

Samples are compared only with others of their own question, since clusters are formed there.
Copies of one text count once: they would share a cluster and a cause under any featurizer.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from abscon.analysis.causes import CAUSES, causes_of
from abscon.analysis.clusters import ClusterLabels, label_clusters
from abscon.analysis.data import RunData, require_gold
from abscon.analysis.options import DEFAULTS, Options
from abscon.methods import Pool
from abscon.methods.arrays import Bools, Floats
from abscon.methods.samples import blocks
from abscon.progress import Progress, no_progress
from abscon.stats import holm, paired_difference

Measure = Literal["same cluster", "farther out"]

MEASURES: dict[Measure, str] = {
    "same cluster": "how often two samples of one group share a cluster; chance is how often two "
    "of different groups do",
    "farther out": "how often a sample of the first group lies farther from the centroid than one "
    "of the second",
}


@dataclass(frozen=True)
class Separation:
    """Each figure is a mean over the questions that have the pairs which it needs."""

    contrast: str
    measure: Measure
    questions: int
    observed: float
    chance: float
    delta: float
    low: float
    high: float
    p_value: float
    p_holm: float


def measure_separation(
    data: RunData, options: Options = DEFAULTS, progress: Progress = no_progress
) -> list[Separation]:
    """Raises `Unavailable` without embeddings. A contrast that no question has is left out."""
    require_gold(data, "a test of the clusters")
    clusters = label_clusters(data, options.featurizer, options.masked, progress=progress)
    causes = causes_of(data, progress)
    arithmetic, reasoning, both = (
        causes == CAUSES.index(cause) for cause in ("arithmetic", "reasoning", "both")
    )
    contrasts = {
        "arithmetic/reasoning": (arithmetic, reasoning),
        "any slip/reasoning": (arithmetic | both, reasoning),
        "wrong/right": (causes >= 0, data.samples.correct),
    }
    found = []
    for contrast, groups in contrasts.items():
        for measure, pairs in zip(MEASURES, _per_question(data, clusters, *groups), strict=True):
            observed, chance = pairs[:, ~np.isnan(pairs).any(axis=0)]
            if len(observed):
                means = float(observed.mean()), float(chance.mean())
                difference = paired_difference(observed, chance)
                found.append((contrast, measure, len(observed), *means, *difference))
    corrected = holm([row[-1] for row in found])
    return [Separation(*row, p_holm) for row, p_holm in zip(found, corrected, strict=True)]


def _per_question(
    data: RunData, clusters: ClusterLabels, first: Bools, second: Bools
) -> tuple[Floats, Floats]:
    """For each measure, (2, questions): observed and chance, NaN without the pairs."""
    rows = np.flatnonzero((first | second) & _first_copies(data))
    together, farther = np.full((2, 2, len(data.questions)), np.nan)
    for block in blocks(Pool(data.answers), rows, 4000):
        own = rows[block]
        places, group = data.owners[own[:, 0]], first[own]
        labels, distances = clusters.labels[own], clusters.centroid_distances[own]
        across = group[:, :, None] & ~group[:, None, :]
        within = (group[:, :, None] == group[:, None, :]) & ~np.eye(own.shape[1], dtype=bool)
        shared = labels[:, :, None] == labels[:, None, :]
        beyond = (np.sign(distances[:, :, None] - distances[:, None, :]) + 1) / 2
        together[:, places] = _mean_over(within, shared), _mean_over(across, shared)
        farther[0, places], farther[1, places] = _mean_over(across, beyond), 0.5
    return together, farther


def _first_copies(data: RunData) -> Bools:
    hashes = data.samples.text_hashes
    order = np.lexsort((hashes, data.owners))
    first = np.ones(len(order), bool)
    first[order[1:]] = (np.diff(hashes[order]) != 0) | (np.diff(data.owners[order]) != 0)
    return first


def _mean_over(pairs: Bools, values: Floats | Bools) -> Floats:
    counts = pairs.sum(axis=(1, 2))
    return np.asarray((pairs * values).sum(axis=(1, 2)) / np.where(counts > 0, counts, np.nan))
