"""Embed now and then while sampling goes on, so that a long run can be analysed before its end."""

import logging
import math
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from abscon.errors import AbsconError
from abscon.progress import Progress
from abscon.store import StoreBusy

EMBED_SECONDS = 60.0
_LOOK_SECONDS = 0.5

log = logging.getLogger(__name__)


class _Ended(Exception):
    """Sampling has ended, and the worker embeds the rest itself."""


class InterimEmbedding:
    def __init__(self, embed: Callable[[Progress], None]) -> None:
        self._embed = embed
        self._due = time.monotonic() + EMBED_SECONDS

    def embed_if_due(self, progress: Progress) -> None:
        if time.monotonic() < self._due:
            return
        try:
            with suppress(StoreBusy):
                self._embed(progress)
            self._due = time.monotonic() + EMBED_SECONDS
        except AbsconError as error:
            log.warning(f"Sampling goes on, and embedding is tried again at its end. {error}")
            self._due = math.inf

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """Leaving the block waits for the featurizer to load or end a batch, and no longer."""
        ended = threading.Event()

        def stop_if_ended(what: str, done: int, total: int) -> None:
            if ended.is_set():
                raise _Ended

        def keep_embedding() -> None:
            with suppress(_Ended):
                while not ended.wait(_LOOK_SECONDS):
                    self.embed_if_due(stop_if_ended)

        with ThreadPoolExecutor(1, "embedder") as thread:
            embedding = thread.submit(keep_embedding)
            try:
                yield
            finally:
                ended.set()
        embedding.result()
