"""Figures of results, as PNG, SVG or PDF. They need matplotlib: the extra `abscon[plot]`."""

import textwrap
from collections.abc import Sequence
from importlib.util import find_spec
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from abscon.analysis.causes import CAUSES
from abscon.analysis.curves import AXES, Curves
from abscon.analysis.diagnosis import Diagnosis
from abscon.analysis.maps import ClusterMap, MapPoint
from abscon.analysis.report import Report
from abscon.analysis.tables.accuracy import curve_notes, report_notes
from abscon.analysis.tables.cells import SUPERVISED
from abscon.analysis.tables.clusters import map_notes, map_title
from abscon.errors import AbsconError
from abscon.tables import printable

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Colouring = Literal["cluster", "answer", "correct", "temperature", "cause"]

FILE_TYPES = (".png", ".svg", ".pdf")

# Okabe and Ito's colours, which colour-blind readers can tell apart; each comes with a shape.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*", "<")


def accuracy_figure(reports: Sequence[Report]) -> "Figure":
    """Each method's accuracy, and beside it its paired difference from majority."""
    rows = [(report, one) for report in reports for one in report.results if one.accuracy]
    if not rows:
        raise AbsconError("There is no accuracy to draw; `abscon report` says why.")
    notes = [f"{report.run}: {note}" for report in reports for note in report_notes(report)]
    figure = _figure(8, 1.5 + 0.35 * len(rows), ", ".join(one.run for one in reports), notes)
    left, right = figure.subplots(1, 2, sharey=True)
    labels = []
    for y, (report, one) in enumerate(rows):
        colour = _COLOURS[reports.index(report) % len(_COLOURS)]
        for axes, found in ((left, one.accuracy), (right, one.difference)):
            if found:
                axes.plot([100 * found[1], 100 * found[2]], [y, y], color=colour)
                axes.plot(100 * found[0], y, "o", color=colour)
        run = f"{report.run}: " if len(reports) > 1 else ""
        labels.append(_plain(run + one.method + SUPERVISED * one.spec.supervised))
    left.set_yticks(range(len(rows)), labels)
    left.set(ylim=(len(rows) - 0.5, -0.5), xlabel="accuracy (%), with 95% interval")
    right.set(xlabel="points over majority, with 95% interval")
    right.axvline(0, color="black", linewidth=0.8)
    for axes in (left, right):
        axes.grid(axis="x", alpha=0.25)
    return figure


def curve_figure(found: Sequence[Curves]) -> "Figure":
    axis, several = found[0].axis, len(found) > 1
    notes = [f"{one.run}: {note}" for one in found for note in curve_notes(one)]
    legend = "Bands: 95% intervals." + " Dotted: ceilings, which methods with one source share." * (
        axis == "k"
    )
    figure = _figure(8, 4.8, ", ".join(one.run for one in found), [legend, *notes])
    axes = figure.subplots()
    drawn = [(one.run, curve) for one in found for curve in one.curves if curve.points]
    # pass@k is the ceiling of the written answers, which is drawn already.
    drawn = [(run, curve) for run, curve in drawn if not (axis == "k" and curve.reference)]
    if not drawn:
        raise AbsconError(f"There is no curve to draw. {' '.join(notes)}")
    ceilings = []
    for (run, curve), colour, marker in zip(drawn, cycle(_COLOURS), cycle(_MARKERS)):
        xs = [point.x * (100 if axis == "coverage" else 1) for point in curve.points]
        means, lows, highs = ([100 * p.accuracy[at] for p in curve.points] for at in range(3))
        label = _plain(f"{run}: " * several + curve.method + SUPERVISED * curve.supervised)
        line = "--" if curve.reference else "-"
        axes.plot(xs, means, line, color=colour, marker=marker, markersize=4, label=label)
        axes.fill_between(xs, lows, highs, color=colour, alpha=0.08, linewidth=0)
        ceiling = [100 * (point.ceiling or 0) for point in curve.points]
        if axis == "k" and ceiling not in ceilings:
            ceilings.append(ceiling)
            axes.plot(xs, ceiling, ":", color=colour)
    if axis in ("k", "temperature"):
        ticks = sorted({point.x for _, curve in drawn for point in curve.points})
        axes.set_xscale("log" if axis == "k" and ticks[-1] > 10 else "linear")
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()
    axes.set(xlabel=AXES[axis] + " (%)" * (axis == "coverage"), ylabel="accuracy (%)")
    axes.grid(alpha=0.25)
    _legend(axes)
    return figure


def cause_figure(diagnosis: Diagnosis) -> "Figure":
    groups = [("all samples", diagnosis.overall)]
    groups += [(f"t = {'?' if t.group is None else t.group}", t) for t in diagnosis.by_temperature]
    groups += [(str(one.group or "no type"), one) for one in diagnosis.by_type[:20]]
    figure = _figure(8, 2 + 0.3 * len(groups), f"{diagnosis.run}: wrong samples", diagnosis.notes)
    axes = figure.subplots()
    starts = [0.0] * len(groups)
    for cause, colour in zip(CAUSES, _COLOURS, strict=False):
        shares = [100 * len(one.rows[cause]) / one.samples for _, one in groups]
        if any(shares):
            bars = axes.barh(range(len(groups)), shares, left=starts, color=colour, label=cause)
            labels = [f"{share:.0f}" if share >= 2.5 else "" for share in shares]
            axes.bar_label(bars, labels, label_type="center", color="white", fontsize=8)
        starts = [start + share for start, share in zip(starts, shares, strict=True)]
    axes.set_yticks(range(len(groups)), [_plain(name) for name, _ in groups])
    axes.set(ylim=(len(groups) - 0.5, -0.5), xlabel="share of the group's samples (%)")
    _legend(axes)
    return figure


def map_figure(found: ClusterMap, colouring: Colouring = "cluster") -> "Figure":
    groups: dict[str, list[MapPoint]] = {}
    for point in found.points:
        groups.setdefault(_group_of(point, colouring), []).append(point)
    ranked = sorted(groups.items(), key=lambda group: -len(group[1]))
    named, rest = ranked[: len(_COLOURS) - 1], ranked[len(_COLOURS) - 1 :]
    if colouring in ("cluster", "temperature"):
        named.sort()
    named += rest if len(rest) < 2 else [("other", [p for _, points in rest for p in points])]
    figure = _figure(7, 5.2, map_title(found), map_notes(found))
    axes = figure.subplots()
    size = 70 if len(found.points) < 200 else 12
    for (name, points), colour, marker in zip(named, _COLOURS, _MARKERS, strict=False):
        xs, ys = [point.x for point in points], [point.y for point in points]
        label = _plain(f"{textwrap.shorten(name, 30)} ({len(points):,})")
        axes.scatter(
            xs, ys, size, color=colour, marker=marker, alpha=0.7, linewidths=0, label=label
        )
    projection = "t-SNE" if found.projection == "tsne" else "PCA"
    axes.set(xticks=[], yticks=[], xlabel=f"{projection} 1", ylabel=f"{projection} 2")
    _legend(axes, colouring)
    return figure


def check_figure_path(path: Path) -> None:
    """Refuse at once, and not after the analysis, a figure that could not be saved."""
    _require_matplotlib()
    if not path.parent.is_dir():
        raise AbsconError(f"There is no folder {path.parent}; make it, or change --output.")
    if path.suffix.lower() not in FILE_TYPES:
        raise AbsconError(f"{path} is no kind of figure; end its name in .png, .svg or .pdf.")


def save_figure(figure: "Figure", path: Path) -> None:
    check_figure_path(path)
    try:
        figure.savefig(path, dpi=160, bbox_inches="tight")
    except OSError as error:
        raise AbsconError(f"Could not write {path}: {error.strerror}; change --output.") from error


def _require_matplotlib() -> None:
    if find_spec("matplotlib") is None:
        raise AbsconError("Figures need matplotlib; run `pip install 'abscon[plot]'`.")


def _figure(width: float, height: float, title: str, notes: Sequence[str]) -> "Figure":
    _require_matplotlib()
    from matplotlib.figure import Figure

    figure = Figure((width, height), layout="constrained")
    figure.suptitle(_plain(title))
    footer = "\n".join(textwrap.fill(note, int(17 * width)) for note in notes)
    figure.text(0.01, -0.01, _plain(footer), fontsize=7.5, color="0.35", va="top")
    return figure


def _legend(axes: Any, title: str | None = None) -> None:
    if axes.get_legend_handles_labels()[0]:
        axes.legend(title=title, loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _plain(text: str) -> str:
    """Matplotlib reads text between dollars as maths, and hides a label that starts with _."""
    return (" " * text.startswith("_") + printable(text)).replace("$", r"\$")


def _group_of(point: MapPoint, colouring: Colouring) -> str:
    graded = "no gold" if point.correct is None else "right" if point.correct else "wrong"
    return {
        "cluster": str(point.cluster),
        "answer": point.answer or "none",
        "correct": graded,
        "temperature": "unknown" if point.temperature is None else f"{point.temperature:g}",
        "cause": point.cause or graded,
    }[colouring]
