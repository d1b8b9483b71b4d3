"""The reference page of the methods, rendered from the registry."""

from collections.abc import Iterable
from typing import get_args

from abscon.methods.parameters import Parameter, format_value
from abscon.methods.registry import Method, Role, all_methods

_HEADINGS: dict[Role, str] = {
    "source": "Answer sources",
    "stopping rule": "Stopping rules",
    "filter": "Filters",
    "weight": "Weights",
}


def reference_markdown(methods: Iterable[Method] | None = None) -> str:
    """A page that describes each of these methods, by default the built-in ones."""
    chosen = [m for m in all_methods() if m.built_in] if methods is None else list(methods)
    paragraphs = ["# Method reference"]
    for role in get_args(Role):
        if of_role := [method for method in chosen if method.role == role]:
            paragraphs += [f"## {_HEADINGS[role]}", *map(_section, of_role)]
    return "\n\n".join(paragraphs) + "\n"


def _section(method: Method) -> str:
    needs = ", ".join(f"`{need}`" for need in sorted(method.default_needs))
    facts = [
        f"With its defaults it needs {needs}." if needs else "",
        "It is supervised." if method.supervised else "",
        "It is slow, so it runs on all cores and its results are kept." if method.slow else "",
    ]
    head = ["| Parameter | Default | Values | Meaning |", "|---|---|---|---|"]
    table = "\n".join([*head, *map(_row, method.parameters)]) if method.parameters else ""
    paragraphs = [f"### `{method.name}`", method.description, " ".join(filter(None, facts)), table]
    return "\n\n".join(filter(None, paragraphs))


def _row(parameter: Parameter) -> str:
    default = format_value(parameter.default)
    cells = [f"`{parameter.name}`", default and f"`{default}`", parameter.accepts, parameter.help]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"
