"""Weights from how a sample was drawn: its temperature and its tokens' log-probabilities."""

import math
from collections.abc import Mapping
from typing import Annotated, Literal

import numpy as np

from abscon.methods.arrays import NOISE, Floats
from abscon.methods.parameters import Range, Value
from abscon.methods.pool import Need
from abscon.methods.registry import weight
from abscon.methods.samples import Samples

Score = Literal["mean", "tail", "lowest"]
Window = Annotated[int, Range(1, 100_000)]

COLDEST = 0.01


@weight(needs=["temperatures"], batched=True)
def inverse_temperature(samples: Samples, power: Annotated[float, Range(0, 8)] = 1) -> Floats:
    """Weight (1/t)^power, where t is the temperature at which the sample was drawn.

    A temperature below 0.01, greedy decoding included, counts as 0.01.

    Args:
        power: 1 for the inverse, 2 for its square.
    """
    return np.asarray(np.maximum(samples.temperatures, COLDEST) ** -power)


@weight(needs=["mean_logprobs"], batched=True)
def likelihood(samples: Samples) -> Floats:
    """Weight exp(mean token log-probability).

    This is the length-normalised weighted sum of Wang et al. 2023.
    """
    return _softmax(samples.mean_logprobs, 1.0)


def _score_needs(settings: Mapping[str, Value]) -> list[Need]:
    return ["mean_logprobs" if settings["score"] == "mean" else "token_logprobs"]


@weight(needs=_score_needs, batched=True)
def confidence(
    samples: Samples,
    score: Score = "mean",
    window: Window = 10,
    temperature: Annotated[float, Range(0)] = 0.2,
    keep: Annotated[float, Range(0, 1)] = 1,
) -> Floats:
    """Weight: the softmax of a confidence score drawn from token log-probabilities.

    After Taubenfeld et al. 2025 (CISC) and Fu et al. 2025 (DeepConf).

    Args:
        score: The mean log-probability of all tokens, of the last window, or of the lowest window.
        window: How many tokens in a row make a window.
        temperature: The softmax's. At 0 the most confident sample decides alone.
        keep: The share of samples that vote, most confident first. Those that tie with the last
            one vote too.
    """
    scores = _scores(samples, score, window)
    kept = max(1, math.ceil(keep * len(samples) - NOISE))
    last = np.sort(scores, axis=-1)[..., -kept, None]
    return np.where(scores >= last - NOISE * np.abs(last), _softmax(scores, temperature), 0.0)


@weight(needs=_score_needs, batched=True)
def borda(
    samples: Samples,
    score: Score = "mean",
    window: Window = 10,
    power: Annotated[float, Range(0, 32)] = 1,
) -> Floats:
    """Weight (N - rank + 1)^power, where the most confident of N samples has rank 1.

    Samples that tie share the mean of their ranks. After Kang et al. 2025.

    Args:
        score: The mean log-probability of all tokens, of the last window, or of the lowest window.
        window: How many tokens in a row make a window.
        power: 0 is majority voting; the higher, the more the best-ranked samples decide.
    """
    return np.asarray(_ascending_ranks(_scores(samples, score, window)) ** power)


def _scores(samples: Samples, score: Score, window: int) -> Floats:
    return samples.mean_logprobs if score == "mean" else samples.window_means(score, window)


def _softmax(scores: Floats, temperature: float) -> Floats:
    """Without the division by the sum, which changes no vote."""
    best = scores.max(axis=-1, keepdims=True)
    behind = np.where(best - scores > NOISE * np.abs(best), best - scores, 0.0)
    return np.exp(-behind / max(temperature, NOISE**2))


def _ascending_ranks(scores: Floats) -> Floats:
    order = np.argsort(scores, axis=-1)
    ordered = np.take_along_axis(scores, order, axis=-1)
    opens = np.diff(ordered, axis=-1, prepend=-np.inf) > NOISE * np.abs(ordered)
    ties = np.cumsum(opens) - 1
    places = np.broadcast_to(np.arange(1, scores.shape[-1] + 1), scores.shape).ravel()
    means = (np.bincount(ties, places) / np.bincount(ties))[ties].reshape(scores.shape)
    return np.take_along_axis(means, np.argsort(order, axis=-1), axis=-1)
