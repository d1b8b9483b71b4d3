"""Write a run's samples: as JSON Lines that import back, or as CSV."""

from collections.abc import Iterator
from typing import Any

from abscon.errors import AbsconError
from abscon.exchange.origin_json import ORIGIN_KEY, write_origin
from abscon.exchange.public_text import PublicText
from abscon.exchange.sample_json import write_sample
from abscon.progress import Progress, no_progress
from abscon.store import Store
from abscon.store.questions import StoredQuestion, list_questions
from abscon.store.runs import Run
from abscon.store.samples import StoredSample, list_samples
from abscon.tasks import PUBLIC_DATASETS, Question, format_question

Row = dict[str, Any]

QUESTION_COLUMNS = ("question", "choices", "gold", "type")
SAMPLE_COLUMNS = (
    *("run", "model", "dataset", "question_id", *QUESTION_COLUMNS, "sample_index", "temperature"),
    *("rationale", "reasoning", "answer", "correct", "finish_reason", "tokens", "mean_logprob"),
)


def question_lines(
    store: Store,
    run: Run,
    *,
    question_text: bool = True,
    token_values: bool = True,
    progress: Progress = no_progress,
) -> Iterator[Row]:
    """One object a question. The first also holds the run's settings."""
    public = {} if question_text else public_questions(run)
    origin = {ORIGIN_KEY: write_origin(run)}
    for stored, samples in _questions(store, run, progress, retired_too=True):
        original = public.get(stored.question.fingerprint)
        yield {
            **origin,
            "id": stored.question.id,
            **(_reference(stored, original) if original else _content(stored)),
            "position": stored.position,
            "wanted": stored.wanted,
            **({"retired": True} if stored.retired else {}),
            "samples": [write_sample(one, token_values=token_values) for one in samples],
        }
        origin = {}


def sample_rows(store: Store, run: Run, *, progress: Progress = no_progress) -> Iterator[Row]:
    """One row a sample, under `SAMPLE_COLUMNS`."""
    shared = {"run": run.name, "model": run.settings.model, "dataset": run.settings.dataset}
    for stored, samples in _questions(store, run, progress, retired_too=False):
        for one in samples:
            yield {
                **shared,
                **question_cells(stored.question),
                "sample_index": one.sample.index,
                "temperature": one.sample.temperature,
                "rationale": one.sample.text,
                "reasoning": one.sample.reasoning,
                "answer": one.answer.value if one.answer else None,
                "correct": None if one.correct is None else int(one.correct),
                "finish_reason": one.sample.finish_reason,
                "tokens": one.sample.tokens,
                "mean_logprob": one.mean_logprob,
            }


def question_cells(question: Question) -> Row:
    return {
        "question_id": question.id,
        "question": question.text,
        "choices": question.choices or None,
        "gold": question.gold,
        "type": question.type,
    }


def public_questions(run: Run) -> dict[str, Question]:
    if run.settings.dataset not in PUBLIC_DATASETS or run.settings.backend == "import":
        raise AbsconError(
            f"The run {run.name!r} was not sampled on {', '.join(PUBLIC_DATASETS)}, so import "
            "could not join its questions back. Export it with them."
        )
    return PublicText(run.settings.dataset, run.kind).questions


def _questions(
    store: Store, run: Run, progress: Progress, *, retired_too: bool
) -> Iterator[tuple[StoredQuestion, list[StoredSample]]]:
    """The store is not held between questions, so a slow reader of the export blocks nobody."""
    questions = list_questions(store, run, retired_too=retired_too)
    if not questions:
        raise AbsconError(f"The run {run.name!r} has no questions; `abscon runs` lists the others.")
    for done, stored in enumerate(questions):
        progress("Exporting questions", done, len(questions))
        samples = list_samples(store, stored.key)
        if len(samples) < stored.sample_count:
            raise AbsconError(f"The run {run.name!r} was deleted meanwhile; export another.")
        yield stored, samples


def _content(stored: StoredQuestion) -> Row:
    question = stored.question
    values = {
        "question": question.text,
        "choices": question.choices or None,
        "answer": question.gold,
        "type": question.type,
        "prompt_tail": stored.prompt_tail,
    }
    return {key: value for key, value in values.items() if value is not None}


def _reference(stored: StoredQuestion, original: Question) -> Row:
    """Only what the data set cannot supply."""
    question = stored.question
    values: Row = {"fingerprint": question.fingerprint}
    if question.gold != original.gold:
        values["answer"] = question.gold
    if question.type != original.type:
        values["type"] = question.type
    if stored.prompt_tail is not None:
        values["prompt_around"] = stored.prompt_tail.split(format_question(question))
        if len(values["prompt_around"]) == 1:
            raise AbsconError(
                f"The prompt rewrites question {question.id[:60]!r}, so its text cannot be left "
                "out. Export the run with its questions."
            )
    return values
