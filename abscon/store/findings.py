"""Fill the tables behind the views `checks`, `causes`, `votes` and `clusters`.

A row records `Run.changes` as it was when its samples were read. The views show only rows at
the run's present count, so they need no clearing when the run changes.
"""

import sqlite3
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from abscon.store.connection import Store
from abscon.store.kept import kept_for_run, put_run_result, write_if_free
from abscon.store.runs import Run

_QUESTIONS = "SELECT id FROM question WHERE run_id = ?"
_SAMPLES = f"SELECT id FROM sample WHERE question_id IN ({_QUESTIONS})"


class Findings(NamedTuple):
    table: str
    columns: str
    """What each row given to `publish` holds."""
    of_run: str


CHECKS = Findings(
    "sample_check",
    "sample_id, steps, slips, recomputed, recomputed_correct, cause, evidence_start, evidence_end",
    f"sample_id IN ({_SAMPLES})",
)
VOTES = Findings(
    "question_vote",
    "question_id, method, answer, winners, support, score, failure, fitted_id",
    f"question_id IN ({_QUESTIONS})",
)
CLUSTERS = Findings(
    "sample_cluster",
    "sample_id, featurizer, masked, k, cluster, centroid_distance, cluster_distance",
    f"sample_id IN ({_SAMPLES})",
)


def publish(
    store: Store,
    run: Run,
    findings: Findings,
    rows: Callable[[], Iterable[tuple[Any, ...]]],
    *,
    name: str,
    stamp: int,
    code: int,
) -> bool:
    """Write the rows, unless those of this name and stamp are there. False if it could not.

    `code` identifies the code that made them: what other code made for the run is removed.
    """
    name = f"view {findings.table} {name}"
    if kept_for_run(store, run, name, stamp) == str(code):
        return True

    def write(db: sqlite3.Connection) -> None:
        _remove_other_code(db, run, code)
        marks = ", ".join("?" * len(findings.columns.split(",")))
        db.executemany(
            f"""INSERT OR REPLACE INTO {findings.table} ({findings.columns}, changes)
            VALUES ({marks}, {run.changes:d})""",
            rows(),
        )
        put_run_result(db, run, name, stamp, str(code))

    return write_if_free(store, write)


def _remove_other_code(db: sqlite3.Connection, run: Run, code: int) -> None:
    outdated = "DELETE FROM run_result WHERE run_id = ? AND name LIKE 'view %' AND words != ?"
    if db.execute(outdated, (run.id, str(code))).rowcount:
        for findings in (CHECKS, VOTES, CLUSTERS):
            db.execute(f"DELETE FROM {findings.table} WHERE {findings.of_run}", (run.id,))
