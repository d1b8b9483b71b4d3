"""Models for the `learned` method, by name. They outlive the runs that they were fitted on."""

from typing import NamedTuple

from abscon.store.connection import Store


class FittedModel(NamedTuple):
    id: int
    name: str
    run: str
    questions: int
    created_at: str
    numbers: str
    """JSON."""


def put_fitted(store: Store, name: str, run: str, questions: int, numbers: str) -> None:
    with store.write() as db:
        db.execute(
            """INSERT OR REPLACE INTO fitted_model (name, run, questions, created_at, numbers)
            VALUES (?, ?, ?, datetime('now'), ?)""",
            (name, run, questions, numbers),
        )


def list_fitted(store: Store) -> list[FittedModel]:
    """Oldest first."""
    with store.read() as db:
        query = "SELECT id, name, run, questions, created_at, numbers FROM fitted_model ORDER BY id"
        return [FittedModel(*row) for row in db.execute(query)]
