"""Kept results, checks, votes, cluster labels and fitted models."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _create_child(
        "question_result",
        "question",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("stamp", sa.Integer(), nullable=False),
        sa.Column("numbers", sa.LargeBinary(), nullable=False),
        sa.Column("words", sa.String(), nullable=True),
        key=("name",),
    )
    _create_child(
        "run_result",
        "run",
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("stamp", sa.Integer(), nullable=False),
        sa.Column("words", sa.String(), nullable=False),
        key=("name",),
    )
    _create_child(
        "sample_check",
        "sample",
        sa.Column("changes", sa.Integer(), nullable=False),
        sa.Column("steps", sa.Integer(), nullable=False),
        sa.Column("slips", sa.Integer(), nullable=False),
        sa.Column("recomputed", sa.String(), nullable=True),
        sa.Column("recomputed_correct", sa.Boolean(), nullable=True),
        sa.Column("cause", sa.String(), nullable=True),
        sa.Column("evidence_start", sa.Integer(), nullable=True),
        sa.Column("evidence_end", sa.Integer(), nullable=True),
    )
    _create_child(
        "question_vote",
        "question",
        sa.Column("method", sa.String(), nullable=False),
        sa.Column("changes", sa.Integer(), nullable=False),
        sa.Column("answer", sa.String(), nullable=True),
        sa.Column("winners", sa.String(), nullable=False),
        sa.Column("support", sa.Float(), nullable=False),
        sa.Column("score", sa.Float(), nullable=True),
        sa.Column("failure", sa.String(), nullable=True),
        sa.Column("fitted_id", sa.Integer(), nullable=True),
        key=("method",),
    )
    _create_child(
        "sample_cluster",
        "sample",
        sa.Column("featurizer", sa.String(), nullable=False),
        sa.Column("masked", sa.Boolean(), nullable=False),
        sa.Column("k", sa.Integer(), nullable=False),
        sa.Column("changes", sa.Integer(), nullable=False),
        sa.Column("cluster", sa.Integer(), nullable=False),
        sa.Column("centroid_distance", sa.Float(), nullable=False),
        sa.Column("cluster_distance", sa.Float(), nullable=False),
        key=("featurizer", "masked", "k"),
    )
    op.create_table(
        "fitted_model",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("run", sa.String(), nullable=False),
        sa.Column("questions", sa.Integer(), nullable=False),
        sa.Column("created_at", sa.String(), nullable=False),
        sa.Column("numbers", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_fitted_model"),
        sa.UniqueConstraint("name", name="uq_fitted_model_name"),
    )


def _create_child(table: str, parent: str, *columns: sa.Column, key: tuple[str, ...] = ()) -> None:
    """A table keyed by its parent's id and by `key`, whose rows go when the parent's does."""
    link = f"{parent}_id"
    op.create_table(
        table,
        sa.Column(link, sa.Integer(), nullable=False),
        *columns,
        sa.ForeignKeyConstraint(
            [link], [f"{parent}.id"], name=f"fk_{table}_{link}", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint(link, *key, name=f"pk_{table}"),
    )
