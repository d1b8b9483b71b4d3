"""Accuracy and speed of answer extraction on stored model output.

Usage: python benchmarks/answers.py FOLDER, where FOLDER holds files in abscon's import format.
"""

import json
import sys
import time
from collections import Counter
from pathlib import Path

from abscon.answers import (
    KINDS,
    canonical_gold,
    extract_answer,
    group_answers,
    infer_kind,
    same_answer,
)

HOSTILE = ["9", "1,", "1 + ", "\\boxed{", "The answer is ", "<think>", "\nQuestion:", " ", "(a) "]


def majority_score(answers, gold, kind):
    """A tie among m answers scores 1/m if the gold answer is among them."""
    labels, values = group_answers(answers, kind)
    votes = Counter(label for label in labels if label >= 0)
    winners = [label for label in votes if votes[label] == max(votes.values())]
    return sum(same_answer(values[label], gold, kind) / len(winners) for label in winners)


def measure_file(path):
    """Majority accuracy in percent, samples with no answer, and rationales read a second."""
    rows = [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]
    kind = infer_kind([row["answer"] for row in rows], "choices" in rows[0])
    score = unanswered = samples = seconds = 0
    for row in rows:
        choices = row.get("choices", ())
        began = time.perf_counter()
        found = [extract_answer(text, kind, choices) for text in row["samples"]]
        seconds += time.perf_counter() - began
        answers = [answer and answer.value for answer in found]
        score += majority_score(answers, canonical_gold(row["answer"], kind, choices), kind)
        unanswered += answers.count(None)
        samples += len(answers)
    return 100 * score / len(rows), unanswered, samples / seconds


def slowest_hostile(size):
    timings = []
    for piece in HOSTILE:
        for kind in KINDS:
            text = "The answer is " + piece * (size // len(piece))
            began = time.perf_counter()
            extract_answer(text, kind, ["1", "2"])
            timings.append((time.perf_counter() - began, piece, kind))
    return max(timings)


def grouping_seconds(questions, samples):
    votes = [[str((q + s * s % 7) / 8) for s in range(samples)] for q in range(questions)]
    began = time.perf_counter()
    for answers in votes:
        group_answers(answers, "number")
    return time.perf_counter() - began


def main():
    print(f"{'file':36} accuracy  no answer  rationales/s")
    for path in sorted(Path(sys.argv[1]).glob("*.jsonl")):
        accuracy, unanswered, rate = measure_file(path)
        print(f"{path.name:36} {accuracy:8.2f} {unanswered:10} {rate:13,.0f}")
    for size in (100_000, 1_000_000):
        seconds, piece, kind = slowest_hostile(size)
        print(f"slowest text of {size:,} characters: {seconds:.3f} s ({piece!r} repeated, {kind})")
    print(f"grouping 25,000 questions x 40 answers: {grouping_seconds(25_000, 40):.2f} s")


if __name__ == "__main__":
    main()
