"""Read many questions' samples at once, as flat arrays: question after question, by index."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import chain
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from abscon.errors import AbsconError
from abscon.progress import Progress, no_progress
from abscon.store.connection import Store

_QUESTIONS_AT_ONCE = 500
_KEYS_AT_ONCE = 900


@dataclass(frozen=True, eq=False)
class SampleColumns:
    """The short fields, one entry a sample. NaN stands for an unknown number."""

    keys: NDArray[np.int64]
    indices: NDArray[np.int32]
    temperatures: NDArray[np.float64]
    tokens: NDArray[np.float32]
    mean_logprobs: NDArray[np.float64]
    cut_off: NDArray[np.bool_]
    text_hashes: NDArray[np.int64]
    masked_hashes: NDArray[np.int64]
    answer_starts: NDArray[np.int32]
    answer_ends: NDArray[np.int32]
    correct: NDArray[np.bool_]
    """False too where there is no gold answer."""
    answers: NDArray[np.object_]
    """Canonical strings, or None."""

    def at(self, rows: slice | NDArray[np.integer[Any]]) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


_COLUMNS = {
    "id": np.int64,
    "sample_index": np.int32,
    "temperature": np.float64,
    "tokens": np.float32,
    "mean_logprob": np.float64,
    "finish_reason IS 'length'": np.bool_,
    "text_hash": np.int64,
    "masked_hash": np.int64,
    "coalesce(answer_start, -1)": np.int32,
    "coalesce(answer_end, -1)": np.int32,
    "correct IS 1": np.bool_,
    "answer": np.object_,
}
_QUERY = f"SELECT {', '.join(_COLUMNS)} FROM sample WHERE question_id = ? ORDER BY sample_index"
_RECORD = np.dtype(list(_COLUMNS.items()))


def load_columns(
    store: Store, question_keys: Sequence[int], progress: Progress = no_progress
) -> SampleColumns:
    batches = [np.empty(0, _RECORD)]
    with store.read() as db:
        for done in range(0, len(question_keys), _QUESTIONS_AT_ONCE):
            if done:
                progress("Reading samples", done, len(question_keys))
            keys = question_keys[done : done + _QUESTIONS_AT_ONCE]
            rows = chain.from_iterable(db.execute(_QUERY, (key,)) for key in keys)
            batch = np.fromiter(rows, _RECORD)
            # A million samples give few distinct answers.
            batch["answer"] = [answer and sys.intern(answer) for answer in batch["answer"]]
            batches.append(batch)
    return SampleColumns(*(np.concatenate([one[name] for one in batches]) for name in _COLUMNS))


def load_texts(store: Store, sample_keys: NDArray[np.int64]) -> list[str]:
    return _load_long_field(store, "text", sample_keys)


def load_token_logprobs(
    store: Store, sample_keys: NDArray[np.int64]
) -> list[NDArray[np.float32] | None]:
    blobs = _load_long_field(store, "token_logprobs", sample_keys)
    return [None if blob is None else np.frombuffer(blob, "<f4") for blob in blobs]


def load_vectors(
    store: Store, featurizer: str, hashes: NDArray[np.int64]
) -> tuple[NDArray[np.float32], NDArray[np.intp]]:
    """The distinct vectors, and each hash's row among them: -1 if it has no vector."""
    distinct, rows = np.unique(hashes, return_inverse=True)
    vectors = np.zeros((len(distinct), 0), np.float32)
    found = np.zeros(len(distinct), bool)
    query = "SELECT text_hash, vector FROM embedding WHERE featurizer = ? AND text_hash IN"
    for batch in filter(None, _select_in(store, query, distinct, featurizer)):
        found_hashes, blobs = zip(*batch, strict=True)
        values = np.frombuffer(b"".join(blobs), "<f4").reshape(len(blobs), -1)
        if not vectors.size:
            vectors = np.zeros((len(distinct), values.shape[1]), np.float32)
        places = np.searchsorted(distinct, found_hashes)
        vectors[places], found[places] = values, True
    return vectors, np.where(found[rows], rows, -1)


def _load_long_field(store: Store, column: str, keys: NDArray[np.int64]) -> list[Any]:
    query = f"SELECT sample_id, {column} FROM rationale WHERE sample_id IN"
    values = dict(chain.from_iterable(_select_in(store, query, keys)))
    try:
        return [values[key] for key in keys.tolist()]
    except KeyError:
        raise AbsconError("The run was deleted meanwhile; `abscon runs` lists the rest.") from None


def _select_in(
    store: Store, query: str, keys: NDArray[np.int64], *leading: object
) -> Iterator[list[Any]]:
    with store.read() as db:
        for start in range(0, len(keys), _KEYS_AT_ONCE):
            batch = keys[start : start + _KEYS_AT_ONCE].tolist()
            marks = ", ".join("?" * len(batch))
            yield db.execute(f"{query} ({marks})", (*leading, *batch)).fetchall()
