"""What the model of `learned` reads about a sample. Nothing here sees a gold answer."""

import numpy as np

from abscon.analysis.checks import Checks
from abscon.analysis.data import RunData
from abscon.arithmetic import SIGNALS
from abscon.arithmetic.trust import trust
from abscon.methods import Answers
from abscon.methods.arrays import Floats, Ints
from abscon.methods.logprobs import FLOOR

FEATURES = (
    *SIGNALS,
    "checked",
    *("mean_logprob", "temperature", "length", "cut_off"),
    "agreement",
)


def sample_features(data: RunData, checks: Checks, rows: Ints) -> Floats:
    """(rows, len(FEATURES)) Only these rows count towards agreement and a question's means."""
    samples, owners = data.samples, data.owners[rows]
    signals = checks.signals[rows]
    columns = [
        np.log(trust(signals)),
        _against_question(np.maximum(samples.mean_logprobs[rows], FLOOR), owners),
        _against_question(samples.temperatures[rows], owners),
        _against_question(np.log1p(samples.tokens[rows]), owners),
        samples.cut_off[rows],
        # Of the written answers: the vote itself counts how many recomputed ones agree.
        _agreement(data.answers, rows, owners),
    ]
    return np.column_stack([np.sign(signals) * np.log1p(np.abs(signals)), *columns])


def _against_question(values: Floats, owners: Ints) -> Floats:
    """How far each lies from its question's mean, which carries over to other models' runs.

    An unknown value counts as the mean.
    """
    known = ~np.isnan(values)
    values = np.where(known, values, 0.0)
    means = np.bincount(owners, values) / np.maximum(np.bincount(owners, known), 1)
    return np.where(known, values - means[owners], 0.0)


def _agreement(answers: Answers, rows: Ints, owners: Ints) -> Floats:
    """The share of its question's other samples that have a sample's answer."""
    slots = answers.slots[rows]
    agreeing = (np.bincount(slots)[slots] - 1) * (answers.labels[rows] >= 0)
    return np.asarray(agreeing / np.maximum(np.bincount(owners)[owners] - 1, 1))
