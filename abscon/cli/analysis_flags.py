"""Flags and output that the commands which read a run share."""

from collections.abc import Sequence
from typing import Annotated, Literal

import typer

from abscon.cli.console import show, tell
from abscon.tables import Format, Table

MethodSpecs = Annotated[
    list[str] | None,
    typer.Option(
        "--method",
        "-m",
        metavar="SPEC",
        help="A method from `abscon methods`, as name:param=value, joined with +. Repeatable.",
    ),
]
SampleCount = Annotated[
    int | None,
    typer.Option("-k", min=1, metavar="K", help="Vote on K samples, averaged over subsets."),
]
Temperatures = Annotated[
    str | None, typer.Option(metavar="T,T", help="Use only the samples at these temperatures.")
]
StoredFeaturizer = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Whose stored embeddings to use; else the run's own."),
]
Masked = Annotated[
    bool, typer.Option("--masked", help="Use embeddings of the text without its final answer.")
]
Fitted = Annotated[
    str | None, typer.Option(metavar="NAME", help="A model from `abscon fit`, for `learned`.")
]
QuestionId = Annotated[
    str | None, typer.Option("--question", metavar="ID", help="One question, by its id.")
]
ClusterCount = Annotated[
    int | None,
    typer.Option(
        "--clusters", min=1, max=100, metavar="N", help="By default 2 in a question, 8 in a run."
    ),
]
MapProjection = Annotated[Literal["pca", "tsne"], typer.Option(help="How a map is flattened.")]


def parse_temperatures(text: str | None) -> tuple[float, ...] | None:
    if text is None:
        return None
    from abscon.sampling import schedules

    return tuple(sorted(set(schedules.parse_temperatures(text))))


def is_raw(format: Format) -> bool:
    return format in ("json", "csv")


def show_all(tables: Sequence[Table], format: Format) -> None:
    """JSON and CSV have no place for notes, so those go to standard error."""
    for number, table in enumerate(tables):
        if number:
            print()
        show(table, format)
        for note in table.notes if is_raw(format) else ():
            tell(note)
