from abscon.cli import analysis_flags as flags
from abscon.cli.console import progress_bar
from abscon.cli.options import DEFAULT_DB, Db, OutputFormat, RunName


def command(
    run: RunName,
    clusters: flags.ClusterCount = None,
    format: OutputFormat = "table",
    db: Db = DEFAULT_DB,
) -> None:
    """Compare the embeddings that a run has, by the clusters that each gives within a question.

    `abscon embed` adds another.
    """
    from abscon.analysis import compare_featurizers, load_run, publish
    from abscon.analysis.tables import featurizer_table
    from abscon.store import open_store

    with progress_bar() as progress:
        data = load_run(open_store(db), run, progress=progress)
        scores = compare_featurizers(data, clusters or 2, progress)
        publish(data, clusters=[one.clusters for one in scores if one.clusters], progress=progress)
    flags.show_all([featurizer_table(run, scores, raw=flags.is_raw(format))], format)
