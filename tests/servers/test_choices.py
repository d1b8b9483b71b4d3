"""Every draw gets one sample, with a seed of its own, however many choices a server gives."""

import random

import pytest

from tests.servers.harness import connect, pin, sample
from tests.servers.scripted import ScriptedServer


def texts(samples):
    return {key: made.text for key, made in samples.items()}


@pytest.fixture(scope="module")
def one_by_one():
    with ScriptedServer("generic") as server:
        return texts(sample(connect(server, choices_per_request=1), indices=range(40)))


@pytest.mark.parametrize(
    "quirks", [{}, {"max_choices": 3}, {"ignores": ("n",)}, {"shared_seed": True}]
)
def test_samples_do_not_depend_on_the_choices_in_a_request(quirks, one_by_one):
    with ScriptedServer("generic", **quirks) as server:
        assert texts(sample(connect(server), indices=range(40))) == one_by_one
    assert len(set(one_by_one.values())) == 80
    assert quirks or len(server.requests) == 10


@pytest.mark.parametrize("seed", range(3))
def test_a_top_up_makes_the_samples_that_one_go_would(seed, one_by_one):
    indices = random.Random(seed).sample(range(40), 25)
    with ScriptedServer("generic") as server:
        some = texts(sample(connect(server), indices=indices))
    assert some == {key: text for key, text in one_by_one.items() if key[1] in indices}
    assert all(0 <= body["seed"] < 2**31 - body.get("n", 1) for body in server.requests)


def test_a_choice_that_was_broken_off_is_asked_for_again():
    choices = [
        {"index": 0, "message": {"content": "Half"}, "finish_reason": "abort"},
        {"index": 1, "message": {"content": "Whole."}, "finish_reason": "stop"},
    ]
    with ScriptedServer("vllm") as server:
        server.faults.append((200, {"choices": choices}))
        backend = connect(server)
        made = texts(sample(backend, pin(backend, temperatures=(0.7,)), 1, range(3)))
    assert made[0, 1] == "Whole."
    assert made[0, 0].startswith("We ") and made[0, 2].startswith("We ")


def test_tokens_spent_on_hidden_thinking_count_towards_the_limit():
    choice = {"message": {"content": "So the"}, "finish_reason": "length"}
    usage = {"prompt_tokens": 30, "completion_tokens": 2, "total_tokens": 1054}
    with ScriptedServer("generic") as server:
        server.always = (200, {"choices": [choice], "usage": usage})
        (made,) = sample(connect(server), questions=1, indices=[0]).values()
    assert (made.text, made.finish_reason, made.tokens) == ("So the", "length", 1024)


def test_greedy_samples_are_asked_for_singly(caplog):
    with ScriptedServer("vllm") as server:
        backend = connect(server)
        assert len(sample(backend, pin(backend, temperatures=(0.0,)), 4, range(4))) == 16
    assert not caplog.records


def test_identical_samples_are_flagged_once(caplog):
    with ScriptedServer("vllm", write=lambda *_: "The answer is 4.") as server:
        assert len(sample(connect(server), questions=8)) == 80
    assert ["identical samples" in message for message in caplog.messages] == [True]


def test_requests_run_together_within_the_bound():
    with ScriptedServer("sglang", delay=0.03) as server:
        sample(connect(server, concurrency=5), questions=4)
    assert server.most_in_flight == 5
