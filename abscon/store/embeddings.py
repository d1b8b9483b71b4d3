"""Embeddings, keyed by featurizer and by the text embedded, so equal text is embedded once."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from abscon.answers import Answer, mask_answer
from abscon.store.connection import LARGE_CACHE, Store
from abscon.store.runs import Run


class Features(NamedTuple):
    """One way of embedding a run's samples."""

    featurizer: str
    masked: bool = False

    @property
    def hash_column(self) -> str:
        return "masked_hash" if self.masked else "text_hash"


def keep_features(store: Store, run: Run, features: Features) -> None:
    """Ask for these embeddings for all of the run's samples, later ones too."""
    with store.write() as db:
        db.execute(
            "INSERT OR IGNORE INTO run_featurizer (run_id, featurizer, masked) VALUES (?, ?, ?)",
            (run.id, *features),
        )


def kept_features(store: Store, run: Run) -> list[Features]:
    """In the order in which they were asked for. Some samples may not have them yet."""
    with store.read() as db:
        query = "SELECT featurizer, masked FROM run_featurizer WHERE run_id = ? ORDER BY id"
        return [Features(name, bool(masked)) for name, masked in db.execute(query, (run.id,))]


def unembedded_samples(store: Store, run: Run, features: Features) -> list[int]:
    """The key of one sample for each text that has no vector yet."""
    column = features.hash_column
    with store.read() as db:
        db.execute(LARGE_CACHE)
        rows = db.execute(
            f"""SELECT min(sample.id) FROM question JOIN sample ON question_id = question.id
            WHERE run_id = ? AND NOT EXISTS (SELECT 1 FROM embedding
                WHERE featurizer = ? AND embedding.text_hash = sample.{column})
            GROUP BY sample.{column} ORDER BY 1""",
            (run.id, features.featurizer),
        )
        return [key for (key,) in rows]


def texts_to_embed(store: Store, keys: Sequence[int], features: Features) -> dict[int, str]:
    """The texts of up to 30,000 samples, masked if need be, by their hashes."""
    with store.read() as db:
        rows = db.execute(
            f"""SELECT {features.hash_column}, text, answer, answer_start, answer_end
            FROM sample JOIN rationale ON sample_id = id
            WHERE id IN ({", ".join("?" * len(keys))})""",
            keys,
        ).fetchall()
    return {
        text_hash: mask_answer(text, None if value is None else Answer(value, start, end))
        if features.masked
        else text
        for text_hash, text, value, start, end in rows
    }


def add_vectors(store: Store, featurizer: str, vectors: Iterable[tuple[int, bytes]]) -> None:
    """Each vector is little-endian float32, beside the hash of its text."""
    with store.write() as db:
        db.executemany(
            "INSERT OR IGNORE INTO embedding (featurizer, text_hash, vector) VALUES (?, ?, ?)",
            ((featurizer, text_hash, vector) for text_hash, vector in vectors),
        )
