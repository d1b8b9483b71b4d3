"""Tables of accuracy: by method, run against run, and along a curve.

With `raw`, for JSON and CSV, every figure has a column of its own, under a fixed key.
"""

from collections.abc import Sequence

from abscon.analysis.comparison import Comparison
from abscon.analysis.curves import AXES, Curves
from abscon.analysis.report import MethodResult, Report
from abscon.analysis.tables import cells
from abscon.methods import Unavailable
from abscon.tables import Column, Table, count_of


def accuracy_table(reports: Sequence[Report], *, raw: bool = False) -> Table:
    rows = [
        _row(report, result, raw)
        for report in reports
        for result in report.results
        if raw or report.questions
    ]
    results = [result for report in reports for result in report.results]
    several = len(reports) > 1
    if raw:
        columns = [
            *map(Column, ("run", "method", "k", "questions")),
            *cells.interval_columns(raw),
            *cells.difference_columns(raw),
            *map(Column, ("fixed", "broken", "ceiling", "samples", "tokens")),
            *map(Column, ("supervised", "stopped_early", "unfinished", "unavailable")),
        ]
    else:
        columns = [
            *([Column("run"), *map(cells.count_column, ("k", "questions"))] if several else []),
            cells.method_column(one.method for one in results if one.spec.supervised),
            *cells.interval_columns(raw),
            *cells.difference_columns(raw),
        ]
        if any(one.spec.stops_early for one in results):
            columns.append(cells.decimal_column("samples", digits=1))
    notes = [
        f"{report.run}: {note}" if several else note
        for report in reports
        for note in report_notes(report, raw)
    ]
    if not raw and any(one.difference for one in results):
        notes.append("Δ: points over majority on the same questions. p: paired, Holm-corrected.")
    return Table(columns, rows, "" if several or not reports else _title(reports[0]), notes)


def comparison_table(comparison: Comparison, *, raw: bool = False) -> Table:
    first, second, results = comparison.first, comparison.second, comparison.results
    rows = [
        {
            "first_run": first,
            "second_run": second,
            "method": one.method,
            "supervised": one.spec.supervised,
            **cells.interval_fields(one.first, "first_"),
            **cells.interval_fields(one.second, "second_"),
            **cells.difference_fields(one.difference, one.p_holm),
            **(
                _unavailable(one.unavailable, raw, "first_accuracy")
                or {"questions": one.questions, "better": len(one.better), "worse": len(one.worse)}
            ),
        }
        for one in results
    ]
    if raw:
        columns = [
            *map(Column, ("first_run", "second_run", "method", "questions")),
            *cells.interval_columns(raw, prefix="first_"),
            *cells.interval_columns(raw, prefix="second_"),
            *cells.difference_columns(raw),
            *map(Column, ("better", "worse", "supervised", "unavailable")),
        ]
    else:
        columns = [
            cells.method_column(one.method for one in results if one.spec.supervised),
            *cells.interval_columns(raw, "A", "first_"),
            *cells.interval_columns(raw, "B", "second_"),
            *cells.difference_columns(raw),
        ]
    shared = count_of(max(one.questions for one in results), "shared question")
    notes = [cells.unavailable_note(r.method, r.unavailable) for r in results if r.unavailable]
    notes += comparison.notes
    if not raw:
        notes.append("Δ: B less A, in points. p: paired, Holm-corrected.")
    return Table(columns, rows, f"A: {first}, B: {second}; {shared}", notes)


def curve_table(found: Sequence[Curves], *, raw: bool = False) -> Table:
    """Curves along one axis, of one run or several."""
    axis, several = found[0].axis, len(found) > 1
    curves = [(one.run, curve) for one in found for curve in one.curves]
    rows = [
        {
            "run": run,
            "method": curve.method,
            "k": point.k,
            **({} if axis == "k" else {axis: point.x}),
            "threshold": point.threshold,
            "questions": point.questions,
            **cells.interval_fields(point.accuracy),
            "ceiling": point.ceiling,
        }
        for run, curve in curves
        for point in curve.points
    ]
    leading = {
        "k": [cells.count_column("k")],
        "temperature": [Column(axis, show="{:g}".format, numeric=True), cells.count_column("k")],
        "tokens": [cells.count_column("k"), cells.decimal_column(axis, digits=0)],
        "coverage": [cells.percent_column(axis), cells.percent_column("threshold", "support ≥")],
    }
    columns = [
        *([Column("run")] if raw or several else []),
        cells.method_column(curve.method for _, curve in curves if curve.supervised),
        *leading[axis],
        cells.count_column("questions"),
        *cells.interval_columns(raw),
        *([] if axis == "coverage" else [cells.percent_column("ceiling")]),
    ]
    notes = [f"{one.run}: {n}" if several else n for one in found for n in curve_notes(one)]
    title = f"Accuracy by {AXES[axis]}"
    return Table(columns, rows, title if several else f"{found[0].run}: {title}", notes)


def curve_notes(curves: Curves) -> list[str]:
    missing = [(one.method, one.unavailable) for one in curves.curves if one.unavailable]
    return [*(cells.unavailable_note(*one) for one in missing), *curves.notes]


def _title(report: Report) -> str:
    counts = f"{count_of(report.questions, 'question')}, {count_of(report.k, 'sample')} each"
    counts = counts.replace(", ", ", up to ") if report.ragged else counts
    return f"{report.run}: {counts}" if report.questions else report.run


def report_notes(report: Report, raw: bool = False) -> list[str]:
    results = report.results
    notes = [cells.unavailable_note(r.method, r.unavailable) for r in results if r.unavailable]
    if not raw and report.baseline and all(r.difference or r.unavailable for r in results):
        notes.append(f"majority scores {cells.percent(report.baseline.mean)}.")
    return [*notes, *report.notes]


def _row(report: Report, result: MethodResult, raw: bool) -> dict[str, object]:
    row: dict[str, object] = {
        "run": report.run,
        "method": result.method,
        "k": report.k,
        "questions": report.questions,
        "supervised": result.spec.supervised,
        "stopped_early": report.stopped_early,
        "unfinished": report.unfinished,
        "ceiling": result.ceiling,
        "samples": result.samples,
        "tokens": result.tokens,
    }
    if result.accuracy:
        row |= {"fixed": len(result.fixed), "broken": len(result.broken)}
        row |= dict.fromkeys(("delta", "delta_low", "delta_high"), 0.0 if raw else None)
    row |= cells.interval_fields(result.accuracy)
    row |= cells.difference_fields(result.difference, result.p_holm)
    return row | _unavailable(result.unavailable, raw, "accuracy")


def _unavailable(missing: Unavailable | None, raw: bool, key: str) -> dict[str, object]:
    if missing is None:
        return {}
    return {"unavailable": cells.why_not(missing)} if raw else {key: "n/a"}
