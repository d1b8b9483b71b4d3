"""The one rule that says when two canonical answers are the same, for votes and grading alike."""

from collections import Counter
from collections.abc import Sequence
from functools import lru_cache

from abscon.answers.kinds import Kind
from abscon.answers.number import format_number, parse_number, round_number


def same_answer(a: str, b: str, kind: Kind) -> bool:
    return a == b or _key(a, kind) == _key(b, kind)


def group_answers(answers: Sequence[str | None], kind: Kind) -> tuple[list[int], list[str]]:
    """A label for each answer (-1 for none), and for each label its most frequent form.

    Labels follow the groups' values, so nothing depends on the order of the answers.
    """
    counts = Counter(answers)
    groups: dict[str, list[str]] = {}
    for answer in counts:
        if answer is not None:
            groups.setdefault(_key(answer, kind), []).append(answer)
    labels: dict[str | None, int] = {None: -1}
    representatives = []
    for label, key in enumerate(sorted(groups)):
        forms = groups[key]
        if len(forms) > 1:
            forms.sort(key=lambda form: (-counts[form], len(form), form))
        representatives.append(forms[0])
        for form in forms:
            labels[form] = label
    return [labels[answer] for answer in answers], representatives


def _key(answer: str, kind: Kind) -> str:
    return _number_key(answer) if kind in ("number", "math") else answer


@lru_cache(maxsize=1 << 17)
def _number_key(answer: str) -> str:
    value = parse_number(answer)
    return answer if value is None else format_number(round_number(value))
