"""Which of a question's samples to make next."""

from collections import Counter
from collections.abc import Mapping
from itertools import count, islice

from abscon.answers import Kind, group_answers
from abscon.store.runs import Run

Answers = Mapping[int, str | None]
"""One question's answers so far, by sample index."""


def next_wave(run: Run, answers: Answers, wanted: int) -> list[int]:
    """The indices that are due now; none once the question is finished."""
    room = max(0, wanted - len(answers))
    if run.settings.stopping is None:
        return list(islice((index for index in count() if index not in answers), room))
    return _next_beta_wave(answers, run.kind)[:room]


def _next_beta_wave(answers: Answers, kind: Kind) -> list[int]:
    """Replay the waves from the first, so that one which a kill cut short is completed.

    Judging only the samples that happened to finish would favour short rationales.
    """
    from abscon.methods.stopping import beta_wave

    labels = dict(zip(answers, group_answers(list(answers.values()), kind)[0], strict=True))
    votes: Counter[int] = Counter()
    start = 0
    while True:
        top, second, *_ = [*sorted(votes.values(), reverse=True), 0, 0]
        wave = range(start, start + beta_wave(top, second))
        missing = [index for index in wave if index not in answers]
        if missing or not wave:
            return missing
        votes.update(labels[index] for index in wave if labels[index] >= 0)
        start = wave.stop
