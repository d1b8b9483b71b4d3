import pytest

import abscon.analysis.data
import abscon.analysis.pools
from abscon.analysis import Options, curves, evaluate, load_run
from abscon.errors import AbsconError


def points(found):
    return {curve.method: curve.points for curve in found.curves}


def test_the_curve_by_k_ends_at_the_table_and_stays_under_its_ceiling(data):
    by_method = points(curves(data, "k", ["majority", "recompute"]))
    assert [point.k for point in by_method["majority"]] == [1, 2, 3, 5, 7, 10]
    for method in ("majority", "recompute"):
        assert by_method[method][-1].accuracy == evaluate(data, method).accuracy
        assert all(point.accuracy.mean <= point.ceiling + 1e-9 for point in by_method[method])
    for written, recomputed, exact in zip(*by_method.values(), strict=True):
        assert written.ceiling < recomputed.ceiling
        assert written.ceiling == pytest.approx(exact.accuracy.mean, abs=0.03)


def test_a_curve_reads_each_embedding_once_and_equals_the_tables_at_each_k(store, monkeypatch):
    read, load = [], abscon.analysis.pools.load_vectors

    def counting(store, featurizer, hashes):
        read.extend(hashes)
        return load(store, featurizer, hashes)

    monkeypatch.setattr(abscon.analysis.pools, "load_vectors", counting)
    monkeypatch.setattr(abscon.analysis.data, "CHUNK_SAMPLES", 150)
    found = points(curves(load_run(store, "made-up"), "k", ["inverse-distance"]))
    assert len(read) == 400
    for point in found["inverse-distance"]:
        alone = evaluate(load_run(store, "made-up"), "inverse-distance", Options(k=point.k))
        assert point.accuracy == alone.accuracy


def test_pass_at_k_as_worked_out_on_the_same_questions_throughout(write_run):
    data = write_run({"a": ("1", [1, 2, 2]), "b": ("1", [2, 2, 2]), "short": ("1", [1])})
    found = curves(data, "k", ["majority", "likelihood"])
    passing = points(found)["pass@k"]
    assert [point.accuracy.mean for point in passing] == pytest.approx([1 / 6, 1 / 3, 1 / 2])
    assert {point.questions for point in points(found)["majority"]} == {2}
    assert found.curves[1].unavailable
    assert "1 question with fewer than 3" in found.notes[0]


def test_by_temperature(data):
    by_method = points(curves(data, "temperature", ["majority"]))
    for point in by_method["one sample"]:
        right = data.samples.correct[data.samples.temperatures == point.x]
        assert point.accuracy.mean == pytest.approx(right.mean())
    assert [(point.x, point.k) for point in by_method["majority"]][:2] == [(0.5, 2), (0.6, 2)]


def test_a_stopping_rule_spends_fewer_tokens(data):
    by_method = points(curves(data, "tokens", ["majority", "recompute+beta"]))
    assert by_method["majority"][-1].x == pytest.approx(data.samples.tokens.sum() / 40)
    assert by_method["recompute+beta"][-1].x < by_method["majority"][-1].x


def test_by_coverage_the_least_sure_vote_is_withheld_first(write_run):
    data = write_run({"sure": ("1", [1, 1, 1]), "unsure": ("1", [1, 2, 2])})
    found = points(curves(data, "coverage", ["majority"]))["majority"]
    assert [(point.x, point.accuracy.mean) for point in found] == [(0.5, 1), (1, 0.5)]


@pytest.mark.parametrize(
    ("axis", "gold", "stopping", "cause"),
    [
        ("k", "1", "beta", "biased"),
        ("tokens", "1", "beta", "biased"),
        ("tokens", "1", None, "token counts"),
        ("temperature", "1", None, "no temperatures"),
        ("coverage", None, None, "no gold"),
    ],
)
def test_a_curve_that_cannot_be_drawn_says_why(write_run, axis, gold, stopping, cause):
    with pytest.raises(AbsconError, match=cause):
        curves(write_run({"a": (gold, [1, 1])}, stopping=stopping), axis)
