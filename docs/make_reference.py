"""Write docs/reference/ from the code. A test fails when it is stale: run `make reference`."""

from collections.abc import Iterator
from pathlib import Path

import typer

from abscon.cli.main import build_app
from abscon.methods import reference_markdown
from abscon.store.views import VIEWS

FOLDER = Path(__file__).parent / "reference"


def command_help(command, context) -> Iterator[str]:
    if context.parent:
        yield f"## {context.command_path}\n\n```text\n{command.get_help(context)}\n```\n"
    for name, child in getattr(command, "commands", {}).items():
        yield from command_help(child, child.context_class(child, context, name))


def cli_page() -> str:
    root = typer.main.get_command(build_app())
    context = root.context_class(root, info_name="abscon", terminal_width=100)
    return "\n".join(["# Commands\n", *command_help(root, context)])


def schema_page() -> str:
    lines = ["# Views"]
    for view in VIEWS:
        lines += ["", f"## {view.name}", "", view.meaning, "", "| Column | Meaning |", "|---|---|"]
        lines += [f"| `{column.name}` | {column.meaning} |" for column in view.columns]
    return "\n".join(lines) + "\n"


def pages() -> dict[str, str]:
    return {"cli.md": cli_page(), "methods.md": reference_markdown(), "views.md": schema_page()}


if __name__ == "__main__":
    for name, text in pages().items():
        (FOLDER / name).write_text(text, encoding="utf-8")
