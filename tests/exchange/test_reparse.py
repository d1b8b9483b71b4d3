import pytest

from abscon.errors import AbsconError
from abscon.exchange import import_file, reparse_run
from tests.exchange.runs import contents, rows, sampled_run, says


def test_answers_of_an_older_parser_are_read_again(store):
    run = sampled_run(store, {0: [1, 2], 1: [2]})
    right = contents(store)
    with store.write() as db:
        db.execute("UPDATE sample SET answer = NULL, correct = 0 WHERE sample_index = 0")
        db.execute("UPDATE question SET correct_count = 0")
    done = reparse_run(store, run)
    assert (done.samples, done.changed_answers) == (3, 2)
    assert done.run.changes > run.changes
    assert contents(store) == right
    assert reparse_run(store, run).run.changes == done.run.changes


def test_another_kind_gives_what_an_import_under_it_gives(store, jsonl):
    file = jsonl({"question": "How much?", "answer": "1,000", "samples": says("1000.0", "$1,000")})
    import_file(store, file, "numbers")
    run = import_file(store, file, "run", kind="text").run
    assert contents(store) != contents(store, "numbers")
    reparse_run(store, run, "number")
    assert contents(store) == contents(store, "numbers")


def test_a_letter_becomes_its_choice_and_back(store, jsonl):
    record = {"question": "Which?", "choices": ["red", "blue"], "answer": "B"}
    run = import_file(store, jsonl(record | {"samples": says("blue")}), "run").run
    for kind, gold in [("text", "blue"), ("choice", "B")]:
        reparse_run(store, run, kind)
        assert rows(store, "SELECT gold, correct FROM samples") == [(gold, 1)]


def test_a_kind_that_the_gold_answers_lack_changes_nothing(store):
    run = sampled_run(store, {0: [1], 6: [7]})
    before = contents(store)
    with pytest.raises(AbsconError, match="'q6' is not of the kind yes-no"):
        reparse_run(store, run, "yes-no")
    assert contents(store) == before
