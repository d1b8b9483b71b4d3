"""A full disk, a read-only store, rival samplers and a reader that will not let go."""

import os
import resource
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from abscon import analysis
from abscon.cli.commands import sample
from abscon.sampling import signals, writer
from abscon.sampling.prepare import prepare
from abscon.store.runs import set_state
from tests.sampling.harness import question, wait_until


def test_a_full_disk_gets_one_line_and_the_same_command_completes_the_run(bench):
    bench.sample(samples=1)
    limit = bench.db.stat().st_size + 8192
    arguments = bench.arguments("-n", 100)
    _, errors = bench.run(
        *arguments,
        status=1,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
    )
    assert "free space" in errors.splitlines()[-1] and errors.count("abscon: ") == 1
    assert bench.rows("PRAGMA integrity_check") == [("ok",)] and bench.count() >= 6
    bench.sample(samples=100)
    assert set(bench.counts().values()) == {100}


def test_a_read_only_store_is_refused_before_any_sampling(bench):
    wrapper = []
    if os.geteuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("permissions do not bind root without setpriv")
        wrapper = ["setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"]
    bench.sample(samples=1)
    before = bench.db.read_bytes()
    bench.db.chmod(0o444)
    bench.server.seen.clear()
    for arguments in (bench.arguments(), ["resume", "tiny-quiz"], ["daemon", "start"]):
        _, errors = bench.run(*arguments, status=1, wrapper=wrapper)
        assert len(errors.splitlines()) == 1 and "read-only" in errors
    assert not bench.server.seen and bench.db.read_bytes() == before


def test_two_samplers_started_at_once_make_each_sample_once(bench):
    bench.server.delay = 0.1
    rivals = [bench.start(*bench.arguments("-n", n, "--concurrency", 8)) for n in (10, 15)]
    for process in rivals:
        assert "majority" in bench.end(process)[0]
    assert bench.rows("SELECT run, samples FROM runs") == [("tiny-quiz", 90)]
    assert bench.requested() == 90


def test_a_top_up_just_as_a_sampler_ends_does_not_empty_its_table(bench, monkeypatch, capsys):
    load_run = analysis.load_run

    def load_after_a_top_up(*arguments, **options):
        monkeypatch.setattr(analysis, "load_run", load_run)
        with prepare(bench.db, bench.plan(samples=5)) as rival:
            set_state(rival.store, rival.run, "queued")
        return load_run(*arguments, **options)

    monkeypatch.setattr(analysis, "load_run", load_after_a_top_up)
    monkeypatch.setattr(signals, "end_in_order_on_signals", lambda: None)
    sample._sample_here(bench.db, bench.plan(samples=3))
    table = capsys.readouterr().out
    assert "majority" in table and "unfinished" not in table
    assert bench.count() == bench.requested() == 30


def test_a_sampler_that_ends_does_not_undo_a_later_edit_of_the_questions(bench, monkeypatch):
    load_run, edits = analysis.load_run, [[question(1, answer=5), *map(question, range(2, 7))]]

    def load_after_an_edit(*arguments, **options):
        assert edits, "the sampler went round again"
        bench.write_questions(edits.pop())
        with prepare(bench.db, bench.plan(samples=3)):
            return load_run(*arguments, **options)

    monkeypatch.setattr(analysis, "load_run", load_after_an_edit)
    monkeypatch.setattr(signals, "end_in_order_on_signals", lambda: None)
    sample._sample_here(bench.db, bench.plan(samples=3))
    assert bench.rows("SELECT gold FROM questions WHERE question_id = 'q1'") == [("5",)]


def test_names_that_start_with_a_tilde_are_files(bench):
    bench.file = bench.write_questions([question(1)], "~$quiz.jsonl").name
    bench.run(*bench.arguments("-n", 2, "--db", "~old.db"))
    assert len(bench.samples(bench.folder / "~old.db")) == 2


def test_the_second_sampler_takes_over_when_the_first_is_killed(bench):
    bench.hang_after(2)
    first = bench.start(*bench.arguments("-n", 5))
    wait_until(lambda: bench.count() == 2)
    second = bench.start(*bench.arguments("-n", 5))
    assert "following" in second.stderr.readline()
    bench.server.always = None
    first.kill()
    bench.end(second)
    assert (bench.count(), bench.status()) == (30, "done")


def test_a_reader_that_holds_the_store_pauses_sampling_at_the_bound(bench, monkeypatch, caplog):
    monkeypatch.setattr(writer, "MAX_SAMPLES_WAITING", 10)
    bench.sample(samples=1)
    requested_when_paused = []

    def let_go():
        wait_until(lambda: "Sampling is paused" in caplog.text)
        requested_when_paused.append(bench.requested())
        reader.rollback()

    def hold(body):
        if not reader.in_transaction and not requested_when_paused:
            reader.execute("BEGIN").execute("SELECT count(*) FROM sample")

    with closing(sqlite3.connect(bench.db, check_same_thread=False)) as reader:
        bench.server.always = hold
        threading.Thread(target=let_go).start()
        bench.sample(samples=6, server_options={"concurrency": 1, "choices_per_request": 1})
    assert requested_when_paused == [6 + 10]
    assert bench.count() == bench.requested() == 36
    assert "wait in memory" not in caplog.text  # It was held for a moment only.


def test_a_server_that_hangs_drops_and_talks_nonsense_costs_no_sample(bench):
    bench.server.faults.extend(["hang", None, "drop", None, "nonsense", None, "cut"])
    bench.run(*bench.arguments("-n", 5, "--timeout", 1))
    assert set(bench.counts().values()) == {5} and not bench.server.faults


def test_a_server_that_fails_for_good_marks_the_run_and_keeps_its_samples(bench):
    bench.server.faults.extend([None] * 4)
    bench.server.always = "drop"
    arguments = bench.arguments("-n", 5, "--retry-for", 0, "--concurrency", 1)
    _, errors = bench.run(*arguments, status=1)
    ((message,),) = bench.rows("SELECT message FROM run")
    assert errors.splitlines()[-1] == f"abscon: {message}"
    assert (bench.count(), bench.status()) == (4, "failed")
