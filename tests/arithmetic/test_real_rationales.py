"""On public model output: a gain where the arithmetic is weak, and no harm where it is sound."""

import json
import re

import numpy as np
import pytest

from abscon.answers import canonical_gold, extract_answer, group_answers, same_answer
from abscon.arithmetic import check_rationale
from abscon.arithmetic.trust import trust


def read_lines(path):
    return [json.loads(line) for line in path.read_text("utf-8").splitlines()]


def score(answers, weights, gold, kind):
    """A tie among m answers scores 1/m."""
    labels, values = group_answers(answers, kind)
    totals = np.bincount(np.array(labels) + 1, weights)[1:]
    winners = np.flatnonzero(np.isclose(totals, totals.max(initial=0)))
    return sum(same_answer(values[winner], gold, kind) for winner in winners) / max(len(winners), 1)


def gains(path, kind):
    """(questions, 2) What `recompute` and `checked` score above majority."""
    rows = []
    for line in read_lines(path):
        question, texts, choices = line["question"], line["samples"], line.get("choices", ())
        gold = canonical_gold(line["answer"], kind, choices)
        answers = [extract_answer(text, kind, choices) for text in texts]
        checks = [
            check_rationale(question, text, answer, kind, choices)
            for text, answer in zip(texts, answers, strict=True)
        ]
        majority = score([answer and answer.value for answer in answers], None, gold, kind)
        recomputed = [check.recomputed for check in checks]
        weightings = None, trust(np.array([check.signals for check in checks]))
        rows.append([score(recomputed, weights, gold, kind) - majority for weights in weightings])
    return np.array(rows)


def test_weak_arithmetic_gains_twelve_points(shared):
    recompute, checked = gains(shared / "rationales/codex001-addsub.jsonl", "number").mean(axis=0)
    assert checked > recompute >= 0.12


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("codex001-aqua", "choice"),
        ("codex002-strategyqa-greedy", "yes-no"),
        ("codex002-svamp-greedy", "number"),
        ("gpt4omini-svamp-greedy", "number"),
        ("mistral7b-mmlupro-greedy", "choice"),
    ],
)
def test_other_output_is_not_harmed(shared, name, kind):
    gain = gains(shared / f"rationales/{name}.jsonl", kind)
    allowed = max(1, 0.003 * len(gain))
    assert (gain.sum(axis=0) >= -allowed).all()
    if name.endswith("greedy"):  # with one sample, what is mended may not hide what is broken
        assert (gain[:, 0] < 0).sum() <= allowed


@pytest.mark.parametrize("annotated", [True, False])
def test_worked_solutions_hold_almost_no_slips(shared, annotated):
    steps = []
    for line in read_lines(shared / "datasets/gsm8k.jsonl"):
        text = line["answer"] if annotated else re.sub("<<.*?>>", "", line["answer"])
        steps += check_rationale(line["question"], text, None, "number").steps
    assert len(steps) > 4300
    assert sum(step.slip for step in steps) <= 2  # two of the solutions do miscalculate
