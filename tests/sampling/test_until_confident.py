import random
from collections import Counter
from types import SimpleNamespace

from abscon.methods.stopping import beta_settled
from abscon.sampling.waves import next_wave
from abscon.store.settings import RunSettings

RUN = SimpleNamespace(kind="number", settings=RunSettings("quiz", stopping="beta"))


def stop_one_by_one(stream):
    for count in range(1, len(stream) + 1):
        votes = Counter(filter(None, stream[:count]))
        top, second, *_ = [*sorted(votes.values(), reverse=True), 0, 0]
        if beta_settled(top, second):
            return count
    return len(stream)


def test_waves_stop_where_single_draws_would_however_often_they_are_cut_short():
    rng = random.Random(0)
    for _ in range(300):
        weights = [rng.random() * 6, 1, 0.5, 0.5]
        stream = rng.choices(["1", "2", "3", None], weights, k=rng.randint(1, 30))
        answers = {}
        while wave := next_wave(RUN, answers, len(stream)):
            survivors = rng.sample(wave, rng.randint(1, len(wave)))
            answers |= {index: stream[index] for index in survivors}
        assert sorted(answers) == list(range(stop_one_by_one(stream)))


def test_each_question_stops_once_settled_and_a_higher_cap_reopens_only_the_rest(bench):
    def write(prompt, rng):
        answer = rng.randrange(10**6) if "child 1" in prompt else 4
        return f"Try {rng.random()}. The answer is {answer}."

    bench.server.persona.write = write
    bench.server.delay = 0.02
    bench.sample(until_confident=True, samples=7, limit=3)
    assert bench.counts() == {"q0": 4, "q1": 7, "q2": 4} and bench.requested() == 15
    assert bench.server.most_in_flight > 4

    bench.server.seen.clear()
    assert bench.sample(until_confident=True, samples=7, limit=3).state == "done"
    assert not bench.server.seen
    bench.sample(until_confident=True, samples=12, limit=3)
    assert bench.counts() == {"q0": 4, "q1": 12, "q2": 4}
    assert bench.rows("SELECT sum(finished) FROM questions") == [(3,)]
