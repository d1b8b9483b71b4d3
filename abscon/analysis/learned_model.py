"""The model behind `learned`: a logistic regression for each fold of the questions.

A question's fold follows from its text with the numbers taken out, and the fold's regression is
fitted on the other folds. So on any run, no question is weighed by a regression that saw its gold
answer, or that of a question which differs from it only in its numbers.
"""

import json
import zlib
from dataclasses import dataclass
from typing import Self

import numpy as np

from abscon.analysis.checks import Checks
from abscon.analysis.data import RunData
from abscon.analysis.learned_features import FEATURES, sample_features
from abscon.methods import Unavailable
from abscon.methods.arrays import Floats, Ints
from abscon.progress import Progress

FOLDS = 10
FEWEST_QUESTIONS = 20
"""With gold answers. Fewer would fit noise."""

_MOST_SAMPLES = 100_000
_LOGIT_LIMIT = 30
_SHARPNESS = 2
"""Samples repeat one another's mistakes, so one good sample should outweigh several fair ones."""


@dataclass(frozen=True, eq=False)
class LearnedModel:
    features: tuple[str, ...]
    coefficients: Floats
    """(FOLDS, features)"""
    intercepts: Floats
    """(FOLDS,)"""

    def weigh(self, data: RunData, checks: Checks, rows: Ints) -> Floats:
        """The odds that each of these samples is right once recomputed, squared."""
        folds = folds_of(data)[data.owners[rows]]
        logits = np.vecdot(sample_features(data, checks, rows), self.coefficients[folds])
        logits = np.clip(logits + self.intercepts[folds], -_LOGIT_LIMIT, _LOGIT_LIMIT)
        return np.asarray(np.exp(_SHARPNESS * logits))

    def to_json(self) -> str:
        numbers = {
            "coefficients": self.coefficients.tolist(),
            "intercepts": self.intercepts.tolist(),
        }
        return json.dumps({"features": self.features, **numbers})

    @classmethod
    def from_json(cls, text: str) -> Self:
        found = json.loads(text)
        coefficients, intercepts = np.array(found["coefficients"]), np.array(found["intercepts"])
        return cls(tuple(found["features"]), coefficients, intercepts)


def folds_of(data: RunData) -> Ints:
    """(questions,)"""
    if "folds" not in data.memory:
        keys = (stored.question.template_key.encode() for stored in data.questions)
        data.memory["folds"] = np.array([zlib.crc32(key) % FOLDS for key in keys])
    return np.asarray(data.memory["folds"])


def fit_model(data: RunData, checks: Checks, progress: Progress) -> LearnedModel:
    from sklearn.linear_model import LogisticRegression

    if data.graded.sum() < FEWEST_QUESTIONS:
        raise _too_little(f"fewer than {FEWEST_QUESTIONS} questions have a gold answer")
    rows = _training_rows(data)
    features = sample_features(data, checks, rows)
    answered = checks.recomputed.labels[rows] >= 0
    right, folds = data.grade(checks.recomputed)[rows], folds_of(data)[data.owners[rows]]
    coefficients, intercepts = np.zeros((FOLDS, len(FEATURES))), np.zeros(FOLDS)
    for fold in range(FOLDS):
        progress("Fitting learned", fold, FOLDS)
        train = answered & (folds != fold)
        if len(np.unique(right[train])) < 2:
            raise _too_little("a fold's other questions lack right samples, or wrong ones")
        spread = features[train].std(axis=0)
        scale = np.where(spread > 1e-9, spread, 1.0)
        fitted = LogisticRegression(C=0.01, solver="newton-cholesky")
        fitted.fit(features[train] / scale, right[train])
        coefficients[fold], intercepts[fold] = fitted.coef_[0] / scale, fitted.intercept_[0]
    return LearnedModel(FEATURES, coefficients, intercepts)


def _training_rows(data: RunData) -> Ints:
    """The samples of every question with a gold answer or, in a huge run, of a seeded share."""
    share = _MOST_SAMPLES / data.counts[data.graded].sum()
    chosen = data.graded & (np.random.default_rng(0).random(len(data.questions)) < share)
    return np.flatnonzero(chosen[data.owners])


def _too_little(reason: str) -> Unavailable:
    cure = "sample more questions, or pass --fitted with a model from `abscon fit`"
    return Unavailable("learned", reason, cure)
