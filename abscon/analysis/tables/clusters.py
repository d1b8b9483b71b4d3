"""Tables of a map's clusters and points, and of the comparison of featurizers."""

from collections.abc import Sequence

from abscon.analysis.clusters import FeaturizerScore
from abscon.analysis.maps import ClusterMap
from abscon.analysis.tables import cells
from abscon.tables import Column, Table

_ANSWERS_SHOWN = 4


def cluster_table(found: ClusterMap, *, raw: bool = False) -> Table:
    rows = [
        {
            "cluster": one.label,
            "size": one.size,
            "accuracy": one.accuracy,
            "answers": [{"answer": answer, "samples": count} for answer, count in one.answers]
            if raw
            else spell_counts(one.answers),
            "central_question_id": one.central.question_id,
            "central_sample_index": one.central.index,
            "central_rationale": one.central.text.strip(),
        }
        for one in found.clusters
    ]
    columns = [
        *map(cells.count_column, ("cluster", "size")),
        cells.percent_column("accuracy"),
        Column("answers"),
        *map(Column, ("central_question_id", "central_sample_index") if raw else ()),
        Column("central_rationale", "most central rationale"),
    ]
    return Table(columns, rows, map_title(found), map_notes(found))


def point_table(found: ClusterMap) -> Table:
    keys = (
        "question_id",
        "index",
        "cluster",
        "x",
        "y",
        "temperature",
        "answer",
        "correct",
        "cause",
    )
    rows = [{key: getattr(point, key) for key in keys} for point in found.points]
    columns = [cells.decimal_column(key) if key in "xy" else Column(key) for key in keys]
    return Table(columns, rows, map_title(found), map_notes(found))


def featurizer_table(run: str, scores: Sequence[FeaturizerScore], *, raw: bool = False) -> Table:
    rows = [
        {
            "featurizer": one.features.featurizer,
            "masked": one.features.masked,
            "distance": one.distance,
            "silhouette": one.silhouette,
            "purity": one.purity,
            "unclustered_purity": one.unclustered_purity,
            "unavailable": cells.why_not(one.unavailable),
        }
        for one in scores
    ]
    columns = [
        Column("featurizer"),
        Column("masked", show=lambda masked: "yes" if masked else "no"),
        *map(cells.decimal_column, ("distance", "silhouette")),
        cells.percent_column("purity"),
        cells.percent_column("unclustered_purity", "unclustered"),
        *([Column("unavailable")] if raw else []),
    ]
    notes = [
        cells.unavailable_note(one.features.featurizer, one.unavailable)
        for one in scores
        if one.unavailable
    ]
    if not raw:
        notes += [
            "distance: to the assigned centroid; it does not compare across featurizers.",
            "purity: the percentage of samples with their cluster's commonest answer; unclustered "
            "is the same with one cluster a question.",
        ]
    return Table(columns, rows, f"{run}: k-means within each question", notes)


def map_title(found: ClusterMap) -> str:
    subject = found.run if found.question_id is None else f"{found.run}, {found.question_id}"
    return f"{subject}: {'masked ' * found.features.masked}{found.features.featurizer} embeddings"


def map_notes(found: ClusterMap) -> list[str]:
    if len(found.points) == found.samples:
        return []
    return [f"A seeded choice of {len(found.points):,} of the {found.samples:,} samples."]


def spell_counts(answers: Sequence[tuple[str | None, int]]) -> str:
    shown = [f"{answer or 'none'} ×{count}" for answer, count in answers[:_ANSWERS_SHOWN]]
    return ", ".join([*shown, "…"] if len(answers) > _ANSWERS_SHOWN else shown)
