"""A short cut past the parser for the commonest sentence: "So she has 5 + 3 = 8 figs."

It takes only sentences of which `parse_calculations` would make just the same.
"""

import re
from functools import lru_cache
from itertools import takewhile

from abscon.answers.numerals import SCALES
from abscon.arithmetic.calculations import Calculation
from abscon.arithmetic.context import GOVERNING_WORDS, is_algebra, stands_alone
from abscon.arithmetic.expression import Expression, Operand
from abscon.arithmetic.parser import CONJUNCTIONS, MAX_UNIT_WORDS, PHRASES
from abscon.arithmetic.tokens import classify, numeral, tokenize, vocabulary

_DIGITS = r"(?:[1-9][0-9]{0,2}+(?:,[0-9]{3}){1,4}+|[0-9]{1,15}+)(?:\.[0-9]{1,20})?+"
_AMOUNT = rf"(?:\$[ ]?)?+{_DIGITS}"
_PROSE = r"[A-Za-z0-9 ,:'$\n]"
_SENTENCE = re.compile(
    rf"""(?P<lead>{_PROSE}{{0,300}}(?:[A-Za-z,][ ]|[A-Za-z]:[ ]|\n)|[ ]?)
    (?P<expression>{_AMOUNT}(?:[ ][-+*/x][ ]{_AMOUNT}){{1,20}}+)
    [ ]=[ ](?P<sign>-?)(?P<currency>\$[ ]?)?(?P<result>{_DIGITS})
    (?P<label>(?:[ ][A-Za-z]{{1,30}}+){{0,20}}+)
    (?P<rest>,[ ]{_PROSE}*+)?(?:[ ]?\.)?[ \n]*+""",
    re.VERBOSE,
)
_TERM = re.compile(r"(\$ ?)?([0-9,.]+)(?: (.) )?")
_WORD = re.compile(r"[a-z]+")
# With one of these, the prose may hold a calculation of its own, or a part of this one.
_ARITHMETIC_WORDS = vocabulary(
    """plus added minus away multiplied divided mod modulo times x half percent sqrt remainder r
    sum add adding product multiply multiplying subtract subtracting divide dividing difference"""
)
_WORDS_BEFORE = 5  # as far back as `stands_alone` looks
_NO_LABEL = _ARITHMETIC_WORDS | set(SCALES) | {"get"}


def read_plain(text: str, start: int, end: int) -> tuple[Calculation, bool] | None:
    """The sentence's one calculation and whether it is sure; None if the parser must decide."""
    sentence = _SENTENCE.fullmatch(text, start, end)
    if not sentence:
        return None
    lead, _, sign, currency, digits, label, rest = sentence.groups("")
    words = _label_words(label)
    if words is None or not _is_only_prose(lead, rest):
        return None

    value, places = numeral(digits)
    result = Operand(value, sentence.start("result"), sentence.end("result"), places)
    result.currency, result.words = bool(currency), words
    if sign:
        result.value, result.start = -value, sentence.start("sign")
    expression = _expression(text, sentence.start("expression"), sentence.end("expression"))
    return Calculation(expression, result), not (words and is_algebra([], result))


def _expression(text: str, start: int, end: int) -> Expression:
    shape = ""
    operands = []
    for term in _TERM.finditer(text, start, end):
        currency, digits, operator = term.groups("")
        value, places = numeral(digits)
        operand = Operand(value, term.start(2), term.end(2), places)
        operand.currency = bool(currency)
        operands.append(operand)
        shape += "#" + operator
    return Expression(shape.replace("x", "*"), operands, start, end)


@lru_cache(maxsize=4096)
def _label_words(label: str) -> tuple[str, ...] | None:
    """The words that belong to the result; None if one of them may be mathematics."""
    words = label.lower().split()
    if any(word in _NO_LABEL or not _is_prose(word) for word in words):
        return None
    own = takewhile(lambda word: classify(word)[0] == "word" and word not in CONJUNCTIONS, words)
    return tuple(own)[:MAX_UNIT_WORDS]


def _is_only_prose(lead: str, rest: str) -> bool:
    """Whether the text before and after the calculation leaves it alone, and holds no other."""
    prose = f"{rest} {lead}".lower()
    words = _WORD.findall(prose)
    if not words:
        return True
    if not _ARITHMETIC_WORDS.isdisjoint(words):
        has_number = any(map(str.isdigit, prose)) or not all(map(_is_prose, words))
        if has_number or words[-1] in PHRASES or " ".join(words[-2:]) in PHRASES:
            return False
    elif words[-1] not in GOVERNING_WORDS:
        return _is_prose(words[-1])
    return _may_follow(" ".join(lead.split(" ")[-_WORDS_BEFORE - 1 :]))


def _is_prose(word: str) -> bool:
    return classify(word)[0] in ("word", "is")


@lru_cache(maxsize=4096)
def _may_follow(words: str) -> bool:
    """Whether an expression after these words stands alone, as it does after "a total of"."""
    sentence = f"So {words}1"
    tokens = tokenize(sentence, 0, len(sentence))
    return stands_alone(tokens, len(tokens) - 2, len(tokens) - 1)
