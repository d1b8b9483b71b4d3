"""The short cut for plain sentences makes of them what the parser does."""

import os
import random

import pytest

from abscon.arithmetic import context, parser, tokens
from abscon.arithmetic.calculations import parse_calculations
from abscon.arithmetic.plain import read_plain

ROUNDS = 10_000 * int(os.environ.get("ABSCON_FUZZ", "1"))

# Every word that the parser knows, so that one added to it alone makes this test fail.
KNOWN = sorted(
    {*tokens._KNOWN, *parser.PHRASES, *parser._TIMES, *parser.CONJUNCTIONS}
    | {*context.GOVERNING_WORDS, *context._POWERS, "half", "pi", "remainder", "r", "about", "m"}
)
PROSE = ["She", "has", "figs", "a total of", "is", "and", "of", "by", "hours", "minutes", "Al's"]
NUMBERS = ["0", "3", "12", "125", "007", "1,250", "0.5", "2.50", "$4", "$ 4", "$1,000.25", "two"]


def random_sentence(rng):
    def prose(most):
        kinds = rng.choices(
            [PROSE, KNOWN, NUMBERS, [",", ":"]], [6, 2, 2, 1], k=rng.randint(0, most)
        )
        return "".join(f" {rng.choice(kind)}" for kind in kinds).replace(" ,", ",")

    def number():
        return rng.choice(NUMBERS)

    terms = "".join(f" {rng.choice('+-*/x')} {number()}" for _ in range(rng.randint(1, 2)))
    result = rng.choice(["", "", "-"]) + number()
    lead = rng.choice([prose(7), f"{prose(1)} {number()} {rng.choice(KNOWN)} 8 is 5,{prose(2)}"])
    rest = rng.choice(["", "", "," + prose(5)])
    return f"{lead} {number()}{terms} = {result}{prose(rng.choice([1, 8]))}{rest}. "


def test_the_parser_agrees_with_the_short_cut():
    rng = random.Random(3)
    taken = 0
    for _ in range(ROUNDS):
        text = random_sentence(rng)
        if plain := read_plain(text, 0, len(text)):
            taken += 1
            assert [plain] == list(parse_calculations(text, 0, len(text))), text
    assert taken > ROUNDS / 20


@pytest.mark.parametrize(
    "text",
    [
        "So she has 5 + 3 = 8 figs.",
        "It cost a total of $1,250 - $ 2.50 x 4 = $1,240, which is cheap.",
        "The difference is 3 - 8 = -5 points and no more.",
    ],
)
def test_common_sentences_take_the_short_cut(text):
    assert read_plain(text, 0, len(text))
