"""The thread that stores finished samples, so that sampling never waits for a commit."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Self

from abscon.sampling.patience import impatient
from abscon.store import Store, StoreBusy
from abscon.store.questions import get_question, settle_questions
from abscon.store.runs import Run, State, count_run, current_run, set_state
from abscon.store.samples import Sample, add_samples

COMMIT_SECONDS = 1.0
MAX_SAMPLES_WAITING = 20_000
MAX_CHARACTERS_WAITING = 32_000_000
_QUIET_TRIES = 5
"""Reading a large store takes abscon itself a few seconds, which is no news."""
_SAMPLES_PER_COMMIT = 2_000
_CHARACTERS_PER_COMMIT = 200_000

log = logging.getLogger(__name__)


class Finished(NamedTuple):
    key: int
    """The question's."""
    sample: Sample
    settles: bool
    """Whether the question needs no more samples, though it has fewer than it wanted."""

    @property
    def characters(self) -> int:
        return len(self.sample.text) + len(self.sample.reasoning or "")


class Writer:
    """Leaving the `with` block stores whatever is waiting."""

    def __init__(self, store: Store, run: Run) -> None:
        self.store = impatient(store)
        self.run = run
        self.counts = count_run(store, run)
        self.state: State = "running"
        """As last read: other processes pause or cancel a run by changing it."""
        self._failed_tries = 0
        self._error: BaseException | None = None
        self._waiting: deque[Finished] = deque()
        # Each total is raised by one thread only, so neither needs a lock.
        self._characters_put = self._characters_stored = 0
        self._closing = False
        self._hurry = threading.Event()
        self._ended = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._keep_storing, name="writer", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._closing = True
        self._hurry.set()
        if self.blocked and self._waiting:
            log.warning(f"{len(self._waiting)} samples wait for the store; Ctrl-C now loses them.")
        while not self._ended.is_set():
            try:
                self._ended.wait(0.1)
            except KeyboardInterrupt:
                if self.blocked:
                    raise
        self.check()

    def put(self, finished: Finished) -> None:
        self._waiting.append(finished)
        self._characters_put += finished.characters

    @property
    def full(self) -> bool:
        characters = self._characters_put - self._characters_stored
        return len(self._waiting) >= MAX_SAMPLES_WAITING or characters >= MAX_CHARACTERS_WAITING

    @property
    def empty(self) -> bool:
        return not self._waiting

    @property
    def blocked(self) -> bool:
        return self._failed_tries > 0

    def hurry(self) -> None:
        if not self.blocked:
            self._hurry.set()

    def check(self) -> None:
        if self._error is not None:
            raise self._error

    def _keep_storing(self) -> None:
        try:
            pause = COMMIT_SECONDS
            while not (self._closing and self.empty):
                self._hurry.wait(pause)
                self._hurry.clear()
                started = time.monotonic()
                self._try_to_store()
                pause = max(COMMIT_SECONDS - (time.monotonic() - started), COMMIT_SECONDS / 4)
        except BaseException as error:
            self._error = error
        finally:
            self._ended.set()

    def _try_to_store(self) -> None:
        try:
            for batch in _batches(self._waiting.copy()):
                self._store(batch)
            self._read_back()
        except StoreBusy:
            self._failed_tries += 1
            if self._failed_tries == _QUIET_TRIES:
                log.warning(
                    f"Another program holds {self.store.path}; "
                    "finished samples wait in memory until it lets go."
                )
        else:
            if self._failed_tries >= _QUIET_TRIES:
                log.info(f"{self.store.path} is free again.")
            self._failed_tries = 0

    def _store(self, batch: list[Finished]) -> None:
        with self.store.write():
            # Read again: a gold answer may have been corrected since sampling began.
            run = current_run(self.store, self.run)
            now = {key: get_question(self.store, key) for key in {one.key for one in batch}}
            add_samples(self.store, run, [(now[one.key], one.sample) for one in batch])
            settle_questions(self.store, run, [one.key for one in batch if one.settles])
        for _ in batch:
            self._characters_stored += self._waiting.popleft().characters

    def _read_back(self) -> None:
        with self.store.read():
            state = current_run(self.store, self.run).state
            self.counts = count_run(self.store, self.run)
        if state != "queued":
            self.state = state
        elif self.state == "running":
            # It was paused and resumed before this worker noticed.
            with self.store.write():
                if current_run(self.store, self.run).state == "queued":
                    set_state(self.store, self.run, "running")


def _batches(waiting: Iterable[Finished]) -> Iterator[list[Finished]]:
    """Each fits SQLite's page cache. A larger one would wait for a reader at every insert."""
    batch: list[Finished] = []
    characters = 0
    for finished in waiting:
        batch.append(finished)
        characters += finished.characters
        if len(batch) == _SAMPLES_PER_COMMIT or characters >= _CHARACTERS_PER_COMMIT:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch
