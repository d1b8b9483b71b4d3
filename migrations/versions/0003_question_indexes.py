"""Indexes that find a question by its id, and a run's questions in their order."""

from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.create_index("ix_question_run_id_position", "question", ["run_id", "position"])
    op.create_index("ix_question_name_run_id", "question", ["name", "run_id"])
