"""Markdown and LaTeX, in which every cell stays literal text."""

import re
from collections.abc import Iterable
from typing import TextIO

from abscon.tables.table import Table
from abscon.tables.text import printable

# An underscore between two letters or digits has no meaning in Markdown.
_MARKDOWN_SPECIAL = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_MARKDOWN_BLOCK_START = re.compile(r"^(?:\d+(?=[.)] )|(?=[#+=-]))")

_LATEX_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "−": "$-$",
        "±": r"$\pm$",
        "×": r"$\times$",
        "÷": r"$\div$",
        "≤": r"$\leq$",
        "≥": r"$\geq$",
        "≈": r"$\approx$",
        "→": r"$\rightarrow$",
        "Δ": r"$\Delta$",
        "†": r"\dag{}",
    }
)


def write_markdown(table: Table, stream: TextIO) -> None:
    def write_row(cells: Iterable[str]) -> None:
        stream.write(f"| {' | '.join(cells)} |\n")

    if table.title:
        stream.write(f"**{_markdown(table.title)}**\n\n")
    write_row(_markdown(column.heading) for column in table.columns)
    write_row("---:" if column.numeric else "---" for column in table.columns)
    for row in table.rows:
        write_row(_markdown(column.cell(row)) for column in table.columns)
    for note in table.notes:
        paragraph = _MARKDOWN_BLOCK_START.sub(r"\g<0>\\", _markdown(note))
        stream.write(f"\n{paragraph}\n")


def write_latex(table: Table, stream: TextIO) -> None:
    """A `table` float that needs no package."""

    def write_row(cells: Iterable[str]) -> None:
        line = " & ".join(map(_latex, cells))
        # The \\ that ends the line above would take a leading [ or * as its own argument.
        guard = "{}" if line.startswith(("[", "*")) else ""
        stream.write(f"{guard}{line} \\\\\n")

    stream.write("\\begin{table}\n\\centering\n")
    if table.title:
        stream.write(f"\\caption{{{_latex(table.title)}}}\n")
    alignment = "".join("r" if column.numeric else "l" for column in table.columns)
    stream.write(f"\\begin{{tabular}}{{{alignment}}}\n\\hline\n")
    write_row(column.heading for column in table.columns)
    stream.write("\\hline\n")
    for row in table.rows:
        write_row(column.cell(row) for column in table.columns)
    stream.write("\\hline\n\\end{tabular}\n")
    for note in table.notes:
        stream.write(f"\\par{{\\footnotesize {_latex(note)}}}\n")
    stream.write("\\end{table}\n")


def _markdown(text: str) -> str:
    return _MARKDOWN_SPECIAL.sub(r"\\\g<0>", printable(text).strip()).replace("\n", "<br>")


def _latex(text: str) -> str:
    escaped = " ".join(printable(text).split()).translate(_LATEX_ESCAPES)
    return re.sub(r"-(?=-)", "-{}", escaped)  # two hyphens would be set as a dash
