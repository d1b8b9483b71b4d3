"""Decode many rows together: refill, run one step, advance, retire."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from abscon.engine import draft
from abscon.engine.choice import Outcome, choose
from abscon.engine.hardware import free_memory, is_out_of_memory
from abscon.engine.packed import PackedModel, Span
from abscon.engine.row import Ending, Row
from abscon.errors import AbsconError

_MEMORY_RESERVE = 2**28
_LONGEST_GUESS = 8


@dataclass
class Limits:
    samples: int
    """In flight at once."""
    step_tokens: int
    guess_up_to: int
    """A step with fewer tokens than this is filled with guesses."""


class Batch:
    def __init__(self, model: PackedModel, ending: Ending, limits: Limits) -> None:
        self.model = model
        self.cache = model.cache
        self.ending = ending
        self.limits = limits
        self.running: list[Row] = []
        self.waiting: deque[Row] = deque()
        self._prefix = b""
        self._typical_length = min(ending.rules.max_tokens, 64.0)
        self._mark_slots()

    def read_prefix(self, tokens: list[int]) -> None:
        self._prefix = draft.as_bytes(tokens)
        while self.model.prefix != tokens:
            with self._shrinking_if_memory_runs_out(min(len(tokens), self.limits.step_tokens)):
                self.model.set_prefix(tokens, self.limits.step_tokens)

    def refill(self, take: Callable[[], list[Row]]) -> None:
        """Admit rows while there is likely to be room for them to grow."""
        samples = sum(len(row.members) for row in self.running)
        room = self.cache.free - sum(len(row.tokens) - len(row.slots) for row in self.running)
        memory_is_short = free_memory(self.cache.device) < _MEMORY_RESERVE
        while samples < self.limits.samples:
            if not self.waiting:
                self.waiting.extend(take())
            if not self.waiting:
                return
            samples += len(self.waiting[0].members)
            room -= len(self.waiting[0].tokens)
            if self.running and (memory_is_short or room < samples * self._typical_length / 2):
                return
            self.running.append(self.waiting.popleft())

    def step(self) -> None:
        spans = self._schedule()
        chosen = None
        with self._shrinking_if_memory_runs_out(sum(len(span.tokens) for span in spans)):
            chosen = self._predict(spans)
        if chosen is None:
            return
        stepped, idle = self.running[: len(spans)], self.running[len(spans) :]
        advanced = [self._advance(*work, chosen) for work in zip(stepped, spans, strict=False)]
        self.running = [row for rows in advanced for row in rows] + idle
        self._mark_slots()

    def _schedule(self) -> list[Span]:
        """The oldest rows first, so that prompts are read in what room decoding leaves."""
        while self.cache.free < min(len(self.running), self.limits.step_tokens):
            self._set_youngest_aside()
        slots = self.cache.find_free(self.limits.step_tokens)
        unread = sum(len(row.tokens) - len(row.slots) for row in self.running)
        spare = min(self.limits.guess_up_to, len(slots)) - unread
        spans, used = [], 0
        for place, row in enumerate(self.running):
            if used == len(slots):
                break
            tokens = row.tokens[len(row.slots) :][: len(slots) - used]
            caught_up = len(row.slots) + len(tokens) == len(row.tokens)
            guessed = self._guess(row, -(-spare // (len(self.running) - place)))
            spare -= len(guessed)
            tokens += guessed
            new = slots[used : used + len(tokens)]
            spans.append(Span(tokens, np.concatenate([row.slots, new]), caught_up + len(guessed)))
            used += len(tokens)
        return spans

    def _guess(self, row: Row, count: int) -> list[int]:
        count = min(count, _LONGEST_GUESS, self.ending.rules.max_tokens - row.generated - 1)
        if count <= 0 or len(row.members) > 1:
            return []
        return draft.guess(self._prefix, row.tokens, count)

    def _predict(self, spans: list[Span]) -> deque[Outcome]:
        """A token for each prediction of each span, and each member of its row."""
        logits = self.model.forward(spans)
        picks, line = [], 0
        for row, span in zip(self.running, spans, strict=False):
            for position in range(row.generated, row.generated + span.predictions):
                picks += [member.pick(line, position) for member in row.members]
                line += 1
        ending = self.ending
        return deque(choose(logits, picks, ending.rules, ending.codec.vocabulary) if picks else ())

    def _advance(self, row: Row, span: Span, chosen: deque[Outcome]) -> list[Row]:
        """What becomes of a row: itself, its forks where members disagree, or nothing."""
        outcomes = [chosen.popleft() for _ in range(span.predictions * len(row.members))]
        if len(row.members) > 1 and outcomes:
            rows = row.split(outcomes)
        else:
            row.follow(outcomes, guessed=span.tokens[len(row.tokens) - len(row.slots) :])
            rows = [row]
        going = []
        for successor in rows:
            if successor.finished:
                self._typical_length += (successor.generated - self._typical_length) / 32
            else:
                successor.slots = span.slots[: len(successor.tokens) - 1]
                going.append(successor)
        return going

    def _set_youngest_aside(self) -> None:
        """Free its slots. It keeps its tokens, and reads them again when it returns."""
        if len(self.running) == 1:
            raise AbsconError("Too little memory for one sample; lower --max-tokens, or free some.")
        row = self.running.pop()
        row.slots = row.slots[:0]
        self._mark_slots()
        self.waiting.appendleft(row)

    def _mark_slots(self) -> None:
        self.cache.keep_only([row.slots for row in self.running])

    @contextmanager
    def _shrinking_if_memory_runs_out(self, tokens: int) -> Iterator[None]:
        try:
            yield
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if tokens == 1:
                raise AbsconError("Too little memory; free some, or use a smaller model.") from None
            self.limits.step_tokens = tokens // 2
            self.limits.samples = min(self.limits.samples, tokens // 2)
