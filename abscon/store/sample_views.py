"""The views over runs, questions, samples and embeddings."""

from abscon.store.view import View, ViewColumn


def _setting(name: str, meaning: str) -> ViewColumn:
    return ViewColumn(name, f"json_extract(run.settings, '$.{name}')", meaning)


def _sum_over_questions(name: str, term: str, meaning: str) -> ViewColumn:
    rows = "FROM question WHERE run_id = run.id AND NOT retired"
    return ViewColumn(name, f"(SELECT coalesce(sum({term}), 0) {rows})", meaning)


def from_rationale(expression: str) -> str:
    """Unlike a join, this leaves the long texts unread when a query does not ask for them."""
    return f"(SELECT {expression} FROM rationale WHERE rationale.sample_id = sample.id)"


RUN = ViewColumn("run", "run.name", "The run's name.")
QUESTION_ID = ViewColumn("question_id", "question.name", "The data set's id for the question.")
SAMPLE_INDEX = ViewColumn("sample_index", "sample.sample_index", "From 0, within the question.")
QUESTION_SOURCE = "run JOIN question ON question.run_id = run.id"
SAMPLE_SOURCE = f"{QUESTION_SOURCE} JOIN sample ON sample.question_id = question.id"

_MODEL = _setting("model", "Hub id, folder or the server's name for the model.")
_DATASET = _setting("dataset", "The data set's name, or its file's.")
_QUESTION = (
    QUESTION_ID,
    ViewColumn("question", "question.text", "The question's text."),
    ViewColumn("gold", "question.gold", "The right answer in canonical form; NULL if unknown."),
    ViewColumn("type", "question.type", "The data set's question type."),
)
_RETIRED = ViewColumn(
    "retired", "question.retired", "1 if the question has since left its file: kept, not scored."
)

RUNS = View(
    "runs",
    "One row a run.",
    "run",
    (
        RUN,
        _MODEL,
        _DATASET,
        ViewColumn("kind", "run.kind", "The kind of answer."),
        _setting("temperatures", "The schedule, as a JSON list."),
        _setting("logprob_kind", "`raw` if log-probabilities precede temperature and top-k."),
        ViewColumn("state", "run.state", "What its worker last recorded."),
        _sum_over_questions("questions", "1", "Questions in the run."),
        _sum_over_questions("samples", "sample_count", "Samples stored."),
        ViewColumn("created_at", "run.created_at", "UTC."),
        ViewColumn("settings", "run.settings", "Everything that shapes the samples, as JSON."),
    ),
)

QUESTIONS = View(
    "questions",
    "One row a question of a run.",
    QUESTION_SOURCE,
    (
        RUN,
        *_QUESTION,
        ViewColumn("choices", "question.choices", "A JSON list, or NULL."),
        ViewColumn("position", "question.position", "From 0, within the data set."),
        ViewColumn("samples", "question.sample_count", "Samples stored."),
        ViewColumn("correct_samples", "question.correct_count", "Samples with the gold answer."),
        ViewColumn("finished", "question.sample_count >= question.wanted", "1 if none is due."),
        _RETIRED,
        ViewColumn("prompt", "run.prompt_prefix || question.prompt_tail", "As it was rendered."),
    ),
)

SAMPLES = View(
    "samples",
    "One row a sample.",
    SAMPLE_SOURCE,
    (
        RUN,
        _MODEL,
        _DATASET,
        *_QUESTION,
        SAMPLE_INDEX,
        ViewColumn("temperature", "sample.temperature", "0 is greedy; NULL if unknown."),
        ViewColumn("rationale", from_rationale("text"), "What the model wrote, up to a stop."),
        ViewColumn("reasoning", from_rationale("reasoning"), "A server's separate thinking text."),
        ViewColumn("answer", "sample.answer", "In canonical form; NULL if it gave none."),
        ViewColumn("answer_start", "sample.answer_start", "The answer's first character, from 0."),
        ViewColumn("answer_end", "sample.answer_end", "The character after its last."),
        ViewColumn("correct", "sample.correct", "1 or 0; NULL with no gold answer."),
        ViewColumn("finish_reason", "sample.finish_reason", "`stop`, or `length` if cut off."),
        ViewColumn("tokens", "sample.tokens", "Tokens generated."),
        ViewColumn("mean_logprob", "sample.mean_logprob", "Mean token log-probability, in nats."),
        _RETIRED,
    ),
)

EMBEDDINGS = View(
    "embeddings",
    "One row a sample and featurizer.",
    f"""{SAMPLE_SOURCE}
JOIN run_featurizer AS kept ON kept.run_id = run.id
CROSS JOIN embedding ON embedding.featurizer = kept.featurizer AND embedding.text_hash =
  CASE WHEN kept.masked THEN sample.masked_hash ELSE sample.text_hash END""",
    (
        RUN,
        QUESTION_ID,
        SAMPLE_INDEX,
        ViewColumn("featurizer", "kept.featurizer", "The model that embedded the text."),
        ViewColumn("masked", "kept.masked", "1 if the final answer was removed first."),
        ViewColumn("vector", "embedding.vector", "A BLOB of little-endian float32."),
    ),
)
