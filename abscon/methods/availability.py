"""Whether a pool holds what a spec needs and, if not, what the user can do about it."""

from typing import Any

import numpy as np

from abscon.errors import AbsconError
from abscon.methods.arrays import Ints
from abscon.methods.pool import Need, Pool
from abscon.methods.spec import Part

_LOGPROBS = (
    "log-probabilities",
    "sample from a local model or a server that returns them, or import samples with `logprobs`",
)
_CHECKS = ("arithmetic checks", "load the run with its checks")
_WORDING: dict[Need, tuple[str, str]] = {
    "question": ("question text", "load the run with its questions"),
    "texts": ("text", "load the run with its rationales"),
    "temperatures": ("temperature", "sample with --temperatures, or import with `temperature`"),
    "mean_logprobs": _LOGPROBS,
    "token_logprobs": _LOGPROBS,
    "recomputed": _CHECKS,
    "signals": _CHECKS,
    "learned": ("learned weight", "use a run with gold answers, or a model from `abscon fit`"),
}


class Unavailable(AbsconError):
    """A method lacks an input. Tables show it in the method's row and go on."""

    def __init__(self, method: str, reason: str, cure: str) -> None:
        super().__init__(method, reason, cure)
        self.method, self.reason, self.cure = method, reason, cure

    def __str__(self) -> str:
        return f"'{self.method}' is unavailable, as {self.reason}: {self.cure}."


def require_inputs(pool: Pool, part: Part, rows: Ints) -> None:
    """Raise Unavailable unless each of these samples has all that the part needs."""
    for need in sorted(part.needs):
        lacking = _count_lacking(pool, part, need, rows)
        if lacking == 0:
            continue
        what, cure = _embedding_wording(part) if need == "embeddings" else _WORDING[need]
        whole = lacking is None or lacking == len(rows)
        who = "the samples" if whole else f"{lacking:,} of {len(rows):,} samples"
        raise Unavailable(part.method.name, f"{who} have no {what}", cure)


def _count_lacking(pool: Pool, part: Part, need: Need, rows: Ints) -> int | None:
    """None if the pool does not have the input at all."""
    held: Any = pool.embeddings.get(part.embedding) if need == "embeddings" else getattr(pool, need)
    if held is None:
        return None
    if need == "embeddings":
        return int(np.sum(held.rows[rows] < 0))
    if need == "token_logprobs":
        return int(np.sum(held.offsets[rows] == held.offsets[rows + 1]))
    if need in ("temperatures", "mean_logprobs", "learned"):
        return int(np.isnan(held[rows]).sum())
    return 0


def _embedding_wording(part: Part) -> tuple[str, str]:
    featurizer, masked = part.embedding
    what = " ".join(filter(None, ["masked" if masked else "", featurizer, "embedding"]))
    flags = (f" --featurizer {featurizer}" if featurizer else "") + (" --masked" if masked else "")
    return what, f"run `abscon embed RUN{flags}`"
