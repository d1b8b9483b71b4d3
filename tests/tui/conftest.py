import shutil

import pytest

from abscon.store import open_store
from benchmarks.synthetic import build_run


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    path = tmp_path_factory.mktemp("tui") / "abscon.db"
    store = open_store(path, create=True)
    build_run(store, "bare", 6, 5, width=0, gold=False, logprobs=False, seed=2)
    build_run(store, "other", 30, 5, width=0, seed=1)
    build_run(store, "main", 40, 10, width=8)
    return path


@pytest.fixture
def db(built, tmp_path, monkeypatch):
    """A store whose newest run, `main`, has everything, and whose oldest has only text."""
    monkeypatch.chdir(tmp_path)
    return shutil.copyfile(built, tmp_path / "abscon.db")
