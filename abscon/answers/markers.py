"""Find the places where a text announces its answer: "the answer is", a box, "####", JSON, tags."""

import re
from typing import NamedTuple

LONGEST_STATEMENT = 600


class Statement(NamedTuple):
    """The characters that follow a marker. `enclosed`: a box, tag or quote closes them."""

    start: int
    end: int
    enclosed: bool = False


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
    r"(?:\b(?:if|whether|unless|intermediate|wrong|incorrect|your|to)(?: the| this| our| my)?"
    r" |\w(?<!final)(?<!correct)(?<!_))a$",
    re.IGNORECASE,
)
_HEADING_START = re.compile(r"(?:^|\n)[#* ]*(?:final )?a$", re.IGNORECASE)
_REMARK = re.compile(
    r"""(?:(?:indeed|also|still)\ )?
        (?:(?:correct|right|wrong|incorrect|reasonable|consistent|helpful|valid|clear|verified
             |confirmed|accurate|plausible)(?:[.,!]|\ (?:because|since|as|and|for|with|to|if)\b)
          |(?:based\ on|derived|obtained|supported|rounded|expressed|found\ by|calculated)\b
          |not\ [($]?(?:\d|[a-z]\))|(?:greater|less|more|larger|smaller)\ than\b)""",
    re.VERBOSE | re.IGNORECASE,
)
_GAP = re.compile(r"(?:[\s:]|[*_]{1,3}(?=\s)|\}|```\w*\n|\\\[|\$\$|[->] (?!\d)|\\\]){0,40}")
_SENTENCE_END = re.compile(
    r"\n|[.!?](?<!\bMrs\.)(?<!\b(?:Mr|Ms|Dr|St|Rs|vs)\.)(?<![ .][A-Z]\.(?= ?[A-Z]\.))"
    r"(?<!\.[A-Za-z]\.)(?<!approx\.)[*\"”']{0,3}(?=\s|$)"
)
_BRACE = re.compile(r"\\.|[{}]")
_UNBRACED = re.compile(r" ([^\s${]+)")
_JSON_VALUE = re.compile(r""""((?:[^"\\]|\\.)*+)"|'([^']*+)'|([^"',}\n][^,}\n]*+)[,}\n]""")
_CLOSING_TAG = re.compile(r"</(?:final_)?answer>", re.IGNORECASE)
_HASH_VALUE = re.compile(r"[ \t]*+(?:([-−$]*\d[\d,./]*+(?<!\.)(?: [a-z]+)?\.?)[ \t\r]*+(?:\n|$))")
_HASH_LAST_LINE = re.compile(r"[ \t]*+([^\n#]{1,60}?)\s*+$")


def find_statements(text: str, start: int, end: int) -> list[Statement]:
    """Every statement of an answer in text[start:end], in order."""
    statements = []
    for cue in _CUE.finditer(text, start, end):
        limit = min(end, cue.end() + LONGEST_STATEMENT)
        if cue[0] == "####":
            statement = _after_hashes(text, cue.end(), limit, end)
        elif cue[0][0] == "\\":
            statement = _box(text, cue.end(), limit)
        else:
            statement = _after_word(text, cue, limit)
        if statement:
            statements.append(statement)
    return statements


def sentence_end(text: str, start: int, limit: int) -> int:
    """The position just past the sentence that holds `start`, with its full stop."""
    stop = _SENTENCE_END.search(text, start, limit)
    return stop.end() if stop else limit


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
        return Statement(*value.span(value.lastindex or 0), enclosed=True) if value else None
    elif marker["heading"] is not None:
        if not _HEADING_START.search(before):
            return None
    elif not before.endswith((". The a", "o the a")) and (
        before.lower().endswith("inc") or _NOT_FINAL.search(before)
    ):
        return None
    gap = _GAP.match(text, marker.end(), limit)
    start = gap.end() if gap else marker.end()
    if _REMARK.match(text, start, limit):
        return None
    return Statement(start, sentence_end(text, start, limit))
