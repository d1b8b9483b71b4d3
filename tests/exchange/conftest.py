import json
import shutil

import pytest

from abscon.store import open_store


@pytest.fixture(scope="session")
def empty_store_file(tmp_path_factory):
    return open_store(tmp_path_factory.mktemp("empty") / "empty.db", create=True).path


@pytest.fixture
def new_store(tmp_path, empty_store_file):
    return lambda name: open_store(shutil.copy(empty_store_file, tmp_path / name))


@pytest.fixture
def store(new_store):
    """The store that the `abscon` fixture's commands use."""
    return new_store("abscon.db")


@pytest.fixture
def jsonl(tmp_path):
    def write(*records, name="samples.jsonl"):
        path = tmp_path / name
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
        return path

    return write
