"""Tables of a diagnosis: causes, wrong votes, the samples themselves, and the test of clusters."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

import numpy as np

from abscon.analysis.causes import CAUSE_MEANINGS, CAUSES, NO_CAUSE, Cause, causes_of
from abscon.analysis.data import RunData
from abscon.analysis.diagnosis import Diagnosis, WrongSample, wrong_samples
from abscon.analysis.evaluation import FAILURES
from abscon.analysis.separation import MEASURES, Separation
from abscon.analysis.tables import cells
from abscon.methods.arrays import Ints
from abscon.stats import Difference
from abscon.tables import Column, Table
from abscon.tables.table import Row

# More would not fit in 80 characters.
_MOST_CAUSES_SHOWN = 4
_OTHER_CAUSES: tuple[Cause, ...] = ("cut off", "no answer", "unchecked")
_ROWS_A_PAGE = 2000


def cause_table(diagnosis: Diagnosis, *, raw: bool = False) -> Table:
    totals = diagnosis.overall
    counts = [(cause, len(rows), CAUSE_MEANINGS[cause]) for cause, rows in totals.rows.items()]
    title = f"{totals.wrong:,} of {totals.samples:,} samples are wrong"
    return _share_table(diagnosis, "samples", counts, title, diagnosis.notes, raw)


def failure_table(diagnosis: Diagnosis, *, raw: bool = False) -> Table:
    counts = [(name, len(places), FAILURES[name]) for name, places in diagnosis.failures.items()]
    evaluation = diagnosis.evaluation
    wrong, scored = sum(count for _, count, _ in counts), int(evaluation.scored.sum())
    title = f"{wrong:,} of {scored:,} votes by {evaluation.method} are wrong or tied"
    return _share_table(diagnosis, "votes", counts, title, (), raw)


def grouped_cause_table(
    diagnosis: Diagnosis, by: Literal["temperature", "type"], *, raw: bool = False
) -> Table:
    groups = diagnosis.by_temperature if by == "temperature" else diagnosis.by_type
    rows = [
        {
            "run": diagnosis.run,
            by: one.group if raw or one.group is not None else "unknown",
            "samples": one.samples,
            "wrong": one.wrong,
            "other": sum(len(one.rows[cause]) for cause in _OTHER_CAUSES),
            **{cause.replace(" ", "_"): len(rows) for cause, rows in one.rows.items()},
        }
        for one in groups
    ]
    shown: list[str] = [cause for cause in CAUSES if raw or len(diagnosis.overall.rows[cause])]
    notes = [] if groups else [f"The run records no {by}s."]
    if not raw and len(shown) > _MOST_CAUSES_SHOWN:
        shown = [*(cause for cause in shown if cause not in _OTHER_CAUSES), "other"]
        notes.append(f"other: {', '.join(_OTHER_CAUSES)}.")
    columns = [
        *([Column("run")] if raw else []),
        Column(by, numeric=by == "temperature"),
        *map(cells.count_column, ("samples", "wrong")),
        *(cells.count_column(cause.replace(" ", "_"), cause) for cause in shown),
    ]
    return Table(columns, rows, f"{diagnosis.run}: wrong samples by {by}", notes)


def wrong_sample_table(samples: Sequence[WrongSample], *, raw: bool = False) -> Table:
    rows = [
        {
            "question_id": one.question.id,
            "sample_index": one.index,
            "temperature": one.temperature,
            "cause": one.cause,
            "gold": one.question.gold,
            "answer": one.answer,
            "recomputed": one.recomputed,
            "evidence": one.evidence and one.text[slice(*one.evidence)],
            "evidence_start": one.evidence and one.evidence[0],
            "evidence_end": one.evidence and one.evidence[1],
            "rationale": one.text,
        }
        for one in samples
    ]
    more = ("evidence_start", "evidence_end", "temperature", "rationale") if raw else ()
    columns = [
        Column("question_id", "id"),
        cells.count_column("sample_index", "#"),
        *map(Column, ("cause", "gold", "answer", "recomputed", "evidence", *more)),
    ]
    note = "Evidence: the first slip; else the last calculation; else the answer."
    return Table(columns, rows, "Wrong samples", [] if raw else [note])


def every_wrong_sample_table(
    data: RunData, rows: Ints | None = None, *, raw: bool = False
) -> Table:
    """Of these wrong samples, or else all. They are read a page at a time, as the table is
    written: a large run's rationales are too many to hold."""
    wrong = np.flatnonzero(causes_of(data) != NO_CAUSE) if rows is None else rows
    return replace(wrong_sample_table([], raw=raw), rows=_WrongSampleRows(data, wrong))


@dataclass(frozen=True, eq=False)
class _WrongSampleRows:
    data: RunData
    rows: Ints

    def __iter__(self) -> Iterator[Row]:
        for start in range(0, len(self.rows), _ROWS_A_PAGE):
            page = wrong_samples(self.data, self.rows[start : start + _ROWS_A_PAGE])
            yield from wrong_sample_table(page).rows


def separation_table(tests: Sequence[Separation], *, raw: bool = False) -> Table:
    rows = [
        asdict(one)
        | cells.difference_fields(Difference(one.delta, one.low, one.high, one.p_value), one.p_holm)
        for one in tests
    ]
    columns = [
        Column("contrast", "groups"),
        Column("measure"),
        cells.count_column("questions", "n"),
        cells.percent_column("observed", "seen"),
        cells.percent_column("chance"),
        *cells.difference_columns(raw),
    ]
    notes = [] if raw else [f"{name}: {meaning}." for name, meaning in MEASURES.items()]
    if not tests:
        notes = ["No question has samples of two groups to compare."]
    return Table(columns, rows, "Do a question's clusters part the causes?", notes)


def _share_table(
    diagnosis: Diagnosis,
    unit: str,
    counts: Sequence[tuple[str, int, str]],
    title: str,
    notes: Sequence[str],
    raw: bool,
) -> Table:
    wrong = sum(count for _, count, _ in counts)
    rows = [
        {
            "run": diagnosis.run,
            "unit": unit,
            "cause": cause,
            "count": count,
            "share": count / wrong if wrong else None,
            "meaning": meaning,
        }
        for cause, count, meaning in counts
    ]
    columns = [
        *map(Column, ("run", "unit") if raw else ()),
        Column("cause"),
        cells.count_column("count", unit),
        cells.percent_column("share", "%"),
        Column("meaning"),
    ]
    return Table(columns, rows, f"{diagnosis.run}: {title}", notes)
