"""Runs, questions, samples and embeddings."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "embedding",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("featurizer", sa.String(), nullable=False),
        sa.Column("text_hash", sa.Integer(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_embedding"),
        sa.UniqueConstraint("featurizer", "text_hash", name="uq_embedding_featurizer_text_hash"),
    )
    op.create_table(
        "run",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        sa.Column("message", sa.String(), nullable=True),
        sa.Column("changes", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.String(), nullable=False),
        sa.Column("settings", sa.String(), nullable=False),
        sa.Column("job", sa.String(), nullable=False),
        sa.Column("prompt_prefix", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_run"),
        sa.UniqueConstraint("name", name="uq_run_name"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "question",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("fingerprint", sa.String(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("wanted", sa.Integer(), nullable=False),
        sa.Column("sample_count", sa.Integer(), nullable=False),
        sa.Column("correct_count", sa.Integer(), nullable=False),
        sa.Column("retired", sa.Boolean(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("gold", sa.String(), nullable=True),
        sa.Column("type", sa.String(), nullable=True),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("choices", sa.String(), nullable=True),
        sa.Column("prompt_tail", sa.String(), nullable=True),
        sa.ForeignKeyConstraint(
            ["run_id"], ["run.id"], name="fk_question_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_question"),
        sa.UniqueConstraint("run_id", "fingerprint", name="uq_question_run_id_fingerprint"),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "run_featurizer",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("run_id", sa.Integer(), nullable=False),
        sa.Column("featurizer", sa.String(), nullable=False),
        sa.Column("masked", sa.Boolean(), nullable=False),
        sa.ForeignKeyConstraint(
            ["run_id"], ["run.id"], name="fk_run_featurizer_run_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_run_featurizer"),
        sa.UniqueConstraint(
            "run_id", "featurizer", "masked", name="uq_run_featurizer_run_id_featurizer_masked"
        ),
    )
    op.create_table(
        "sample",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("question_id", sa.Integer(), nullable=False),
        sa.Column("sample_index", sa.Integer(), nullable=False),
        sa.Column("temperature", sa.Float(), nullable=True),
        sa.Column("finish_reason", sa.String(), nullable=True),
        sa.Column("tokens", sa.Integer(), nullable=True),
        sa.Column("mean_logprob", sa.Float(), nullable=True),
        sa.Column("text_hash", sa.Integer(), nullable=False),
        sa.Column("masked_hash", sa.Integer(), nullable=False),
        sa.Column("answer", sa.String(), nullable=True),
        sa.Column("answer_start", sa.Integer(), nullable=True),
        sa.Column("answer_end", sa.Integer(), nullable=True),
        sa.Column("correct", sa.Boolean(), nullable=True),
        sa.ForeignKeyConstraint(
            ["question_id"], ["question.id"], name="fk_sample_question_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_sample"),
        sa.UniqueConstraint(
            "question_id", "sample_index", name="uq_sample_question_id_sample_index"
        ),
    )
    op.create_table(
        "rationale",
        sa.Column("sample_id", sa.Integer(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("reasoning", sa.String(), nullable=True),
        sa.Column("token_logprobs", sa.LargeBinary(), nullable=True),
        sa.Column("token_offsets", sa.LargeBinary(), nullable=True),
        sa.ForeignKeyConstraint(
            ["sample_id"], ["sample.id"], name="fk_rationale_sample_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("sample_id", name="pk_rationale"),
    )
