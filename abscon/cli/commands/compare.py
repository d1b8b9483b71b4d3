from typing import Annotated

import typer

from abscon.cli import analysis_flags as flags
from abscon.cli.console import progress_bar
from abscon.cli.options import DEFAULT_DB, Db, OutputFormat


def command(
    first: Annotated[str, typer.Argument(metavar="RUN", help="The run to compare against.")],
    second: Annotated[str, typer.Argument(metavar="RUN", help="The run whose gain is shown.")],
    methods: flags.MethodSpecs = None,
    k: flags.SampleCount = None,
    featurizer: flags.StoredFeaturizer = None,
    masked: flags.Masked = False,
    fitted: flags.Fitted = None,
    format: OutputFormat = "table",
    db: Db = DEFAULT_DB,
) -> None:
    """Compare two runs on the questions that they share, with paired intervals."""
    from abscon.analysis import Options, compare, load_run
    from abscon.analysis.tables import comparison_table
    from abscon.store import open_store

    store = open_store(db)
    options = Options(k, None, featurizer, masked, fitted)
    with progress_bar() as progress:
        before, after = (load_run(store, name, progress=progress) for name in (first, second))
        comparison = compare(before, after, methods, options, progress)
    flags.show_all([comparison_table(comparison, raw=flags.is_raw(format))], format)
