"""The arithmetic checks of a run's samples: made once, on all cores if many, and kept."""

import json
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial

import numpy as np

from abscon.analysis.data import RunData, answers_between
from abscon.analysis.keeping import kept_or_computed, question_stamps
from abscon.answers import Answer, Kind
from abscon.arithmetic import SIGNALS, VERSION, Check, check_rationale
from abscon.methods import Answers
from abscon.methods.arrays import Floats, Ints
from abscon.progress import Progress, no_progress
from abscon.store.arrays import load_texts
from abscon.store.kept import Kept
from abscon.tasks import Question

ARITHMETIC_KINDS: tuple[Kind, ...] = ("number", "choice", "math")
"""The kinds of answer that a corrected calculation can change."""

_LAYOUT = ("steps", "slips", "evidence_start", "evidence_end", *SIGNALS)
_SAMPLES_A_PROCESS = 3000
"""Fewer samples than this are checked before a worker process has started."""
_SAMPLES_A_TASK = 1000

_Written = tuple[str, Answer | None]


@dataclass(frozen=True, eq=False)
class Checks:
    recomputed: Answers
    numbers: Floats
    """One row a sample."""

    @property
    def steps(self) -> Ints:
        return self.numbers[:, 0].astype(np.int32)

    @property
    def slips(self) -> Ints:
        return self.numbers[:, 1].astype(np.int32)

    @property
    def evidence(self) -> Ints:
        """(samples, 2) The span of the first slip, else the last step, else the answer; or -1s."""
        return self.numbers[:, 2:4].astype(np.int32)

    @property
    def signals(self) -> Floats:
        return self.numbers[:, 4:]

    def evidence_at(self, row: int) -> tuple[int, int] | None:
        start, end = self.numbers[row, 2:4]
        return None if start < 0 else (int(start), int(end))

    def part(self, start: int, stop: int) -> "Checks":
        offsets = self.recomputed.offsets
        numbers = self.numbers[offsets[start] : offsets[stop]]
        return Checks(answers_between(self.recomputed, start, stop), numbers)


def checks_of(data: RunData, progress: Progress = no_progress) -> Checks:
    if "checks" not in data.memory:
        data.memory["checks"] = _unpack(data, _kept_checks(data, progress))
    checks: Checks = data.memory["checks"]
    return checks


def check_in_full(part: RunData) -> list[Check]:
    """The steps of each sample of one question. Nothing is written to the store."""
    ((question, written),) = next(_tasks(part, [0], 1))
    checks = _check_question(question, written, part.run.kind)
    part.memory["checks"] = _unpack(part, [_pack(checks, written)])
    return checks


def _kept_checks(data: RunData, progress: Progress) -> Iterator[Kept]:
    for start, chunk in data.chunks:

        def tell(place: int, start: int = start) -> None:
            progress("Checking arithmetic", start + place, len(data.questions))

        stamps = question_stamps(chunk, VERSION, _LAYOUT)
        yield from kept_or_computed(chunk, "checks", stamps, partial(_check, chunk, tell))


def _check(
    data: RunData, tell: Callable[[int], None], places: list[int]
) -> Generator[Kept, None, None]:
    total = int(data.counts[places].sum())
    calls = ((task, data.run.kind) for task in _tasks(data, places, total))
    if total >= 2 * _SAMPLES_A_PROCESS and data.run.kind in ARITHMETIC_KINDS:
        from abscon.methods.parallel import on_all_cores

        results = on_all_cores(_check_task, calls, total // _SAMPLES_A_PROCESS)
    else:
        results = (_check_task(*call) for call in calls)
    done = 0
    tell(places[0])
    with closing(results):
        for result in results:
            yield from result
            done += len(result)
            tell(places[done - 1] + 1)


def _tasks(
    data: RunData, places: list[int], total: int
) -> Iterator[list[tuple[Question, list[_Written]]]]:
    samples = data.samples
    for batch in np.array_split(places, min(len(places), -(-total // _SAMPLES_A_TASK))):
        rows = np.concatenate([np.arange(*data.offsets[place : place + 2]) for place in batch])
        columns = (samples.answers, samples.answer_starts, samples.answer_ends)
        found = zip(*(column[rows].tolist() for column in columns), strict=True)
        answers = (None if answer[0] is None else Answer(*answer) for answer in found)
        written = zip(load_texts(data.store, samples.keys[rows]), answers, strict=True)
        yield [
            (data.questions[place].question, [next(written) for _ in range(data.counts[place])])
            for place in batch
        ]


def _check_task(task: list[tuple[Question, list[_Written]]], kind: Kind) -> list[Kept]:
    return [_pack(_check_question(question, written, kind), written) for question, written in task]


def _check_question(question: Question, written: list[_Written], kind: Kind) -> list[Check]:
    # At low temperatures many samples are the same text.
    checks = {one: _check_sample(question, *one, kind) for one in set(written)}
    return [checks[one] for one in written]


def _check_sample(question: Question, text: str, answer: Answer | None, kind: Kind) -> Check:
    """A rationale for a kind of answer that arithmetic cannot change is left unchecked."""
    if kind not in ARITHMETIC_KINDS:
        return Check((), answer.value if answer else None, 0, (0.0,) * len(SIGNALS))
    return check_rationale(question.text, text, answer, kind, question.choices)


def _pack(checks: list[Check], written: list[_Written]) -> Kept:
    numbers = [
        (len(check.steps), check.slips, *(_evidence(check, answer) or (-1, -1)), *check.signals)
        for check, (_, answer) in zip(checks, written, strict=True)
    ]
    recomputed = json.dumps([check.recomputed for check in checks])
    return Kept(np.array(numbers, "<f4").tobytes(), recomputed)


def _unpack(data: RunData, kept: Iterable[Kept]) -> Checks:
    numbers = np.empty((len(data.owners), len(_LAYOUT)), np.float32)
    recomputed = []
    for place, one in enumerate(kept):
        numbers[data.rows_of(place)] = np.frombuffer(one.numbers, "<f4").reshape(-1, len(_LAYOUT))
        recomputed.append(one.words or "")
    return Checks(Answers.group(map(json.loads, recomputed), data.run.kind), numbers)


def _evidence(check: Check, answer: Answer | None) -> tuple[int, int] | None:
    """Where to look first: the first slip, else the last calculation, else the answer."""
    for step in (*(step for step in check.steps if step.slip), *check.steps[-1:]):
        return step.start, step.end
    return (answer.start, answer.end) if answer else None
