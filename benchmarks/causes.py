"""How far the diagnosed causes agree with those in cause_labels.csv.

    python benchmarks/causes.py RUN --db DB           # the agreement, and each disagreement
    python benchmarks/causes.py RUN --db DB --show    # the samples to label, without their causes

The labels are model-labelled, and are for phi-1.5's samples on SVAMP's first 500 questions.
"""

import argparse
import csv
from collections import Counter
from pathlib import Path

import numpy as np

import abscon
from abscon.stats import accuracy_interval

LABELS = Path(__file__).with_name("cause_labels.csv")
SAMPLES = 100


def show_samples(data: abscon.RunData) -> None:
    wrong = np.flatnonzero(~data.samples.correct)
    rows = np.sort(np.random.default_rng(0).choice(wrong, SAMPLES, replace=False))
    for one, cut_off in zip(
        abscon.wrong_samples(data, rows), data.samples.cut_off[rows], strict=True
    ):
        print(f"{one.question.id},{one.index} {one.question.text} Gold: {one.question.gold}")
        print(f"    {one.text.strip()}{' [token limit]' * bool(cut_off)}")


def show_agreement(data: abscon.RunData) -> None:
    diagnosed = {
        (one.question.id, one.index): one.cause
        for one in abscon.wrong_samples(data, range(len(data.owners)))
    }
    pairs = []
    with LABELS.open(newline="") as file:
        for row in csv.DictReader(file):
            key = (row["question_id"], int(row["sample_index"]))
            pairs.append((row["cause"], diagnosed.get(key, "not wrong")))
            if pairs[-1][0] != pairs[-1][1]:
                print(*key, "labelled {}, diagnosed {}".format(*pairs[-1]))
    for (label, cause), count in Counter(pairs).most_common():
        print(f"{count:3}  labelled {label}, diagnosed {cause}")
    agreement = accuracy_interval([label == cause for label, cause in pairs])
    print("Agreement {:.0%}, 95% interval {:.0%} to {:.0%}".format(*agreement))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("run")
    parser.add_argument("--db", default="abscon.db")
    parser.add_argument("--show", action="store_true")
    asked = parser.parse_args()
    data = abscon.load_run(abscon.open_store(asked.db), asked.run, limit=500)
    (show_samples if asked.show else show_agreement)(data)


if __name__ == "__main__":
    main()
