import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from abscon.errors import AbsconError
from abscon.store import StoreBusy, open_store
from abscon.store.runs import list_runs
from tests.exchange.runs import rows

KILLED_WRITER = """
import os, signal, sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.executescript(f"PRAGMA cache_size = 1; BEGIN; {sys.argv[2]}")
db.execute("CREATE TABLE filler AS SELECT zeroblob(500000)")
os.kill(os.getpid(), signal.SIGKILL)
"""


def files_in(folder):
    return {path.name: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def kill_a_writer(path, statement):
    subprocess.run([sys.executable, "-c", KILLED_WRITER, path, statement])
    assert path.with_name(f"{path.name}-journal").exists()


def execute(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def newer(path):
    execute(path, "UPDATE alembic_version SET version_num = '9999'")


def foreign(path):
    path.unlink()
    execute(path, "CREATE TABLE run (name); CREATE TABLE alembic_version (version_num)")


def foreign_wal(path):
    foreign(path)
    execute(path, "PRAGMA journal_mode = WAL")


def folder(path):
    path.unlink()
    path.mkdir()


@pytest.mark.parametrize("create", [False, True])
@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (newer, "newer abscon"),
        (foreign, "not an abscon store"),
        (foreign_wal, "not an abscon store"),
        (lambda path: path.write_text("question,answer\n" * 100), "not an abscon store"),
        (lambda path: path.write_text("\n"), "not an abscon store"),
        (folder, "is a folder"),
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        (lambda path: execute(path, "DROP TABLE alembic_version"), "damaged"),
        (lambda path: execute(path, "DELETE FROM alembic_version"), "damaged"),
    ],
)
def test_what_is_no_usable_store_is_named_and_left_untouched(store, tmp_path, spoil, cause, create):
    spoil(store.path)
    before = files_in(tmp_path)
    with pytest.raises(AbsconError, match=cause):
        open_store(store.path, create=create)
    assert files_in(tmp_path) == before


@pytest.mark.parametrize(
    "command",
    ["sql SELECT(1)", "runs", "report", "export r -o out", "reparse r", "embed r", "rm r --yes"],
)
def test_reading_commands_create_no_store(abscon, tmp_path, command):
    done = abscon(*command.split(), "--db", "deep/absent.db", check=False)
    assert "There is no store at deep/absent.db" in done.stderr
    assert files_in(tmp_path) == {}


def test_a_reader_rolls_back_a_hot_journal(abscon, store, tmp_path):
    before = files_in(tmp_path)
    kill_a_writer(store.path, "DELETE FROM sample")
    assert store.path.read_bytes() != before["abscon.db"]
    assert abscon("sql", "SELECT count(*) AS n FROM samples", "--format", "csv").stdout == "n\n4\n"
    assert files_in(tmp_path) == before


def test_a_hot_journal_beside_a_read_only_store_is_explained(store, unprivileged):
    kill_a_writer(store.path, "DELETE FROM sample")
    store.path.chmod(0o444)
    assert "abscon.db-journal" in unprivileged("sql", "SELECT 1").stderr


def test_a_store_killed_while_it_was_made_is_made_again(tmp_path):
    kill_a_writer(tmp_path / "new.db", "CREATE TABLE run (id)")
    assert list_runs(open_store(tmp_path / "new.db", create=True)) == []


@pytest.mark.parametrize("locked", ["abscon.db", "."])
def test_a_read_only_store_is_read_but_not_written(store, unprivileged, tmp_path, locked):
    (tmp_path / locked).chmod(0o555)
    assert unprivileged("export", "run", "--what", "answers").stdout.count("\n") == 2
    assert "is read-only" in unprivileged("reparse", "run").stderr
    (tmp_path / locked).chmod(0o755)


def test_several_processes_may_make_one_store_at_once(tmp_path):
    code = "import sys; from abscon.store import open_store; open_store(sys.argv[1], create=True)"
    command = [sys.executable, "-c", code, tmp_path / "new.db"]
    assert [process.wait() for process in [subprocess.Popen(command) for _ in range(3)]] == [0] * 3


def test_threads_may_make_stores_at_once(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        stores = pool.map(
            lambda number: open_store(tmp_path / f"{number}.db", create=True), range(4)
        )
        assert [list_runs(store) for store in stores] == [[]] * 4


def test_odd_characters_in_a_path_are_part_of_its_name(tmp_path):
    store = open_store(tmp_path / "a b?mode=ro#50%é.db", create=True)
    assert list(files_in(tmp_path)) == [store.path.name]
    assert rows(store, "SELECT * FROM runs") == []


def test_a_tilde_that_names_no_home_folder_is_part_of_the_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    open_store("~old store.db", create=True)
    assert list(files_in(tmp_path)) == ["~old store.db"]


def test_a_store_that_another_program_holds_is_busy(store):
    impatient = open_store(store.path, busy_seconds=0.01)
    with store.write(), pytest.raises(StoreBusy, match="busy"), impatient.write():
        pass
