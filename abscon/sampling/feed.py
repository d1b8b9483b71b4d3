"""Hand a back end the samples that are due, and pass on what it makes."""

import logging
import time
from collections import deque
from collections.abc import Callable

from abscon.answers import extract_answer
from abscon.sampling.backend import Request
from abscon.sampling.goals import due_questions
from abscon.sampling.schedules import draw
from abscon.sampling.waves import next_wave
from abscon.sampling.writer import Finished, Writer
from abscon.store import Store
from abscon.store.questions import StoredQuestion, settle_questions
from abscon.store.runs import Run
from abscon.store.samples import Sample, stored_answers

MAX_DRAWS_PER_REQUEST = 128

log = logging.getLogger(__name__)


class RunFeed:
    """The `Feed` for the questions that are due when it is made."""

    def __init__(self, store: Store, run: Run, writer: Writer, poll: Callable[[], None]) -> None:
        self.run = run
        self.writer = writer
        self.poll = poll
        with store.read():
            due = due_questions(store, run)
            self._answers = {
                stored.key: stored_answers(store, stored.key) if stored.sample_count else {}
                for stored in due
            }
        # A merge or an import may have brought the samples that settle a question.
        settled = {stored.key for stored in due if not self._wave(stored)}
        settle_questions(store, run, settled)
        self._unstarted = deque(stored for stored in due if stored.key not in settled)
        self._ready: deque[Request] = deque()
        self._awaited: dict[int, set[int]] = {}
        self.remaining = sum(stored.wanted - stored.sample_count for stored in self._unstarted)
        """At most: questions may settle early."""
        self.delivered = 0
        self.started: float | None = None
        """When the back end was ready for its first request."""

    def take(self) -> Request | None:
        self.started = self.started or time.monotonic()
        if not self._ready and self._unstarted:
            stored = self._unstarted.popleft()
            self._request(stored, self._wave(stored))
        return self._ready.popleft() if self._ready else None

    def deliver(self, request: Request, sample: Sample) -> None:
        stored = request.question
        answers = self._answers[stored.key]
        answers[sample.index] = self._answer(stored, sample)
        self._awaited[stored.key].remove(sample.index)
        spared = 0
        if not self._awaited[stored.key]:
            if wave := self._wave(stored):
                self._request(stored, wave)
            else:
                spared = stored.wanted - len(answers)
                del self._answers[stored.key], self._awaited[stored.key]
        self.writer.put(Finished(stored.key, sample, settles=spared > 0))
        self.delivered += 1
        self.remaining -= 1 + spared
        self._wait_for_room()

    def _wave(self, stored: StoredQuestion) -> list[int]:
        return next_wave(self.run, self._answers[stored.key], stored.wanted)

    def _request(self, stored: StoredQuestion, wave: list[int]) -> None:
        self._awaited[stored.key] = set(wave)
        draws = tuple(draw(self.run.settings, stored.question, index) for index in wave)
        for start in range(0, len(draws), MAX_DRAWS_PER_REQUEST):
            self._ready.append(Request(stored, draws[start : start + MAX_DRAWS_PER_REQUEST]))

    def _answer(self, stored: StoredQuestion, sample: Sample) -> str | None:
        """Only a stopping rule needs the answer before the writer has read it."""
        if self.run.settings.stopping is None:
            return None
        choices = stored.question.choices
        answer = extract_answer(sample.text, self.run.kind, choices, sample.finish_reason)
        return answer.value if answer else None

    def _wait_for_room(self) -> None:
        said = False
        while self.writer.full:
            if self.writer.blocked and not said:
                said = True
                log.warning(
                    f"Sampling is paused until another program lets go of "
                    f"{self.writer.store.path}; end its transaction to go on."
                )
            self.writer.hurry()
            self.poll()
            time.sleep(0.05)
