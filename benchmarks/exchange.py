"""Time and peak memory of import, export, merge and reparse, each as a process of its own.

Usage: python benchmarks/exchange.py [--questions 10000] [--samples 40] [--plain] [--import-only]

The samples are generated, with 55 token log-probabilities and offsets each unless --plain is
given. Nothing is embedded. The exit status is 1 if the import misses its target, for which
`--questions 400000 --samples 1` is the hardest shape.
"""

import argparse
import json
import random
import sys
import tempfile
from pathlib import Path

from process import time_command

TARGET_SAMPLES, TARGET_SECONDS, TARGET_MB = 400_000, 60, 1000
TOKENS = 55


def write_file(path, questions, samples, plain):
    rng = random.Random(0)
    offsets = list(range(0, 3 * TOKENS, 3))
    logprobs = [round(-rng.expovariate(3), 7) for _ in range(10_000)]
    with path.open("w", encoding="utf-8") as stream:
        for number in range(questions):
            had, sold = number + 100, rng.randrange(2, 90)
            made = []
            for index in range(samples):
                left = had - sold + rng.choice((0, 0, 0, 1, -1, 10))
                text = (
                    f" On day {index + 1} the stall had {had} pears. Then it sold {sold} of them. "
                    f"To find what is left, we take {sold} away from {had}. So the stall has "
                    f"{had} - {sold} = {left} pears left. The answer is {left}."
                )
                start = rng.randrange(len(logprobs) - TOKENS)
                tokens = {"logprobs": logprobs[start : start + TOKENS], "offsets": offsets}
                made.append(text if plain else {"text": text, "temperature": 0.7, **tokens})
            question = f"A stall had {had} pears and sold {sold}. How many are left?"
            print(
                json.dumps({"question": question, "answer": had - sold, "samples": made}),
                file=stream,
            )


def measure(label, folder, *arguments):
    seconds, megabytes = time_command(folder, *arguments)
    print(f"{label:<16} {seconds:6.1f} s {megabytes:6.0f} MB", flush=True)
    return seconds, megabytes


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--questions", type=int, default=10_000)
    parser.add_argument("--samples", type=int, default=40, help="for each question")
    parser.add_argument("--plain", action="store_true", help="samples are bare text")
    parser.add_argument("--import-only", action="store_true")
    flags = parser.parse_args()
    total = flags.questions * flags.samples
    store = ("--db", "one.db")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "samples.jsonl"
        write_file(file, flags.questions, flags.samples, flags.plain)
        print(f"{total:,} samples in a file of {file.stat().st_size / 1e6:.0f} MB", flush=True)
        importing = ("import", file.name, "--run", "bench", "--featurizer", "none", *store)
        seconds, megabytes = measure("import", folder, *importing)
        if not flags.import_only:
            measure("import again", folder, *importing)
            measure("export", folder, "export", "bench", "-o", "export.jsonl", *store)
            measure("merge", folder, "merge", "one.db", "--db", "two.db")
            measure("reparse", folder, "reparse", "bench", *store)
    if total <= TARGET_SAMPLES and (seconds > TARGET_SECONDS or megabytes > TARGET_MB):
        sys.exit(f"The import is over its target of {TARGET_SECONDS} s and {TARGET_MB} MB.")


if __name__ == "__main__":
    main()
