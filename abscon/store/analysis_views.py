"""The views over checks, causes, votes, cluster labels and fitted models."""

from abscon.store.sample_views import (
    QUESTION_ID,
    QUESTION_SOURCE,
    RUN,
    SAMPLE_INDEX,
    SAMPLE_SOURCE,
    from_rationale,
)
from abscon.store.view import View, ViewColumn

_UNTIL_CHANGED = "A run's rows go when the run changes, until the command is run again."

_SAMPLE = (
    RUN,
    QUESTION_ID,
    SAMPLE_INDEX,
    ViewColumn("temperature", "sample.temperature", "0 is greedy; NULL if unknown."),
    ViewColumn("gold", "question.gold", "The right answer; NULL if unknown."),
    ViewColumn("answer", "sample.answer", "As written, in canonical form."),
)
_CORRECT = ViewColumn("correct", "sample.correct", "1 or 0; NULL with no gold answer.")
_CHECK = (
    ViewColumn("recomputed", "found.recomputed", "The answer once slips are corrected."),
    ViewColumn("steps", "found.steps", "Calculations found in the rationale."),
    ViewColumn("slips", "found.slips", "Calculations whose written result is wrong."),
)
_CHECK_SOURCE = f"""{SAMPLE_SOURCE}
JOIN sample_check AS found ON found.sample_id = sample.id AND found.changes = run.changes"""

CHECKS = View(
    "checks",
    f"One row a sample. `abscon report` and `abscon diagnose` fill it. {_UNTIL_CHANGED}",
    _CHECK_SOURCE,
    (
        *_SAMPLE,
        _CORRECT,
        *_CHECK,
        ViewColumn("recomputed_correct", "found.recomputed_correct", "As `correct`, recomputed."),
    ),
)

CAUSES = View(
    "causes",
    f"One row a wrong sample. `abscon report` and `abscon diagnose` fill it. {_UNTIL_CHANGED}",
    f"{_CHECK_SOURCE} AND found.cause IS NOT NULL",
    (
        *_SAMPLE,
        ViewColumn("type", "question.type", "The data set's question type."),
        ViewColumn(
            "cause",
            "found.cause",
            "`arithmetic`, `reasoning`, `both`, `cut off`, `no answer` or `unchecked`.",
        ),
        *_CHECK,
        ViewColumn(
            "evidence",
            from_rationale(
                "substr(text, found.evidence_start + 1, found.evidence_end - found.evidence_start)"
            ),
            "The first slip; else the last calculation; else the answer.",
        ),
        ViewColumn("evidence_start", "found.evidence_start", "Its first character, from 0."),
        ViewColumn("evidence_end", "found.evidence_end", "The character after its last."),
    ),
)

VOTES = View(
    "votes",
    "One row a question and method. `abscon report` and `abscon diagnose` fill it for the methods "
    f"that they show. {_UNTIL_CHANGED}",
    f"""{QUESTION_SOURCE}
JOIN question_vote AS found ON found.question_id = question.id AND found.changes = run.changes
LEFT JOIN fitted_model ON fitted_model.id = found.fitted_id
WHERE found.fitted_id IS fitted_model.id""",
    (
        RUN,
        QUESTION_ID,
        ViewColumn("method", "found.method", "The method's spec."),
        ViewColumn("fitted", "fitted_model.name", "The model from `abscon fit`, if one was used."),
        ViewColumn("gold", "question.gold", "The right answer; NULL if unknown."),
        ViewColumn("answer", "found.answer", "The winner; NULL in a tie, or if nobody voted."),
        ViewColumn("winners", "found.winners", "A JSON list: several answers in a tie."),
        ViewColumn("tied", "json_array_length(found.winners) > 1", "1 in a tie."),
        ViewColumn("support", "found.support", "The winner's share of the weight."),
        ViewColumn("score", "found.score", "1, 0, or 1/m in a tie of m that holds the gold."),
        ViewColumn("failure", "found.failure", "`outvoted`, `tied`, `never found`; NULL if right."),
    ),
)

CLUSTERS = View(
    "clusters",
    "One row a sample, embedding and k: k-means within each question. `abscon diagnose` and "
    f"`abscon featurizers` fill it. {_UNTIL_CHANGED}",
    f"""{SAMPLE_SOURCE}
JOIN sample_cluster AS found ON found.sample_id = sample.id AND found.changes = run.changes""",
    (
        *_SAMPLE,
        _CORRECT,
        ViewColumn("featurizer", "found.featurizer", "The model that embedded the text."),
        ViewColumn("masked", "found.masked", "1 if the final answer was removed first."),
        ViewColumn("k", "found.k", "The number of clusters asked for."),
        ViewColumn("cluster", "found.cluster", "From 0, the question's largest."),
        ViewColumn("centroid_distance", "found.centroid_distance", "To the question's centroid."),
        ViewColumn("cluster_distance", "found.cluster_distance", "To its cluster's centroid."),
    ),
)

FITTED_MODELS = View(
    "fitted_models",
    "One row a model that `abscon fit` stored for the `learned` method.",
    "fitted_model",
    (
        ViewColumn("name", "name", "What `--fitted` takes."),
        ViewColumn("run", "run", "The run that it was fitted on."),
        ViewColumn("questions", "questions", "How many questions it was fitted on."),
        ViewColumn("created_at", "created_at", "UTC."),
        ViewColumn("numbers", "numbers", "Its features and coefficients, as JSON."),
    ),
)
