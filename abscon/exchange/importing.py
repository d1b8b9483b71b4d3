"""Put a file's samples into a run, all or nothing."""

import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from abscon.answers import Kind
from abscon.errors import AbsconError
from abscon.exchange.formats import read_lines
from abscon.exchange.joining import Conflict, Joiner, Tally
from abscon.exchange.lines import Origin
from abscon.exchange.origins import start_run
from abscon.exchange.prompt_text import with_examples
from abscon.exchange.repeats import beyond_chance, repeated_count
from abscon.exchange.staging import StagedFile, StagedQuestion, stage
from abscon.progress import Progress, no_progress
from abscon.store import Store, open_store
from abscon.store.embeddings import Features, keep_features, kept_features
from abscon.store.exchange import filling
from abscon.store.questions import QuestionEntry
from abscon.store.runs import Run, find_run, get_run
from abscon.store.samples import Sample
from abscon.tasks import Columns, Question, entries_kind, read_prompt
from abscon.tasks.files import user_path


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
    prompt: Path | None = None,
    columns: Columns | None = None,
    featurizer: str | None = None,
    progress: Progress = no_progress,
) -> Imported:
    """A store that `db` names is made only if the import succeeds.

    The featurizer must load, and is then kept on the run; `embed_run` makes its embeddings.
    """
    path = user_path(path)
    try:
        with tempfile.TemporaryFile() as spool:
            file = stage(read_lines(path, columns or Columns()), path, spool, progress)
            origin = _with_model(replace(file.origin, kind=kind or file.origin.kind), model)
            origin = with_examples(origin, read_prompt(prompt) if prompt else None)
            if featurizer and not _is_kept(db, name, featurizer):
                from abscon.embedding.featurizer import load_featurizer

                progress(f"Loading {featurizer}", 0, 0)
                load_featurizer(featurizer, "auto").embed(["A trial."])
            with filling(db) as store:
                run = find_run(store, name) or start_run(store, name, _with_kind(origin, file))
                tally = _store_file(Joiner(store, run, origin, relabel=True), file, progress)
                if featurizer:
                    keep_features(store, run, Features(featurizer))
    except Conflict as conflict:
        raise AbsconError(
            f"{path} cannot go into the run {name!r}: {conflict}. Import it under another --run."
        ) from None
    except OSError as error:
        if error.filename:  # The temporary file has no name.
            raise AbsconError(
                f"Cannot use {error.filename}: {error.strerror}. Check the path."
            ) from None
        raise AbsconError(
            f"Could not write a temporary file ({error.strerror}). Set TMPDIR to a roomy folder."
        ) from None
    return Imported(store, get_run(store, name), tally)


def _is_kept(db: Store | Path | str, name: str, featurizer: str) -> bool:
    """Then it has loaded before, and an import with nothing to embed need not wait for torch."""
    if not isinstance(db, Store) and not Path(db).expanduser().exists():
        return False
    store = db if isinstance(db, Store) else open_store(db, create=True)
    run = find_run(store, name)
    return run is not None and Features(featurizer) in kept_features(store, run)


def _with_kind(origin: Origin, file: StagedFile) -> Origin:
    entries = [entry for staged in file.questions for entry in staged.entries]
    return replace(origin, kind=origin.kind or entries_kind(entries))


def _with_model(origin: Origin, model: str | None) -> Origin:
    named = origin.settings.model
    if model and named and model != named:
        raise AbsconError(f"The file names its model, {named[:80]!r}. Leave out --model.")
    return replace(origin, settings=replace(origin.settings, model=named or model))


def _store_file(joiner: Joiner, file: StagedFile, progress: Progress) -> Tally:
    questions = [(staged, file.question(staged, joiner.run.kind)) for staged in file.questions]
    is_copy = all(staged.placement or _lines_up(joiner, file, staged, q) for staged, q in questions)
    for done, (staged, question) in enumerate(questions):
        progress("Storing questions", done, len(questions))
        tail, samples = file.load(staged)
        if place := staged.placement:
            entry = QuestionEntry(question, place.position, place.wanted, tail)
            joiner.add(entry, samples, retired=place.retired)
        else:
            held = joiner.held_samples(question)
            new = _new_samples(held, samples, is_copy)
            joiner.tally.known_samples += len(samples) - len(new)
            joiner.add(
                QuestionEntry(question, joiner.next_position, len(held) + len(new), tail), new
            )
    return joiner.finish()


def _lines_up(joiner: Joiner, file: StagedFile, staged: StagedQuestion, question: Question) -> bool:
    """Whether the file repeats the run's samples of this question, if both have any."""
    held = joiner.held_samples(question)
    given = file.load(staged)[1] if held else []
    return not given or repeated_count(held, given) > 0


def _new_samples(held: list[Sample], given: list[Sample], is_copy: bool) -> list[Sample]:
    """Under the next free indices. `is_copy` says that the whole file lines up with the run."""
    repeated = repeated_count(held, given) if held else 0
    if not (is_copy or beyond_chance(given[:repeated])):
        repeated = 0
    first = held[-1].index + 1 if held else 0
    return [
        sample if sample.index == index else replace(sample, index=index)
        for index, sample in enumerate(given[repeated:], first)
    ]
