"""LaTeX that needs no package, and in which every cell stays literal text."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import TextIO

from abscon.tables.table import Column, Table
from abscon.tables.text import printable

# Roughly, on a page of the class `article`.
_PAGE_LINES = 40
_LINE_CHARACTERS = 66
_WRAPPED_CHARACTERS = 40
_GAP_CHARACTERS = 2
_NARROWEST_TEXT = 24

_GREEK = (
    r"α \alpha β \beta γ \gamma δ \delta ε \varepsilon ζ \zeta η \eta θ \theta ι \iota κ \kappa "
    r"λ \lambda μ \mu ν \nu ξ \xi π \pi ρ \rho σ \sigma τ \tau υ \upsilon φ \varphi χ \chi ψ \psi "
    r"ω \omega Γ \Gamma Δ \Delta Θ \Theta Λ \Lambda Ξ \Xi Π \Pi Σ \Sigma Φ \Phi Ψ \Psi Ω \Omega "
)
_SIGNS = (
    r"− - ± \pm × \times ÷ \div ⋅ \cdot ∗ \ast √ \surd ∞ \infty ≤ \leq ≥ \geq ≠ \neq ≈ \approx "
    r"∈ \in ∪ \cup ∩ \cap ∑ \Sigma ∠ \angle → \rightarrow ← \leftarrow ↑ \uparrow ↓ \downarrow "
    r"⇒ \Rightarrow ⟨ \langle ⟩ \rangle ‖ \| ✓ \surd ✗ \times ▲ \bigtriangleup ▼ \bigtriangledown "
    r"⅓ \frac13 ⅔ \frac23 « \ll » \gg"
)
_ESCAPES = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {sign: f"${command}$" for sign, command in re.findall(r"(\S) (\S+) ?", _GREEK + _SIGNS)}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "†": r"\dag{}",
        "…": r"\dots{}",
        "\ufffd": "[?]",  # LuaTeX takes it for a damaged file
    }
)
# TeX would set these pairs as one sign, such as a dash.
_LIGATURE = re.compile(r"([-–',])(?=\1)|–(?=-)")
# pdfLaTeX stops at a character that it has no font for. Within the float, it shows [?] instead.
_STAND_IN = (
    r"\expandafter\def\csname UTFviii@undefined@err\endcsname#1{[?]}"
    r"\def\TextSymbolUnavailable#1{[?]}"
)


def write_latex(table: Table, stream: TextIO) -> None:
    """A `table` float, or one for each page, since a float cannot break. Long text is wrapped."""
    title = table.title
    page: list[list[str]] = []
    lines = 0
    for row in table.rows:
        cells = [column.cell(row) for column in table.columns]
        height = 1 + sum(len(cell) // _WRAPPED_CHARACTERS for cell in cells)
        if page and lines + height > _PAGE_LINES:
            stream.write(_float(table.columns, page, title, ()) + "\\clearpage\n")
            title, page, lines = "", [], 0
        page.append(cells)
        lines += height
    stream.write(_float(table.columns, page, title, table.notes))


def _float(
    columns: Sequence[Column], rows: list[list[str]], title: str, notes: Sequence[str]
) -> str:
    headings = [column.heading for column in columns]
    lines = [
        *([f"\\caption{{{_latex(title)}}}\\smallskip"] if title else []),
        f"\\begin{{tabular}}{{{_alignment(columns, [headings, *rows])}}}",
        r"\hline",
        _line(headings),
        r"\hline",
        *map(_line, rows),
        r"\hline",
        r"\end{tabular}",
        *(f"\\par\\smallskip{{\\footnotesize {_latex(note)}\\par}}" for note in notes),
    ]
    if not all(map(str.isascii, lines)):
        lines.insert(0, _STAND_IN)
    return "\n".join([r"\begin{table}", r"\centering", *lines, r"\end{table}", ""])


def _alignment(columns: Sequence[Column], rows: list[list[str]]) -> str:
    """If the table is wider than the line, its long text columns share the room that is left."""
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    letters = ["r" if column.numeric else "l" for column in columns]
    long = [i for i, width in enumerate(widths) if letters[i] == "l" and width > _NARROWEST_TEXT]
    excess = sum(widths) + _GAP_CHARACTERS * len(columns) - _LINE_CHARACTERS
    if long and excess > 0:
        room = (sum(widths[index] for index in long) - excess) / len(long)
        for index in long:
            share = max(room, _NARROWEST_TEXT) / _LINE_CHARACTERS
            letters[index] = f"p{{{share:.2f}\\linewidth}}"
    return "".join(letters)


def _line(cells: Iterable[str]) -> str:
    line = " & ".join(map(_latex, cells))
    # The \\ that ends the line above would take a leading [ or * as its own argument.
    guard = "{}" if line.startswith(("[", "*")) else ""
    return f"{guard}{line} \\\\"


def _latex(text: str) -> str:
    composed = unicodedata.normalize("NFC", printable(text))
    return _LIGATURE.sub(r"\g<0>{}", " ".join(composed.split()).translate(_ESCAPES))
