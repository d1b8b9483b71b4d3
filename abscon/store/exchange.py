"""The queries of import, merge and reparse."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import groupby
from operator import itemgetter
from pathlib import Path

from abscon.answers import Kind
from abscon.errors import AbsconError
from abscon.store.connection import Store
from abscon.store.embeddings import add_vectors
from abscon.store.opening import open_store, store_path
from abscon.store.questions import StoredQuestion, recount
from abscon.store.runs import Run, list_runs
from abscon.store.samples import Reading, read_answer


@contextmanager
def filling(db: Store | Path | str) -> Iterator[Store]:
    """One write on a store that is made if need be, and removed again if that write fails."""
    path = store_path(db)
    is_new = not path.exists()
    try:
        store = db if isinstance(db, Store) else open_store(path, create=True)
        with store.write(bulk=True):
            yield store
    except BaseException:
        if is_new:
            _remove_if_unused(Store(path))
        raise


def _remove_if_unused(store: Store) -> None:
    """Another program may have begun to use it, hence the lock and the look."""
    with suppress(AbsconError, OSError):
        if store.file.stat().st_size == 0:
            store.file.unlink()
            return
        with store.write():
            if not list_runs(store):
                store.file.unlink()


@contextmanager
def attempt(store: Store) -> Iterator[None]:
    """A part of a larger write. If it raises, only this part is undone."""
    with store.write() as db:
        db.execute("SAVEPOINT attempt")
        try:
            yield
        except AbsconError:
            db.execute("ROLLBACK TO attempt")
            db.execute("RELEASE attempt")
            raise
        db.execute("RELEASE attempt")


def set_created_at(store: Store, run: Run, created_at: str) -> None:
    with store.write() as db:
        db.execute("UPDATE run SET created_at = ? WHERE id = ?", (created_at, run.id))


def next_position(store: Store, run: Run) -> int:
    with store.read() as db:
        query = "SELECT coalesce(max(position) + 1, 0) FROM question WHERE run_id = ?"
        return int(db.execute(query, (run.id,)).fetchone()[0])


def question_ids(store: Store, run: Run) -> list[str]:
    with store.read() as db:
        query = "SELECT name FROM question WHERE run_id = ? AND NOT retired"
        return [name for (name,) in db.execute(query, (run.id,))]


def copy_embeddings(source: Store, target: Store) -> None:
    """Those that the target lacks. The source is held only for a page of them at a time."""
    last = 0
    while True:
        with source.read() as db:
            rows = db.execute(
                """SELECT id, featurizer, text_hash, vector FROM embedding
                WHERE id > ? ORDER BY id LIMIT 2000""",
                (last,),
            ).fetchall()
        if not rows:
            return
        last = rows[-1][0]
        for featurizer, vectors in groupby(rows, itemgetter(1)):
            add_vectors(target, featurizer, (row[2:] for row in vectors))


def set_kind(store: Store, run: Run, kind: Kind) -> None:
    """The gold answers must be converted too, and the samples' answers read again."""
    with store.write() as db:
        db.execute("UPDATE run SET kind = ? WHERE id = ?", (kind, run.id))


def set_gold(store: Store, stored: StoredQuestion) -> None:
    with store.write() as db:
        db.execute("UPDATE question SET gold = ? WHERE id = ?", (stored.question.gold, stored.key))


def reread_answers(store: Store, stored: StoredQuestion, kind: Kind) -> tuple[int, int]:
    """Count the answers that changed, and the samples in which anything did."""
    with store.write() as db:
        rows = db.execute(
            """SELECT id, text, finish_reason, masked_hash, answer, answer_start, answer_end,
                correct
            FROM sample JOIN rationale ON sample_id = id WHERE question_id = ?""",
            (stored.key,),
        ).fetchall()
        changes, answers = [], 0
        for key, text, finish_reason, *columns in rows:
            old, new = Reading(*columns), read_answer(text, finish_reason, stored.question, kind)
            if new != old:
                changes.append((*new, key))
                answers += new.answer != old.answer
        if changes:
            db.executemany(
                """UPDATE sample SET masked_hash = ?, answer = ?, answer_start = ?, answer_end = ?,
                correct = ? WHERE id = ?""",
                changes,
            )
            recount(store, [stored.key])
    return answers, len(changes)
