"""The tables of runs and samples. A test holds the migrated schema equal to these models."""

from sqlmodel import Field, Index, SQLModel, UniqueConstraint

# SQLite can only drop a constraint that has a name.
SQLModel.metadata.naming_convention = {
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
    "pk": "pk_%(table_name)s",
}


class Run(SQLModel, table=True):
    # The id of a deleted run is never used again, so a worker cannot write into its successor.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: int = Field(primary_key=True)
    name: str = Field(unique=True)
    kind: str
    state: str
    message: str | None
    changes: int
    """Grows whenever the run's questions, samples or answers change."""
    created_at: str
    settings: str
    """JSON: everything that shapes the distribution."""
    job: str
    """JSON: where and how to do the work; it does not shape the samples."""
    prompt_prefix: str


class Question(SQLModel, table=True):
    __table_args__ = (
        UniqueConstraint("run_id", "fingerprint"),
        # Read in the order of their fingerprints, a run's rows would be all over the file.
        Index(None, "run_id", "position"),
        Index(None, "name", "run_id"),
        {"sqlite_autoincrement": True},
    )

    id: int = Field(primary_key=True)
    run_id: int = Field(foreign_key="run.id", ondelete="CASCADE")
    fingerprint: str
    position: int
    wanted: int
    sample_count: int
    correct_count: int
    retired: bool
    name: str
    gold: str | None
    type: str | None
    text: str
    choices: str | None
    prompt_tail: str | None


class Sample(SQLModel, table=True):
    """The short fields of a sample. Its text is apart, so that votes read few pages."""

    __table_args__ = (UniqueConstraint("question_id", "sample_index"),)

    id: int = Field(primary_key=True)
    question_id: int = Field(foreign_key="question.id", ondelete="CASCADE")
    sample_index: int
    temperature: float | None
    finish_reason: str | None
    tokens: int | None
    mean_logprob: float | None
    text_hash: int
    masked_hash: int
    answer: str | None
    answer_start: int | None
    answer_end: int | None
    correct: bool | None


class Rationale(SQLModel, table=True):
    sample_id: int = Field(primary_key=True, foreign_key="sample.id", ondelete="CASCADE")
    text: str
    reasoning: str | None
    token_logprobs: bytes | None
    """Little-endian float32."""
    token_offsets: bytes | None
    """Little-endian int32: the character at which each token starts."""


class RunFeaturizer(SQLModel, table=True):
    """An embedding that a run keeps for all its samples, later ones too."""

    __tablename__ = "run_featurizer"
    __table_args__ = (UniqueConstraint("run_id", "featurizer", "masked"),)

    id: int = Field(primary_key=True)
    run_id: int = Field(foreign_key="run.id", ondelete="CASCADE")
    featurizer: str
    masked: bool


class Embedding(SQLModel, table=True):
    __table_args__ = (UniqueConstraint("featurizer", "text_hash"),)

    id: int = Field(primary_key=True)
    featurizer: str
    text_hash: int
    vector: bytes
    """Little-endian float32."""
