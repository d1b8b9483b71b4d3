"""Put a file's samples into a run, all or nothing."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

from abscon.answers import Kind
from abscon.errors import AbsconError
from abscon.exchange.formats import read_lines
from abscon.exchange.joining import (
    Conflict,
    Tally,
    golds_differ,
    join_question,
    origin_of,
    setting_conflicts,
    settle_state,
    start_run,
)
from abscon.exchange.lines import Origin
from abscon.exchange.repeats import beyond_chance, repeated_count
from abscon.exchange.staging import StagedFile, stage
from abscon.progress import Progress, no_progress
from abscon.store import Store
from abscon.store.exchange import filling
from abscon.store.questions import QuestionEntry, StoredQuestion, list_questions
from abscon.store.runs import Run, find_run, get_run
from abscon.store.samples import Sample, list_samples
from abscon.tasks import Columns, Question, entries_kind


@dataclass(frozen=True)
class Imported:
    store: Store
    run: Run
    tally: Tally


def import_file(
    db: Store | Path | str,
    path: Path | str,
    name: str,
    *,
    kind: Kind | None = None,
    model: str | None = None,
    columns: Columns | None = None,
    progress: Progress = no_progress,
) -> Imported:
    """Import without embedding. A store that `db` names is made only if the import succeeds."""
    path = Path(path)
    try:
        with tempfile.TemporaryFile() as spool:
            file = stage(read_lines(path, columns or Columns()), path, spool, progress)
            with filling(db) as store:
                run = _find_or_start(store, name, file, kind, model)
                tally = _store_file(store, run, file, progress)
                settle_state(store, run)
    except Conflict as conflict:
        raise AbsconError(
            f"{path} cannot go into the run {name!r}: {conflict}. Import it under another --run."
        ) from None
    except OSError as error:
        raise AbsconError(
            f"Could not write a temporary file ({error.strerror}). Set TMPDIR to a roomy folder."
        ) from None
    return Imported(store, get_run(store, name), tally)


def _find_or_start(
    store: Store, name: str, file: StagedFile, kind: Kind | None, model: str | None
) -> Run:
    origin = _with_model(file.origin, model)
    kind = kind or origin.kind
    run = find_run(store, name)
    if run is None:
        entries = [entry for staged in file.questions for entry in staged.entries]
        return start_run(store, name, replace(origin, kind=kind or entries_kind(entries)))
    if conflicts := setting_conflicts(origin_of(run), origin):
        raise Conflict(f"their settings differ ({', '.join(conflicts)})")
    if kind and kind != run.kind:
        raise Conflict(f"the run's answers are of the kind {run.kind}, not {kind}")
    return run


def _with_model(origin: Origin, model: str | None) -> Origin:
    named = origin.settings.model
    if model and named and model != named:
        raise AbsconError(f"The file names its model, {named[:80]!r}. Leave out --model.")
    return replace(origin, settings=replace(origin.settings, model=named or model))


def _store_file(store: Store, run: Run, file: StagedFile, progress: Progress) -> Tally:
    held = list_questions(store, run, retired_too=True)
    by_content = {(one.question.text, one.question.choices): one for one in held}
    questions = [file.question(staged, run.kind) for staged in file.questions]
    earlier = [by_content.get((question.text, question.choices)) for question in questions]
    exported = file.questions[0].placement is not None
    is_copy = not exported and _lines_up(store, file, earlier)
    positions = count(max((one.position + 1 for one in held), default=0))
    ids = _Ids({one.question.id for one in held})
    tally = Tally()
    for done, (staged, question, before) in enumerate(
        zip(file.questions, questions, earlier, strict=True)
    ):
        progress("Storing questions", done, len(questions))
        tail, samples = file.load(staged)
        if place := staged.placement:
            entry = QuestionEntry(question, place.position, place.wanted, tail)
        else:
            samples = _numbered(_held_samples(store, before), samples, is_copy, tally)
            position = before.position if before else next(positions)
            wanted = len(samples) + (before.sample_count if before else 0)
            entry = QuestionEntry(
                question if before else ids.given_to(question, position), position, wanted, tail
            )
        tally.other_golds += golds_differ(before, question.gold)
        join_question(
            store, run, entry, before, samples, tally, retired=bool(place and place.retired)
        )
    return tally


def _held_samples(store: Store, question: StoredQuestion | None) -> list[Sample]:
    return [one.sample for one in list_samples(store, question.key)] if question else []


def _lines_up(store: Store, file: StagedFile, earlier: list[StoredQuestion | None]) -> bool:
    """Whether the file repeats the run's samples on every question that both have sampled."""
    for staged, before in zip(file.questions, earlier, strict=True):
        if held := _held_samples(store, before):
            _, samples = file.load(staged)
            if samples and not repeated_count(held, samples):
                return False
    return True


def _numbered(held: list[Sample], given: list[Sample], is_copy: bool, tally: Tally) -> list[Sample]:
    """The samples that are new, under the next free indices."""
    repeated = repeated_count(held, given) if held else 0
    if not (is_copy or beyond_chance(given[:repeated])):
        repeated = 0
    tally.known_samples += repeated
    first = held[-1].index + 1 if held else 0
    return [
        sample if sample.index == index else replace(sample, index=index)
        for index, sample in enumerate(given[repeated:], first)
    ]


class _Ids:
    """Gives each new question an id that no other question of the run has."""

    def __init__(self, taken: set[str]) -> None:
        self._taken = taken
        self._suffixes: dict[str, Iterator[int]] = {}

    def given_to(self, question: Question, position: int) -> Question:
        wanted = free = question.id or str(position + 1)
        while free in self._taken:
            free = f"{wanted}-{next(self._suffixes.setdefault(wanted, count(2)))}"
        self._taken.add(free)
        return question if free == question.id else replace(question, id=free)
