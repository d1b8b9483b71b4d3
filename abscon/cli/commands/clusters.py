from typing import Annotated

import typer

from abscon.cli import analysis_flags as flags
from abscon.cli.console import progress_bar
from abscon.cli.options import DEFAULT_DB, Db, OutputFormat, RunName


def command(
    run: RunName,
    question: flags.QuestionId = None,
    clusters: flags.ClusterCount = None,
    points: Annotated[
        bool, typer.Option("--points", help="Print each sample's cluster and place on the map.")
    ] = False,
    projection: flags.MapProjection = "pca",
    featurizer: flags.StoredFeaturizer = None,
    masked: flags.Masked = False,
    format: OutputFormat = "table",
    db: Db = DEFAULT_DB,
) -> None:
    """Show the clusters of a run or a question: size, accuracy, answers and central rationale."""
    from abscon.analysis import Options, cluster_map, load_run
    from abscon.analysis.tables import cluster_table, point_table
    from abscon.store import open_store

    options = Options(featurizer=featurizer, masked=masked)
    with progress_bar() as progress:
        data = load_run(open_store(db), run, question_id=question, progress=progress)
        place = None if question is None else data.place_of(question)
        found = cluster_map(data, place, projection, clusters, options, progress)
    table = point_table(found) if points else cluster_table(found, raw=flags.is_raw(format))
    flags.show_all([table], format)
