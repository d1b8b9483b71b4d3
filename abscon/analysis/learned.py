"""Find, fit and store the model that the `learned` method uses on a run."""

from abscon.analysis.checks import ARITHMETIC_KINDS, checks_of
from abscon.analysis.data import RunData, require_gold
from abscon.analysis.keeping import code_stamp, question_stamps, stamp_of
from abscon.analysis.learned_features import FEATURES
from abscon.analysis.learned_model import LearnedModel, fit_model
from abscon.errors import AbsconError
from abscon.methods import Unavailable
from abscon.progress import Progress, no_progress
from abscon.store.fitted import FittedModel, list_fitted, put_fitted
from abscon.store.kept import keep_for_run, kept_for_run


def fit(data: RunData, name: str | None = None, progress: Progress = no_progress) -> LearnedModel:
    """Fit a model on this run and store it, by default under the run's name."""
    require_gold(data, "fitting")
    if data.run.kind not in ARITHMETIC_KINDS:
        raise AbsconError(f"`learned` cannot vote on {data.run.kind} answers; fit another run.")
    model = _own_model(data, progress)
    questions = int(data.graded.sum())
    put_fitted(data.store, name or data.run.name, data.run.name, questions, model.to_json())
    return model


def model_for(data: RunData, stored: FittedModel | None, progress: Progress) -> LearnedModel:
    if stored is None:
        return _own_model(data, progress)
    model = LearnedModel.from_json(stored.numbers)
    if model.features != FEATURES:
        reason = f"another version of abscon fitted the model {stored.name!r}"
        raise Unavailable("learned", reason, "run `abscon fit` again")
    return model


def stored_model_for(data: RunData, fitted: str | None) -> FittedModel | None:
    """None if the run is to be cross-fitted on its own gold answers."""
    if fitted is None and data.has_gold:
        return None
    models = list_fitted(data.store)
    if named := [model for model in models if fitted in (None, model.name)]:
        return named[-1]
    if fitted is None:
        cure = "run `abscon fit` on a run in this store that has them"
        raise Unavailable("learned", "the run has no gold answers", cure)
    names = ", ".join(model.name for model in models)
    cure = f"choose from {names}" if names else "make one with `abscon fit RUN`"
    raise AbsconError(f"There is no fitted model named {fitted!r}; {cure}.")


def _own_model(data: RunData, progress: Progress) -> LearnedModel:
    if "model" not in data.memory:
        golds = [stored.question.gold for stored in data.questions]
        stamp = stamp_of(code_stamp(), question_stamps(data).tolist(), golds)
        numbers = kept_for_run(data.store, data.run, "model", stamp)
        if numbers is None:
            numbers = fit_model(data, checks_of(data, progress), progress).to_json()
            keep_for_run(data.store, data.run, "model", stamp, numbers)
        data.memory["model"] = LearnedModel.from_json(numbers)
    model: LearnedModel = data.memory["model"]
    return model
