from pathlib import Path
from typing import Annotated, Literal

import typer

from abscon.cli import analysis_flags as flags
from abscon.cli.console import progress_bar
from abscon.cli.options import DEFAULT_DB, Db, Limit, Offset
from abscon.errors import AbsconError

Subject = Literal["accuracy", "k", "temperature", "tokens", "coverage", "causes", "map"]


def command(
    subject: Annotated[
        Subject,
        typer.Argument(
            metavar="WHAT",
            help="accuracy; a curve by k, temperature, tokens or coverage; causes; map.",
        ),
    ],
    runs: Annotated[list[str], typer.Argument(metavar="RUN...", help="Names from `abscon runs`.")],
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help=".png, .svg or .pdf; else WHAT.png."),
    ] = None,
    methods: flags.MethodSpecs = None,
    k: flags.SampleCount = None,
    question: flags.QuestionId = None,
    colour: Annotated[
        Literal["cluster", "answer", "correct", "temperature", "cause"],
        typer.Option("--colour", "--color", help="What a map's colours show."),
    ] = "cluster",
    projection: flags.MapProjection = "pca",
    clusters: flags.ClusterCount = None,
    temperatures: flags.Temperatures = None,
    featurizer: flags.StoredFeaturizer = None,
    masked: flags.Masked = False,
    fitted: flags.Fitted = None,
    offset: Offset = 0,
    limit: Limit = None,
    db: Db = DEFAULT_DB,
) -> None:
    """Draw the accuracy table, a curve, the causes or a cluster map, and print the file's name."""
    from abscon import analysis
    from abscon.analysis import plots
    from abscon.store import open_store

    if output is None:
        output = _unused_name(subject)
    plots.check_figure_path(output)
    if subject in ("causes", "map") and len(runs) > 1:
        raise AbsconError(f"`abscon plot {subject}` draws one run; name just one.")
    if question is not None and subject != "map":
        raise AbsconError("Only a map can be of one question; drop --question.")
    store = open_store(db)
    options = analysis.Options(
        k, flags.parse_temperatures(temperatures), featurizer, masked, fitted
    )
    with progress_bar() as progress:
        loaded = (
            analysis.load_run(
                store, name, offset=offset, limit=limit, question_id=question, progress=progress
            )
            for name in runs
        )
        if subject == "accuracy":
            reports = [analysis.report(data, methods, options, progress) for data in loaded]
            figure = plots.accuracy_figure(reports)
        elif subject == "causes":
            diagnosis = analysis.diagnose(next(loaded), options=options, progress=progress)
            figure = plots.cause_figure(diagnosis)
        elif subject == "map":
            data = next(loaded)
            place = None if question is None else data.place_of(question)
            found = analysis.cluster_map(data, place, projection, clusters, options, progress)
            figure = plots.map_figure(found, colour)
        else:
            curves = [analysis.curves(data, subject, methods, options, progress) for data in loaded]
            figure = plots.curve_figure(curves)
    plots.save_figure(figure, output)
    print(output)


def _unused_name(subject: str) -> Path:
    """Only a file that the user names is overwritten."""
    path, number = Path(f"{subject}.png"), 1
    while path.exists():
        number += 1
        path = Path(f"{subject}-{number}.png")
    return path
