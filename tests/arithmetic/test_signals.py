"""The signals of a rationale, the weights of `checked`, and the version of both."""

import subprocess
import sys

import numpy as np
import pytest

from abscon.answers import extract_answer
from abscon.arithmetic import SIGNALS, check_rationale
from abscon.arithmetic.trust import DISCOUNTS, trust
from abscon.arithmetic.version import source_checksum

QUESTION = (
    "Mia had 12 red pens and 7 blue pens. She lost four red pens. How many red pens are left?"
)
SOUND = "12 - 4 = 8. The answer is 8."


def signals(text, question=QUESTION):
    check = check_rationale(question, text, extract_answer(text, "number"), "number")
    return dict(zip(SIGNALS, check.signals, strict=True))


def failed(text, question=QUESTION):
    return {name for name, value in signals(text, question).items() if value and name in DISCOUNTS}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (SOUND, set()),
        ("1. She had 12.\n2. She lost 4.\n3. 12 - 4 = 8\nThe answer is 8.", set()),
        ("12 - 4 = 9. The answer is 9.", {"slips"}),
        ("12 - 3 = 9. The answer is 9.", {"ungrounded", "invented"}),
        ("She has 30 pencils. " + SOUND, {"invented"}),
        ("12 - 4 = 8. 8 + 7 = 15. The answer is 15.", {"off_topic"}),
        ("12 - 4 = 8. 8 + 7 = 15. The answer is 8.", {"not_last_result"}),
        ("12 - 4 = 8. 8 + 4 = 12. The answer is 12.", {"givens_reused", "repeats_given"}),
        ("12 + 4 = 16. The answer is 16.", {"misses_difference"}),
        ("4 - 12 = -8. The answer is -8.", {"negative"}),
        ("12 - 12 = 0. The answer is 0.", {"zero", "givens_reused"}),
        ("1 - 4 / 12 = 0.67. The answer is 0.67.", {"fractional_steps"}),
        ("The answer is 8.", {"unsupported", "not_last_result", "invented", "misses_difference"}),
    ],
)
def test_each_fault_raises_its_own_signal(text, expected):
    assert failed(text) == expected


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("Tea is 20% off $35. What is saved?", "35 * 0.2 = 7. The answer is 7."),
        ("How many minutes are 3 hours?", "3 * 60 = 180. The answer is 180."),
        ("Al is twice as old as Bo, who is 9. How old is Al?", "2 * 9 = 18. The answer is 18."),
        ("Add 0.125 and 2.5.", "0.12 + 2.5 = 2.62. The answer is 2.62."),
    ],
)
def test_numbers_that_the_question_implies_are_grounded(question, text):
    assert signals(text, question)["ungrounded"] == 0


def test_counts_cover_only_the_steps_that_the_answer_rests_on():
    found = signals("12 * 7 = 84. 12 - 4 = 8. The answer is 8.")
    names = "steps", "idle_steps", "multiplications", "subtractions", "givens_used", "givens_unused"
    assert [found[name] for name in names] == [2, 1, 0, 1, 2, 1]


def test_discounts_multiply():
    texts = SOUND, "12 - 4 = 9. The answer is 9.", "4 - 12 = -9. The answer is -9."
    rows = np.array([list(signals(text).values()) for text in texts])
    assert trust(rows) == pytest.approx([1, 0.5, 0.05])
    assert trust(rows[:0]).shape == (0,)


def test_the_version_follows_the_source(tmp_path):
    source = tmp_path / "rule.py"
    source.write_text("LIMIT = 1\n")
    before = source_checksum(tmp_path)
    assert source_checksum(tmp_path) == before
    source.write_text("LIMIT = 2\n")
    assert source_checksum(tmp_path) != before


def test_checking_does_not_import_numpy():
    code = "import sys, abscon.arithmetic; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
