"""Find the places where a text announces its answer: "the answer is", a box, "####", JSON, tags."""

import re
from collections import deque
from itertools import islice
from typing import NamedTuple

LONGEST_STATEMENT = 600
_MOST_CUES = 100


class Statement(NamedTuple):
    """The characters that follow a marker."""

    start: int
    end: int
    enclosed: bool = False  # a box, tag or quote closes them
    remark: bool = False  # "the answer is correct" speaks of an answer and gives none


# The first letter of "answer" is left out: searching is several times faster with no case folding.
_CUE = re.compile(r"nswer|NSWER|\\boxed|\\fbox|\\framebox|####|orrect (?:option|choice)")
_AFTER_ANSWER = re.compile(
    r"""(?P<tag>>)
      | (?P<json>\\?["']\s{0,9}:\s{0,9})
      | [*_}]{0,3}+
        (?:\ (?:to|for|of)\ (?:"[^"\n]{1,200}"|[^\n.:=]{1,120}?)(?=\ is\b|:)
          |\ (?:here|then|now|therefore|choice|option)\b|,\ (?:then|therefore),)?
        (?:\ {1,3}(?:is|are|was|(?:would|will|should|must)\ be|becomes)\b(?:[*_]{0,3}\ ?:)?
          |\ {0,3}(?:[:：=]|[-–—]\ )
          |(?P<heading>(?=\ {0,3}\r?\n)))""",
    re.VERBOSE | re.IGNORECASE,
)
_NOT_FINAL = re.compile(
    r"(?:\b(?:if|whether|unless|intermediate|wrong|incorrect|hope|to)(?: the| this| our| my)?"
    r" |\w(?<!final)(?<!correct)(?<!_))a$",
    re.IGNORECASE,
)
_HEADING_START = re.compile(r"(?:^|\n)[#* ]*(?:final )?a$", re.IGNORECASE)
_OPENING_LABEL = re.compile(r"[\s#*]*+answer[\s:*]*+", re.IGNORECASE)
_JUSTIFICATION = re.compile(r"explanation|solution|reason|check|because|\n(?:Q|Question):", re.I)
_REMARK = re.compile(
    r"""(?:(?:indeed|also|still)\ )?
        (?:(?:correct|right|wrong|incorrect|reasonable|consistent|helpful|valid|clear|verified
             |confirmed|accurate|plausible)(?:[.,!]|\ (?:because|since|as|and|for|with|to|if)\b)
          |(?:based\ on|derived|obtained|supported|rounded|expressed|found\ by|calculated)\b
          |not\ [($]?(?:\d|[a-z]\))|(?:greater|less|more|larger|smaller)\ than\b)""",
    re.VERBOSE | re.IGNORECASE,
)
_GAP = re.compile(r"(?:[\s:]|[*_]{1,3}(?=\s)|\}|```\w*\n|\\\[|\$\$|(?<=\n)[->] |\\\]){0,40}")
_SENTENCE_END = re.compile(
    r"\n|[.!?](?<!\bMrs\.)(?<!\b(?:Mr|Ms|Dr|St|Rs|vs)\.)"
    r"(?<!\.[A-Za-z]\.)(?<!approx\.)[*\"”']{0,3}(?=\s|$)"
)
_AFTER_INITIAL = re.compile(  # John F. Kennedy, E. coli
    r"(?<=\b[A-Z])\. (?!(?:It|Its|This|That|The|There|They|He|She|We|I|An?|So|In|If|To|But|Let"
    r"|However|Here|Note|Because|Since|Option|Explanation|Therefore|Thus)\b)[A-Za-z]"
)
_BRACE = re.compile(r"\\.|[{}]")
_UNBRACED = re.compile(r" ([^\s${]+)")
_JSON_VALUE = re.compile(r""""((?:[^"\\]|\\.)*+)"|'([^']*+)'|([^"',}\n](?:[^,}\n]|,\d)*+)[,}\n]""")
_JSON_KEY = re.compile(r"""["'](?:(?:final|correct|my|the)[ _]?)?a$""", re.IGNORECASE)
_CLOSING_TAG = re.compile(r"</(?:final_)?answer>", re.IGNORECASE)
_HASH_VALUE = re.compile(r"[ \t]*+(?:([-−$]*\d[\d,./]*+(?<!\.)(?: [a-z]+)?\.?)[ \t\r]*+(?:\n|$))")
_HASH_LAST_LINE = re.compile(r"[ \t]*+([^\n#]{1,60}?)\s*+$")


def first_statement(text: str, start: int, end: int) -> Statement | None:
    cues = islice(_CUE.finditer(text, start, end), _MOST_CUES)
    return next(filter(None, (_statement(text, cue, end) for cue in cues)), None)


def last_statements(text: str, start: int, end: int) -> list[Statement]:
    """The statements of an answer in text[start:end], in order; of very many, the last ones."""
    cues = deque(_CUE.finditer(text, start, end), _MOST_CUES)
    return [statement for cue in cues if (statement := _statement(text, cue, end))]


def opens_working(text: str, start: int, statement: Statement) -> bool:
    """A reply may begin with the label "Answer:" and only then work the problem out."""
    if statement.enclosed or not _OPENING_LABEL.fullmatch(text, start, statement.start):
        return False
    stated = text[statement.start : statement.end]
    rest = text[statement.end : statement.end + LONGEST_STATEMENT]
    first_step = "=" in stated or stated.count(" ") > 3 or (stated == "1." and rest[:1] == " ")
    return first_step and "=" in rest and not _JUSTIFICATION.search(rest)


def _statement(text: str, cue: re.Match[str], end: int) -> Statement | None:
    limit = min(end, cue.end() + LONGEST_STATEMENT)
    if cue[0] == "####":
        return _after_hashes(text, cue.end(), limit, end)
    if cue[0].startswith("\\"):
        return _box(text, cue.end(), limit)
    return _after_word(text, cue, limit)


def _sentence_end(text: str, start: int, limit: int) -> int:
    """The position just past the sentence that holds `start`, with its full stop."""
    for stop in _SENTENCE_END.finditer(text, start, limit):
        if not _AFTER_INITIAL.match(text, stop.start(), limit):
            return stop.end()
    return limit


def _after_hashes(text: str, start: int, limit: int, end: int) -> Statement | None:
    """GSM8K's "#### 18", as opposed to a Markdown heading."""
    value = _HASH_VALUE.match(text, start, limit)
    if not value and limit == end:
        value = _HASH_LAST_LINE.match(text, start, limit)
    return Statement(value.start(1), value.end()) if value else None


def _box(text: str, start: int, limit: int) -> Statement | None:
    if bare := _UNBRACED.match(text, start, limit):
        return Statement(*bare.span(1))
    opening = text.find("{", start, start + 2)
    if opening < 0:
        return None
    depth = 0
    for brace in _BRACE.finditer(text, opening, limit):
        depth += (brace[0] == "{") - (brace[0] == "}")
        if depth == 0:
            return Statement(opening + 1, brace.start(), enclosed=True)
    return None


def _after_word(text: str, cue: re.Match[str], limit: int) -> Statement | None:
    marker = _AFTER_ANSWER.match(text, cue.end(), limit)
    if not marker:
        return None
    before = text[max(0, cue.start() - 24) : cue.start()]
    if marker["tag"]:
        closing = "/" not in before[-8:] and _CLOSING_TAG.search(text, marker.end(), limit)
        if closing:
            return Statement(marker.end(), closing.start(), enclosed=True)
        if not before.lower().endswith("<a"):
            return None
    elif marker["json"]:
        value = _JSON_VALUE.match(text, marker.end(), limit)
        if not value or not _JSON_KEY.search(before):
            return None
        return Statement(*value.span(value.lastindex or 0), enclosed=True)
    elif marker["heading"] is not None:
        if not _HEADING_START.search(before):
            return None
    elif before.lower().endswith("inc") or _NOT_FINAL.search(before):
        return None
    gap = _GAP.match(text, marker.end(), limit)
    start = gap.end() if gap else marker.end()
    remark = _REMARK.match(text, start, limit) is not None
    return Statement(start, _sentence_end(text, start, limit), remark=remark)
