from dataclasses import replace
from typing import Annotated, Literal

import typer

from abscon.cli import analysis_flags as flags
from abscon.cli.console import progress_bar, tell
from abscon.cli.options import DEFAULT_DB, Db, Limit, Offset, OutputFormat, RunName
from abscon.tables import Table

Section = Literal["cause", "temperature", "type", "sample", "cluster"]


def command(
    run: RunName,
    by: Annotated[
        Section | None,
        typer.Option(help="Print one table: totals, every wrong sample, or the test of clusters."),
    ] = None,
    method: Annotated[
        str, typer.Option("--method", "-m", metavar="SPEC", help="Whose wrong votes to explain.")
    ] = "majority",
    featurizer: flags.StoredFeaturizer = None,
    masked: flags.Masked = False,
    fitted: flags.Fitted = None,
    offset: Offset = 0,
    limit: Limit = None,
    format: OutputFormat = "table",
    db: Db = DEFAULT_DB,
) -> None:
    """Explain why samples and votes are wrong: arithmetic, reasoning, both, cut off, and so on.

    It also fills the SQL views checks, causes, votes and clusters.
    """
    from abscon import analysis
    from abscon.analysis import tables
    from abscon.methods import Unavailable
    from abscon.store import open_store

    options = analysis.Options(featurizer=featurizer, masked=masked, fitted=fitted)
    raw = flags.is_raw(format)
    no_clusters = None
    with progress_bar() as progress:
        data = analysis.load_run(open_store(db), run, offset=offset, limit=limit, progress=progress)
        diagnosis = analysis.diagnose(data, method, options, progress)
        try:
            clusters = [analysis.label_clusters(data, featurizer, masked, progress=progress)]
        except Unavailable as missing:
            if by == "cluster":
                raise
            clusters = []
            no_clusters = f"Clusters were not tested, as {missing.reason}: {missing.cure}."
        published = analysis.publish(data, [diagnosis.evaluation], clusters, progress)

        def section(name: Section) -> list[Table]:
            if name == "cause":
                causes = tables.cause_table(diagnosis, raw=raw)
                votes = tables.failure_table(diagnosis, raw=raw)
                return (
                    [replace(causes, rows=[*causes.rows, *votes.rows])] if raw else [causes, votes]
                )
            if name == "sample":
                return [tables.every_wrong_sample_table(data, raw=raw)]
            if name == "cluster":
                tests = analysis.measure_separation(data, options, progress)
                return [tables.separation_table(tests, raw=raw)]
            return [tables.grouped_cause_table(diagnosis, name, raw=raw)]

        shown = section(by or "cause")
        if not (by or raw):
            others = [*section("temperature"), *section("type")]
            shown += [one for one in others + (section("cluster") if clusters else []) if one.rows]
    flags.show_all(shown, format)
    if no_clusters and not (by or raw):
        tell(no_clusters)
    if not published:
        tell("The store is read-only or busy, so its SQL views were not filled.")
