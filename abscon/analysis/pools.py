"""Give methods the inputs that they need, for one chunk of a run at a time."""

from collections.abc import Iterable
from typing import NamedTuple

from abscon.analysis.checks import Checks
from abscon.analysis.data import RunData
from abscon.analysis.options import features_of
from abscon.methods import Embeddings, Part, Pool, TokenLogprobs
from abscon.methods.arrays import Ints
from abscon.methods.distances import MOST_SAMPLES, Distances
from abscon.store.arrays import load_texts, load_token_logprobs, load_vectors
from abscon.store.embeddings import Features


class _Embedded(NamedTuple):
    embeddings: Embeddings
    distances: Distances


class LongInputs:
    """Loads texts, token log-probabilities and embeddings, and holds those of the latest chunk."""

    _MOST_HELD = 2

    def __init__(self) -> None:
        self._held: dict[tuple[RunData, Features | None], _Embedded | TokenLogprobs] = {}

    @staticmethod
    def of(data: RunData) -> "LongInputs":
        inputs: LongInputs = data.memory.setdefault("long inputs", LongInputs())
        return inputs

    def add_to(self, pool: Pool, chunk: RunData, parts: Iterable[Part], subsets: bool) -> None:
        """`subsets` says that many votes will follow, each on some of a question's samples."""
        for part in parts:
            if "texts" in part.needs and pool.texts is None:
                pool.texts = load_texts(chunk.store, chunk.samples.keys)
            if "token_logprobs" in part.needs and pool.token_logprobs is None:
                pool.token_logprobs = self._token_logprobs(chunk)
            if "embeddings" in part.needs and part.embedding not in pool.embeddings:
                embedded = self._embedded(chunk, features_of(chunk, *part.embedding))
                pool.embeddings[part.embedding] = embedded.embeddings
                if subsets and chunk.counts.max() <= MOST_SAMPLES:
                    pool.distances[part.embedding] = embedded.distances

    def embeddings(self, chunk: RunData, features: Features) -> Embeddings:
        return self._embedded(chunk, features).embeddings

    def _embedded(self, chunk: RunData, features: Features) -> _Embedded:
        held = self._recall(chunk, features)
        if not isinstance(held, _Embedded):
            embeddings = load_embeddings(chunk, features)
            held = _Embedded(embeddings, Distances(*embeddings, chunk.offsets))
            if (embeddings.rows >= 0).all():  # Otherwise more may have come by the next time.
                self._held[chunk, features] = held
        return held

    def _token_logprobs(self, chunk: RunData) -> TokenLogprobs:
        held = self._recall(chunk, None)
        if not isinstance(held, TokenLogprobs):
            held = TokenLogprobs.join(load_token_logprobs(chunk.store, chunk.samples.keys))
            self._held[chunk, None] = held
        return held

    def _recall(
        self, chunk: RunData, features: Features | None
    ) -> _Embedded | TokenLogprobs | None:
        """Make room first if it is not held."""
        held = self._held.get((chunk, features))
        if held is None:
            same_chunk = [item for item in list(self._held.items()) if item[0][0] is chunk]
            self._held = dict(same_chunk[1 - self._MOST_HELD :])
        return held


def load_embeddings(
    data: RunData, features: Features, rows: Ints | slice = slice(None)
) -> Embeddings:
    hashes = data.samples.masked_hashes if features.masked else data.samples.text_hashes
    return Embeddings(*load_vectors(data.store, features.featurizer, hashes[rows]))


def short_pool(chunk: RunData, checks: Checks | None) -> Pool:
    """A pool of the inputs that are already in memory."""
    return Pool(
        chunk.answers,
        chunk.run.kind,
        question=[stored.question.text for stored in chunk.questions],
        temperatures=chunk.samples.temperatures,
        mean_logprobs=chunk.samples.mean_logprobs,
        recomputed=checks.recomputed if checks else None,
        signals=checks.signals if checks else None,
    )
