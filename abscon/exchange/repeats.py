"""Tell which of a file's samples a run has already, where samples carry no index.

Equal texts are real votes, so no single sample can be called a repeat. A question's list of
samples is compared as a whole with what the run holds.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from abscon.store.samples import Sample

_FEWEST_DISTINCT_TEXTS = 3
_FEWEST_CHARACTERS = 100


def identity(sample: Sample) -> tuple[str, str | None, float | None]:
    """What makes two samples the same. Log-probabilities do not: they vary with the batch."""
    return sample.text, sample.reasoning, sample.temperature


def lines_up(held: Sequence[Sample], given: Sequence[Sample]) -> bool:
    """Whether the file repeats the run's samples of a question, if both have any."""
    return not (held and given) or _repeated_count(held, given) > 0


def new_samples(held: Sequence[Sample], given: Sequence[Sample], *, is_copy: bool) -> list[Sample]:
    """Under the next free indices. `is_copy` says that the whole file lines up with the run."""
    repeated = _repeated_count(held, given) if held else 0
    if not (is_copy or _beyond_chance(given[:repeated])):
        repeated = 0
    first = held[-1].index + 1 if held else 0
    return [
        sample if sample.index == index else replace(sample, index=index)
        for index, sample in enumerate(given[repeated:], first)
    ]


def _repeated_count(held: Sequence[Sample], given: Sequence[Sample]) -> int:
    """How many of the first samples given repeat those held; 0 if the lists do not line up.

    They line up if the list has grown at its end, or is held as it stands, or in another order.
    """
    old, new = [identity(sample) for sample in held], [identity(sample) for sample in given]
    if new[: len(old)] == old:
        return len(old)
    if Counter(old) == Counter(new) or _spelled(new, old) in _spelled(old, old):
        return len(new)
    return 0


def _beyond_chance(samples: Sequence[Sample]) -> bool:
    """Whether a model would hardly write these texts again, so that a match must be a copy."""
    texts = {sample.text for sample in samples}
    return len(texts) >= _FEWEST_DISTINCT_TEXTS and sum(map(len, texts)) >= _FEWEST_CHARACTERS


def _spelled(items: Sequence[object], alphabet: Sequence[object]) -> str:
    """A word for each item, so that finding one list in another is a fast search for text."""
    numbers = {item: number for number, item in enumerate(alphabet)}
    return "".join(f"({numbers.get(item)})" for item in items)
