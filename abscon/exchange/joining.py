"""Add questions and samples to a run that may have some of them. Import and merge share this."""

from dataclasses import dataclass, replace

from abscon.errors import AbsconError
from abscon.exchange.lines import Origin
from abscon.sampling.job import Job
from abscon.store import Store
from abscon.store.exchange import set_created_at
from abscon.store.questions import (
    QuestionEntry,
    StoredQuestion,
    put_questions,
    retire_questions,
)
from abscon.store.runs import Run, count_run, create_run, get_run, set_state
from abscon.store.samples import Sample, add_samples, list_samples, restore_token_values


class Conflict(AbsconError):
    """These samples cannot share a run with those that it has."""


@dataclass
class Tally:
    """What an import or a merge did to one run."""

    questions: int = 0
    samples: int = 0
    known_samples: int = 0
    """Samples that the run had already."""
    other_golds: int = 0
    """Questions that came with another gold answer than the run had."""

    @property
    def summary(self) -> str:
        added = (
            f"added {_counted(self.samples, 'sample')} and {_counted(self.questions, 'question')}"
        )
        known = _counted(self.known_samples, "sample")
        return f"{added}; it had {known} already" if self.known_samples else added


def _counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def origin_of(run: Run) -> Origin:
    job = Job.of(run)
    portable = Job(source=job.source, columns=job.columns, chosen=job.chosen)
    return Origin(run.settings, run.kind, run.prompt_prefix, run.created_at, portable)


def setting_conflicts(one: Origin, other: Origin) -> list[str]:
    """The settings that keep two sets of samples apart."""
    conflicts = one.settings.differences(other.settings)
    if one.settings.backend == other.settings.backend == "import" and "dataset" in conflicts:
        conflicts.remove("dataset")  # which is only the name of a file
    if one.prompt_prefix != other.prompt_prefix and "prompt" not in conflicts:
        conflicts.append("prompt")
    return conflicts


def start_run(store: Store, name: str, origin: Origin) -> Run:
    assert origin.kind
    run = create_run(store, name, origin.kind, origin.settings, prompt_prefix=origin.prompt_prefix)
    if origin.created_at:
        set_created_at(store, run, origin.created_at)
    origin.job.save(store, run)
    return get_run(store, name)


def join_question(
    store: Store,
    run: Run,
    entry: QuestionEntry,
    before: StoredQuestion | None,
    samples: list[Sample],
    tally: Tally,
    *,
    retired: bool = False,
) -> None:
    """`before` is the question as the run has it. It keeps its id, place and standing."""
    if before:
        entry, retired = _updated(before, entry), before.retired
    if before and entry == entry_of(before):
        stored = before
    else:
        [stored] = put_questions(store, run, [entry])
        if retired:
            retire_questions(store, run, [stored.key])
    fresh = _fresh_samples(store, run, stored, samples)
    tally.questions += before is None
    tally.samples += add_samples(store, run, ((stored, sample) for sample in fresh))
    tally.known_samples += len(samples) - len(fresh)


def entry_of(stored: StoredQuestion) -> QuestionEntry:
    return QuestionEntry(stored.question, stored.position, stored.wanted, stored.prompt_tail)


def golds_differ(before: StoredQuestion | None, gold: str | None) -> bool:
    return bool(before and gold is not None and before.question.gold not in (None, gold))


def settle_state(store: Store, run: Run) -> None:
    """A run that lacks samples is paused. One that a worker is to serve is left to the worker."""
    counts = count_run(store, run)
    if run.state not in ("queued", "running"):
        if counts.finished_questions == counts.questions:
            set_state(store, run, "done")
        elif run.state == "done":
            set_state(store, run, "paused")


def _updated(before: StoredQuestion, entry: QuestionEntry) -> QuestionEntry:
    known, given = before.question, entry.question
    if None not in (before.prompt_tail, entry.prompt_tail) and (
        before.prompt_tail != entry.prompt_tail
    ):
        raise Conflict(f"question {known.id[:60]!r} was put with another prompt")
    gold = known.gold if given.gold is None else given.gold
    return QuestionEntry(
        replace(known, gold=gold, type=known.type or given.type),
        before.position,
        max(before.wanted, entry.wanted),
        entry.prompt_tail if before.prompt_tail is None else before.prompt_tail,
    )


def _fresh_samples(
    store: Store, run: Run, stored: StoredQuestion, samples: list[Sample]
) -> list[Sample]:
    held = list_samples(store, stored.key) if stored.sample_count else []
    keys = {one.sample.index: one.key for one in held}
    known = {one.sample.index: one.sample for one in held}
    fresh: dict[int, Sample] = {}
    for sample in samples:
        other = known.get(sample.index) or fresh.get(sample.index)
        if other and identity(other) != identity(sample):
            raise Conflict(
                f"question {stored.question.id[:60]!r} would have two different samples "
                f"under index {sample.index}"
            )
        adds_token_values = other and sample.logprobs and not other.logprobs
        if sample.index not in known:
            if not other or adds_token_values:
                fresh[sample.index] = sample
        elif adds_token_values and other and other.mean_logprob is not None:
            restore_token_values(store, run, keys[sample.index], sample)
    return list(fresh.values())


def identity(sample: Sample) -> tuple[str, str | None, float | None]:
    """What makes two samples the same. Log-probabilities do not: they vary with the batch."""
    return sample.text, sample.reasoning, sample.temperature
