"""A store written by any release opens whole in this one."""

import shutil
import sqlite3
from collections import Counter
from contextlib import closing
from pathlib import Path

import pytest

from abscon.analysis import load_run, report
from abscon.store import open_store
from abscon.store.sql import run_query
from abscon.store.views import VIEWS

RELEASES = sorted((Path(__file__).parent / "releases").glob("*.db"))


def views_as_released(path):
    with closing(sqlite3.connect(path)) as db:
        for (name,) in db.execute("SELECT name FROM sqlite_master WHERE type = 'view'").fetchall():
            rows = db.execute(f"SELECT * FROM {name}")
            columns = ", ".join(f'"{column[0]}"' for column in rows.description)
            yield f"SELECT {columns} FROM {name}", Counter(rows)


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_a_released_store_opens_whole(release, tmp_path):
    path = shutil.copyfile(release, tmp_path / "store.db")
    before = dict(views_as_released(path))
    assert len(before) >= 9 and all(before.values())

    store = open_store(path)
    assert {query: Counter(run_query(store, query).rows) for query in before} == before
    definitions = run_query(store, "SELECT sql FROM sqlite_master WHERE type = 'view'").rows
    assert {sql for (sql,) in definitions} == {view.definition for view in VIEWS}
    assert all(result.accuracy for result in report(load_run(store, "example")).results)
