import sys
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

import typer

from abscon.cli.console import progress_bar, tell
from abscon.cli.options import DEFAULT_DB, Db, RunName
from abscon.progress import no_progress


def command(
    name: RunName,
    output: Annotated[
        Path | None,
        typer.Option(
            "--output",
            "-o",
            metavar="FILE",
            help="Else standard output. A name that ends in .gz or .xz is compressed.",
        ),
    ] = None,
    what: Annotated[
        Literal["samples", "answers", "finetune"],
        typer.Option(help="The samples, each question's voted answer, or the winning rationales."),
    ] = "samples",
    format: Annotated[
        Literal["jsonl", "csv"] | None, typer.Option(help="Else csv for a .csv file, or jsonl.")
    ] = None,
    method: Annotated[
        str | None, typer.Option(metavar="SPEC", help="The vote to take; else majority.")
    ] = None,
    min_support: Annotated[
        float,
        typer.Option(min=0, max=1, metavar="SHARE", help="Skip votes won with a smaller share."),
    ] = 0.0,
    questions: Annotated[
        bool, typer.Option(help="Without a public data set's text, import joins it back.")
    ] = True,
    token_values: Annotated[
        bool,
        typer.Option(help="Without them, a sample keeps its token count and mean log-probability."),
    ] = True,
    prompt: Annotated[
        bool, typer.Option(help="Without the prompt's examples, `import --prompt` joins them back.")
    ] = True,
    db: Db = DEFAULT_DB,
) -> None:
    """Write a run's samples, its voted answers, or a fine-tuning file."""
    from abscon.exchange import ExportOptions, export_run
    from abscon.store import open_store
    from abscon.store.runs import get_run

    store = open_store(db)
    run = get_run(store, name)
    options = ExportOptions(what, format, method, min_support, questions, token_values, prompt)
    file = None if output in (None, Path("-")) else output
    # A bar would be drawn between the lines of the export.
    on_terminal = file is None and sys.stdout.isatty()
    with nullcontext(no_progress) if on_terminal else progress_bar() as progress:
        export_run(store, run, file or sys.stdout, options, progress=progress)
    if file:
        tell(f"Wrote {file}.")
