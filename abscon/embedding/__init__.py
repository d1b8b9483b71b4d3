"""Featurizers, and the embedding of a run's samples. Torch is imported only to embed."""

from abscon.embedding.fill import embed_run
from abscon.embedding.names import DEFAULT_FEATURIZER, featurizer_name

__all__ = ["DEFAULT_FEATURIZER", "embed_run", "featurizer_name"]
