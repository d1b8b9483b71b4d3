"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from abscon.answers import Kind
from abscon.tables import Format

DEFAULT_DB = Path("abscon.db")

Db = Annotated[Path, typer.Option("--db", envvar="ABSCON_DB", metavar="PATH", help="The store.")]
RunName = Annotated[str, typer.Argument(metavar="RUN", help="A name from `abscon runs`.")]
OutputFormat = Annotated[Format, typer.Option("--format", help="How to print the result.")]
Offset = Annotated[int, typer.Option(min=0, metavar="N", help="Skip the first N questions.")]
Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Take at most N questions.")]
AnswerKind = Annotated[
    Kind | None, typer.Option("--kind", help="The kind of answer; else inferred from the gold.")
]
Featurizer = Annotated[
    str,
    typer.Option(
        metavar="NAME", help="minilm, scibert, mathbert, roberta, a Hub id, a folder, or none."
    ),
]
