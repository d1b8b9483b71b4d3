import pytest

from abscon.engine.text import Codec
from abscon.engine.work import Order, Prompt


@pytest.fixture(scope="session")
def draw():
    """Sample each prompt at each (temperature, seed); gives a list of completions a prompt."""

    def run(sampler, tokenizer, prefix, tails, orders, rules):
        codec = Codec(tokenizer)
        done = [{} for _ in tails]
        prompts = (
            Prompt(
                codec.encode(prefix + tail),
                [
                    Order(*order, lambda sample, at=at, made=made: made.update({at: sample}))
                    for at, order in enumerate(orders)
                ],
            )
            for tail, made in zip(tails, done, strict=True)
        )
        sampler.sample(codec, codec.encode_shared(prefix), rules, lambda: next(prompts, None))
        return [[made[at] for at in range(len(orders))] for made in done]

    return run
