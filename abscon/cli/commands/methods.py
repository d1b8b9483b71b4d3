from typing import Annotated

import typer

from abscon.cli.analysis_flags import is_raw, show_all
from abscon.cli.options import DEFAULT_DB, Db, OutputFormat


def command(
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="Describe this method in full.")
    ] = None,
    format: OutputFormat = "table",
    db: Db = DEFAULT_DB,
) -> None:
    """List the aggregation methods, or describe one with its parameters."""
    from abscon.analysis.tables import method_table, parameter_table
    from abscon.methods import all_methods, parse_spec

    if name is None:
        table = method_table(all_methods(), raw=is_raw(format))
    else:
        table = parameter_table(parse_spec(name).parts[0].method)
    show_all([table], format)
