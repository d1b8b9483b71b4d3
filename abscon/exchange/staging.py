"""Read and check a whole file before the store is touched, with its samples parked on disk."""

import pickle
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from abscon.answers import Kind, same_answer
from abscon.errors import AbsconError
from abscon.exchange.lines import Line, Origin, Placement
from abscon.exchange.origins import setting_conflicts
from abscon.progress import Progress
from abscon.store.samples import Sample
from abscon.tasks import Entry, Question


@dataclass(slots=True)
class StagedQuestion:
    """All the lines of one question."""

    entries: list[Entry]
    """The first line's, and any that gives another gold answer."""
    placement: Placement | None
    offsets: list[int] = field(default_factory=list)
    """Where each line's samples are parked."""


@dataclass(frozen=True)
class StagedFile:
    origin: Origin
    questions: list[StagedQuestion]
    spool: IO[bytes]

    def load(self, staged: StagedQuestion) -> tuple[str | None, list[Sample]]:
        """The question's prompt tail, and the samples of all its lines."""
        tail, samples = None, []
        for offset in staged.offsets:
            self.spool.seek(offset)
            line_tail, line_samples = pickle.load(self.spool)
            tail = line_tail if tail is None else tail
            samples += line_samples
        return tail, samples

    def question(self, staged: StagedQuestion, kind: Kind) -> Question:
        """With the gold answer that its lines agree on. Its id is empty if the file gives none."""
        first = staged.entries[0]
        gold, gold_place = None, ""
        for entry in staged.entries:
            other = _gold(entry, kind, exported=kind == self.origin.kind)
            if other is None:
                continue
            if gold is None:
                gold, gold_place = other, entry.where
            elif not same_answer(gold, other, kind):
                raise AbsconError(
                    f"{entry.where}: the answer is {other[:60]!r}, but the same question has "
                    f"{gold[:60]!r} ({gold_place}). Correct or remove one of them."
                )
        return Question(first.id or "", first.text, first.choices, gold, first.type)


def stage(lines: Iterable[Line], path: Path, spool: IO[bytes], progress: Progress) -> StagedFile:
    origin: Origin | None = None
    questions: dict[tuple[str, tuple[str, ...]], StagedQuestion] = {}
    samples = 0
    for line in lines:
        entry = line.entry
        origin = origin or line.origin
        if line.origin is not origin:
            _check_same_origin(origin, line)
        staged = questions.setdefault((entry.text, entry.choices), StagedQuestion([], None))
        if all(entry.gold != earlier.gold for earlier in staged.entries):
            staged.entries.append(entry)
        if line.placement and line.placement.wanted >= (staged.placement or line.placement).wanted:
            staged.placement = line.placement
        staged.offsets.append(spool.tell())
        pickle.dump((line.prompt_tail, line.samples), spool, pickle.HIGHEST_PROTOCOL)
        samples += len(line.samples)
        progress("Reading samples", samples, 0)
    if origin is None or not (samples or origin.kind):
        raise AbsconError(f"{path} holds no samples. Name another file.")
    return StagedFile(origin, list(questions.values()), spool)


def _check_same_origin(origin: Origin, line: Line) -> None:
    if conflicts := setting_conflicts(origin, line.origin):
        raise AbsconError(
            f"{line.entry.where}: the settings differ from those of earlier lines "
            f"({', '.join(conflicts)}). Split the file, and import each part as a run."
        )


def _gold(entry: Entry, kind: Kind, *, exported: bool) -> str | None:
    # An export's answer is canonical already, and free text may not survive a second reading.
    if exported and kind in ("text", "math") and isinstance(entry.gold, str):
        return entry.gold
    return entry.question(kind, "").gold
