"""Time every command, as a whole process, on made-up runs of 40 samples a question.

    python benchmarks/commands.py [--sizes 1000,100000,1000000] [--only REGEX]

The commands run once each, in the order printed, on one store a size. What one works out and
keeps, such as the check of the arithmetic, the later ones find. A million need 8 GB of disk.
"""

import argparse
import json
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

from process import Cost, time_command

SAMPLES_A_QUESTION = 40
COMMANDS = (
    "runs",
    "methods",
    "report",
    "report --format latex",
    "report --answers",
    "report --question q7",
    "report -k 10",
    "report -m learned",
    "report -m kmeans -m knn",
    "report -m svm",
    "report -m isolation-forest",
    *(f"report --by {axis}" for axis in ("k", "temperature", "tokens", "coverage")),
    "diagnose big",
    *(f"diagnose big --by {what}" for what in ("type", "sample", "cluster")),
    "clusters big",
    "clusters big --question q7",
    "clusters big --points",
    "featurizers big",
    *(f"plot {what} big" for what in ("accuracy", "k", "causes", "map")),
    "plot map big --projection tsne",
    "fit big",
    "sql 'SELECT * FROM samples LIMIT 20'",
    "sql 'SELECT temperature, avg(correct) FROM samples GROUP BY 1'",
    "sql 'SELECT cause, count(*) FROM causes GROUP BY 1'",
    "embed big",
    "reparse big",
    "export big --what answers -o answers.csv",
    "export big --what finetune -o finetune.jsonl",
    "export big -o big.jsonl",
    "import big.jsonl --run copy --featurizer none --db other.db",
    "merge other.db",
    "compare big copy",
    "rm copy --yes",
    # This plans and queues as many samples. Drawing them is the model's time: see sampling.py.
    "sample --model HuggingFaceTB/SmolLM2-135M-Instruct --dataset questions.jsonl"
    f" -n {SAMPLES_A_QUESTION} --run new --detach",
    "pause new",
    "resume new",
    "daemon status",
    "cancel new",
    "daemon stop",
)


def prepare(folder: Path, questions: int) -> None:
    # In a process of its own: a child's peak memory starts from its parent's.
    build = [sys.executable, Path(__file__).with_name("synthetic.py"), folder / "abscon.db"]
    sizes = ["--questions", str(questions), "--samples", str(SAMPLES_A_QUESTION)]
    subprocess.run([*build, "--run", "big", *sizes], check=True, stdout=sys.stderr)
    sums = ({"question": f"What is {n} plus 7?", "answer": n + 7} for n in range(questions))
    (folder / "questions.jsonl").write_text("".join(json.dumps(one) + "\n" for one in sums))


def measure(size: int, commands: list[str]) -> list[Cost]:
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder), size // SAMPLES_A_QUESTION)
        for command in commands:
            costs.append(cost := time_command(folder, *shlex.split(command)))
            print(f"{cost.seconds:7.1f} s {cost.megabytes:5.0f} MB  {command}", file=sys.stderr)
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--sizes", default="1000,100000,1000000", help="in samples")
    parser.add_argument("--only", default="", help="the commands that match")
    asked = parser.parse_args()
    sizes = [int(size) for size in asked.sizes.split(",")]
    commands = [command for command in COMMANDS if re.search(asked.only, command)]
    columns = [measure(size, commands) for size in sizes]
    print("| Seconds |", " | ".join(f"{size:,}" for size in sizes), "| Peak MB |")
    print("|---|" + "---:|" * (len(sizes) + 1))
    for command, *costs in zip(commands, *columns, strict=True):
        seconds = " | ".join(f"{cost.seconds:.1f}" for cost in costs)
        print(f"| `{command}` | {seconds} | {max(cost.megabytes for cost in costs):.0f} |")


if __name__ == "__main__":
    main()
