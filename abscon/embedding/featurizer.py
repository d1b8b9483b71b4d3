"""A sentence-transformers model that turns texts into vectors."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial

import numpy as np
import torch
from numpy.typing import NDArray

from abscon.embedding.names import FEATURIZERS
from abscon.engine.cpu.linear import pack_linears
from abscon.engine.hardware import choose_device, has_fast_bf16
from abscon.engine.loading import quieten_transformers
from abscon.engine.source import explaining_load_errors
from abscon.errors import AbsconError

# Batches of about this many characters: on a CPU, small enough to stay in its cache.
_BATCH_CHARACTERS = {"cpu": 6_000}
_BATCH_CHARACTERS_ELSEWHERE = 60_000
# Others may read a layer's weights without calling it.
_PACKABLE = ("bert", "roberta", "xlm-roberta", "mpnet")


class Featurizer:
    def __init__(self, name: str, device: str) -> None:
        from sentence_transformers import SentenceTransformer

        quieten_transformers()
        self.device = choose_device(device)
        source = FEATURIZERS.get(name, name)
        dtype = torch.bfloat16 if has_fast_bf16(self.device) else torch.float32
        with explaining_load_errors(source):
            self.model = SentenceTransformer(
                source, device=str(self.device), model_kwargs={"dtype": dtype}
            )
            self._prepare()

    def _prepare(self) -> None:
        """Ends in a trial, so that a model that cannot pad or encode is refused as it loads."""
        self.model.eval().requires_grad_(False)
        encoder = self.model[0]
        encoder.register_forward_hook(_widen_tokens)
        for later in list(self.model)[1:]:
            later.float()
        model_type = getattr(getattr(encoder, "config", None), "model_type", None)
        trial = partial(self.embed, ["Does it pad?", "Yes."])
        if self.device.type == "cpu" and model_type in _PACKABLE:
            pack_linears(encoder, trial)
        else:
            trial()

    def embed(
        self, texts: list[str], before_batch: Callable[[int], None] = lambda done: None
    ) -> NDArray[np.float32]:
        """[text, feature], little-endian. Text beyond the model's length limit is left out."""
        order = sorted(range(len(texts)), key=lambda place: -len(texts[place]))
        vectors, done = [], 0
        for batch in self._batches([texts[place] for place in order]):
            before_batch(done)
            vectors.append(self.model.encode(batch, batch_size=len(batch), show_progress_bar=False))
            done += len(batch)
        joined = np.concatenate(vectors).astype("<f4")
        if not np.isfinite(joined).all():
            raise AbsconError("The featurizer gave values that are no numbers; name another.")
        return joined[np.argsort(order)]

    def _batches(self, longest_first: list[str]) -> Iterator[list[str]]:
        characters = _BATCH_CHARACTERS.get(self.device.type, _BATCH_CHARACTERS_ELSEWHERE)
        start = 0
        while start < len(longest_first):
            count = max(1, characters // (len(longest_first[start]) + 20))
            yield longest_first[start : start + count]
            start += count


def _widen_tokens(_: object, __: object, features: dict[str, torch.Tensor]) -> None:
    """Pool in fp32: one question's samples differ by little more than bf16 resolves."""
    if "token_embeddings" in features:
        features["token_embeddings"] = features["token_embeddings"].float()


@lru_cache(maxsize=2)
def load_featurizer(name: str, device: str) -> Featurizer:
    return Featurizer(name, device)
