"""The study's tables and figures, from the runs that the store has."""

import json
import re
import tempfile
from collections.abc import Iterable
from pathlib import Path

from commands import abscon, rows, states

MAIN = "svamp-set1"
SETS = (MAIN, "aqua-set1", "gsm8k-set1", "strategyqa-set1")
DEVELOPMENT_QUESTIONS = 500  # SVAMP's first, on which abscon's own methods were made
WEIGHTS = (
    *("inverse-temperature", "inverse-temperature:power=2"),
    *("inverse-distance", "inverse-distance:norm=l1"),
)
FILTERS = (
    *("kmeans", "kmeans:masked=true", "inverse-distance:masked=true"),
    *("knn", "knn:pca=2", "svm", "svm:pca=2"),
)
FORESTS = ("isolation-forest", "isolation-forest:pca=2")
WITHOUT_ANSWER = ("majority:none=vote", "kmeans", "kmeans:none=exclude")
FIELD = ("consensus", "likelihood", "confidence", "borda", "beta", "window")
OWN = ("recompute", "checked", "learned")


def print_all(figures: Path) -> None:
    done = [name for name, state in states().items() if state == "done"]
    sets = [name for name in SETS if name in done]
    for name in sets:
        embed(name, "minilm")
    embed(MAIN, "roberta")

    heading("Table 1: featurizers")
    print(abscon("featurizers", MAIN, "--format", "markdown"))
    heading("Table 2: weights and filters, with MiniLM")
    gains({name: (name,) for name in sets}, (*WEIGHTS, *FILTERS))
    heading("The same on SVAMP, with RoBERTa")
    gains({MAIN: (MAIN, "--featurizer", "roberta")}, (*WEIGHTS[2:], *FILTERS))
    heading("Isolation forests, on SVAMP's last 500")
    gains({MAIN: (MAIN, "--offset", DEVELOPMENT_QUESTIONS)}, FORESTS)
    heading("Table 3: samples with no answer")
    gains({name: (name,) for name in sets}, WITHOUT_ANSWER)
    heading("Table 4 and Figure 3: schedules, each against set1")
    for other in ("svamp-t0.7", "svamp-set2", "svamp-set3", "svamp-greedy"):
        if other in done:
            methods = each(("majority", "inverse-temperature"))
            print(abscon("compare", other, MAIN, *methods, "--format", "markdown"))
    heading("The field's methods")
    gains({name: (name,) for name in sets}, FIELD)
    heading("abscon's own methods")
    held_out = {"SVAMP, last 500": (MAIN, "--offset", DEVELOPMENT_QUESTIONS)}
    with tempfile.TemporaryDirectory() as folder:
        held_out["of those, new templates"] = new_templates(Path(folder))
        gains(held_out | {name: (name,) for name in sets[1:]}, OWN)
    gains({"SVAMP, first 500 (development)": (MAIN, "--limit", DEVELOPMENT_QUESTIONS)}, OWN)
    heading("Causes of wrong samples, and whether clusters tell them apart")
    for name in sets:
        print(abscon("diagnose", name, "--by", "cause", "--format", "markdown"))
    for featurizer in ("minilm", "roberta"):
        flags = ("--by", "cluster", "--featurizer", featurizer, "--format", "markdown")
        print(abscon("diagnose", MAIN, *flags))
    draw(figures, done)


def embed(run: str, featurizer: str) -> None:
    for masking in ((), ("--masked",)):
        abscon("embed", run, "--featurizer", featurizer, *masking)


def heading(text: str) -> None:
    print(f"## {text}\n", flush=True)


def each(methods: Iterable[str]) -> list[str]:
    return [f"--method={method}" for method in methods]


def gains(columns: dict[str, tuple], methods: Iterable[str]) -> None:
    """Majority's accuracy, then each method's difference from it; bold where Holm's p < 0.05."""
    specs = ("majority", *methods)
    reports = [rows("report", *arguments, *each(specs)) for arguments in columns.values()]
    print("| |", " | ".join(columns), "|\n|---|" + "---|" * len(columns))
    print("| questions |", " | ".join(str(report[0]["questions"]) for report in reports), "|")
    for spec, results in zip(specs, zip(*reports, strict=True), strict=True):
        print(f"| `{spec}` |", " | ".join(map(cell, results)), "|")
    print()


def cell(result: dict) -> str:
    if result["unavailable"]:
        return "n/a"
    if result["method"] == "majority":
        values = (100 * result[key] for key in ("accuracy", "ci_low", "ci_high"))
        return "{:.1f} ({:.1f} to {:.1f})".format(*values)
    values = (round(100 * result[key], 1) + 0.0 for key in ("delta", "delta_low", "delta_high"))
    bold = "**" if result["p_holm"] < 0.05 else ""
    return "{0}{1:+.1f}{0} ({2:+.1f} to {3:+.1f})".format(bold, *values)


def new_templates(folder: Path) -> tuple:
    """A store of the held-out questions whose first sentence, numbers aside, is new."""
    from abscon.tasks import Question

    lines = [json.loads(line) for line in abscon("export", MAIN).rstrip("\n").split("\n")]
    openings = [re.split(r"[.?] ", line["question"])[0] for line in lines]
    templates = [Question("", opening).template_key for opening in openings]
    seen = set(templates[:DEVELOPMENT_QUESTIONS])
    kept = [line for line, key in zip(lines, templates, strict=True) if key not in seen]
    kept[0]["abscon"] = lines[0]["abscon"]
    file, store = folder / "new.jsonl", ("--db", folder / "new.db")
    file.write_text("".join(json.dumps(line) + "\n" for line in kept))
    abscon("import", file, "--run", MAIN, "--featurizer", "none", *store)
    return (MAIN, *store)


def draw(folder: Path, done: list[str]) -> None:
    if "svamp-20" in done:
        abscon("embed", "svamp-20")
        flags = ("--question", "chal-3", "--projection", "tsne", "--colour", "cause")
        abscon("plot", "map", "svamp-20", *flags, "-o", folder / "figure2.png")
    runs = [name for name in (MAIN, "svamp-t0.7") if name in done]
    methods = each(("majority", "inverse-temperature"))
    abscon("plot", "k", *runs, *methods, "-o", folder / "figure3.png")
