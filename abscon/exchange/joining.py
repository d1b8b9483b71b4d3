"""Add questions and samples to a run that may have some of them. Import and merge share this."""

from dataclasses import dataclass, replace

from abscon.errors import AbsconError
from abscon.exchange.lines import Origin
from abscon.exchange.origins import origin_of, setting_conflicts
from abscon.store import Store
from abscon.store.questions import (
    QuestionEntry,
    StoredQuestion,
    list_questions,
    put_questions,
    retire_questions,
)
from abscon.store.runs import Run, count_run, set_state
from abscon.store.samples import Sample, add_samples, list_samples, restore_token_values
from abscon.tables import count_of
from abscon.tasks import Question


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
            f"added {count_of(self.samples, 'sample')} and {count_of(self.questions, 'question')}"
        )
        known = count_of(self.known_samples, "sample")
        return f"{added}; it had {known} already" if self.known_samples else added


class Joiner:
    """Adds to one run, within the caller's write. Each question is given to it once."""

    def __init__(self, store: Store, run: Run, origin: Origin, *, relabel: bool) -> None:
        """With `relabel`, a gold answer that is given replaces another that the run has."""
        if conflicts := setting_conflicts(origin_of(run), origin):
            raise Conflict(f"their settings differ ({', '.join(conflicts)})")
        self.store, self.run, self.relabel = store, run, relabel
        self.tally = Tally()
        held = list_questions(store, run, retired_too=True)
        self.next_position = max((one.position + 1 for one in held), default=0)
        self._held = {(one.question.text, one.question.choices): one for one in held}
        self._last_suffixes = {one.question.id: 1 for one in held if not one.retired}

    def held(self, question: Question) -> StoredQuestion | None:
        """The question as the run had it at the start."""
        return self._held.get((question.text, question.choices))

    def held_samples(self, question: Question) -> list[Sample]:
        held = self.held(question)
        return [one.sample for one in list_samples(self.store, held.key)] if held else []

    def add(self, entry: QuestionEntry, samples: list[Sample], *, retired: bool = False) -> None:
        """A question that the run has keeps its id, its place and its standing."""
        if stored := self.held(entry.question):
            entry = self._updated(stored, entry)
            if entry != entry_of(stored):
                stored = self._put(entry, stored.retired)
        else:
            stored = self._put(entry if retired else self._with_free_id(entry), retired)
            self.next_position = max(self.next_position, entry.position + 1)
            self.tally.questions += 1
        fresh = self._fresh(stored, samples)
        self.tally.samples += add_samples(self.store, self.run, ((stored, one) for one in fresh))
        self.tally.known_samples += len(samples) - len(fresh)

    def finish(self) -> Tally:
        """A run that lacks samples is paused. One that a worker is to serve is left to it."""
        counts = count_run(self.store, self.run)
        if self.run.state not in ("queued", "running"):
            if counts.finished_questions == counts.questions:
                set_state(self.store, self.run, "done")
            elif self.run.state == "done":
                set_state(self.store, self.run, "paused")
        return self.tally

    def _put(self, entry: QuestionEntry, retired: bool) -> StoredQuestion:
        [stored] = put_questions(self.store, self.run, [entry])
        if retired:
            retire_questions(self.store, self.run, [stored.key])
        return stored

    def _with_free_id(self, entry: QuestionEntry) -> QuestionEntry:
        wanted = free = entry.question.id or str(entry.position + 1)
        while free in self._last_suffixes:
            self._last_suffixes[wanted] += 1
            free = f"{wanted}-{self._last_suffixes[wanted]}"
        self._last_suffixes[free] = 1
        if free == entry.question.id:
            return entry
        return replace(entry, question=replace(entry.question, id=free))

    def _updated(self, held: StoredQuestion, entry: QuestionEntry) -> QuestionEntry:
        known, given = held.question, entry.question
        tail = entry.prompt_tail if held.prompt_tail is None else held.prompt_tail
        if entry.prompt_tail not in (None, tail):
            raise Conflict(f"question {known.id[:60]!r} was put with another prompt")
        gold = given.gold if known.gold is None else known.gold
        if given.gold not in (None, gold):
            self.tally.other_golds += 1
            gold = given.gold if self.relabel else gold
        question = replace(known, gold=gold, type=known.type or given.type)
        return QuestionEntry(question, held.position, max(held.wanted, entry.wanted), tail)

    def _fresh(self, stored: StoredQuestion, samples: list[Sample]) -> list[Sample]:
        """Those whose index is free. A repeat can still supply missing per-token values."""
        rows = list_samples(self.store, stored.key) if stored.sample_count else []
        held = {one.sample.index: one for one in rows}
        fresh: dict[int, Sample] = {}
        for sample in samples:
            row = held.get(sample.index)
            other = row.sample if row else fresh.setdefault(sample.index, sample)
            if identity(other) != identity(sample):
                raise Conflict(
                    f"question {stored.question.id[:60]!r} would have two different samples "
                    f"under index {sample.index}"
                )
            if sample.logprobs and other.mean_logprob is not None and not other.logprobs:
                if row:
                    restore_token_values(self.store, self.run, row.key, sample)
                else:
                    fresh[sample.index] = sample
        return list(fresh.values())


def entry_of(stored: StoredQuestion) -> QuestionEntry:
    return QuestionEntry(stored.question, stored.position, stored.wanted, stored.prompt_tail)


def identity(sample: Sample) -> tuple[str, str | None, float | None]:
    """What makes two samples the same. Log-probabilities do not: they vary with the batch."""
    return sample.text, sample.reasoning, sample.temperature
