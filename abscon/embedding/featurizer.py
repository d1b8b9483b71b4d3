"""A sentence-transformers model that turns texts into vectors."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from sentence_transformers import SentenceTransformer

from abscon.embedding.names import FEATURIZERS


class Featurizer:
    def __init__(self, name: str, device: str) -> None:
        self.model = SentenceTransformer(FEATURIZERS.get(name, name))

    def embed(self, texts: list[str]) -> NDArray[np.float32]:
        return np.asarray(self.model.encode(texts), dtype="<f4")


@lru_cache(maxsize=2)
def load_featurizer(name: str, device: str) -> Featurizer:
    return Featurizer(name, device)
