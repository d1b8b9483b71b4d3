"""Grouping, and majority accuracy on real model output."""

import json
import random

import pytest

from abscon.answers import extract_answer, group_answers, same_answer
from benchmarks.answers import majority_score, measure_file


def test_groups_follow_the_rounding_rule():
    answers = ["0.6667", None, "2/3", "5", "2/3"]
    assert group_answers(answers, "number") == ([0, -1, 0, 1, 0], ["2/3", "5"])
    assert len(group_answers(answers, "text")[1]) == 3
    assert group_answers([], "number") == ([], [])


def test_groups_agree_with_same_answer_in_any_order():
    generator = random.Random(0)
    pool = ["1/3", "0.333", "0.3333", "0.33", "2", "2.0001", "-2", "0", "0.0004", None]
    for _ in range(100):
        answers = generator.choices(pool, k=8)
        labels, values = group_answers(answers, "number")
        for answer, label in zip(answers, labels, strict=True):
            matching = [i for i, v in enumerate(values) if same_answer(answer or "", v, "number")]
            assert matching == ([] if answer is None else [label])
        assert group_answers(answers[::-1], "number") == (labels[::-1], values)


def test_a_tie_shares_the_point():
    assert majority_score(["1", "2", "3", None, None], "2", "number") == pytest.approx(1 / 3)
    assert majority_score([None], "2", "number") == 0


def test_shared_cases(shared):
    for line in (shared / "answers.jsonl").read_text(encoding="utf-8").splitlines():
        case = json.loads(line)
        answer = extract_answer(case["text"], case["kind"], case.get("choices", ()))
        assert (answer and answer.value) == case["value"], case["text"]


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("codex001-addsub", 67.3),
        ("codex001-aqua", 25.2),
        ("codex002-svamp-greedy", 77.3),
        ("codex002-strategyqa-greedy", 72.5),
        ("gpt4omini-svamp-greedy", 93.8),
        ("mistral7b-mmlupro-greedy", 19.5),
    ],
)
def test_majority_accuracy_matches_the_reference(shared, name, reference):
    accuracy, _, _ = measure_file(shared / "rationales" / f"{name}.jsonl")
    assert accuracy == pytest.approx(reference, abs=1)
