"""The tables of what analysis derives. Only fitted models cannot be made again from the rest."""

from sqlmodel import Field, SQLModel

from abscon.store import tables  # noqa: F401 - It sets the names of constraints.


class QuestionResult(SQLModel, table=True):
    """Arithmetic checks, weights or cluster labels of one question's samples."""

    __tablename__ = "question_result"

    question_id: int = Field(primary_key=True, foreign_key="question.id", ondelete="CASCADE")
    name: str = Field(primary_key=True)
    stamp: int
    """A hash of the samples, the settings and the code that gave the result."""
    numbers: bytes
    words: str | None


class RunResult(SQLModel, table=True):
    __tablename__ = "run_result"

    run_id: int = Field(primary_key=True, foreign_key="run.id", ondelete="CASCADE")
    name: str = Field(primary_key=True)
    stamp: int
    words: str


class SampleCheck(SQLModel, table=True):
    __tablename__ = "sample_check"

    sample_id: int = Field(primary_key=True, foreign_key="sample.id", ondelete="CASCADE")
    changes: int
    """The run's, when its samples were read."""
    steps: int
    slips: int
    recomputed: str | None
    recomputed_correct: bool | None
    cause: str | None
    evidence_start: int | None
    evidence_end: int | None


class QuestionVote(SQLModel, table=True):
    __tablename__ = "question_vote"

    question_id: int = Field(primary_key=True, foreign_key="question.id", ondelete="CASCADE")
    method: str = Field(primary_key=True)
    changes: int
    answer: str | None
    winners: str
    """JSON."""
    support: float
    score: float | None
    failure: str | None
    fitted_id: int | None
    """The stored model that weighed the samples. Fitting it again gives it a new id."""


class SampleCluster(SQLModel, table=True):
    __tablename__ = "sample_cluster"

    sample_id: int = Field(primary_key=True, foreign_key="sample.id", ondelete="CASCADE")
    featurizer: str = Field(primary_key=True)
    masked: bool = Field(primary_key=True)
    k: int = Field(primary_key=True)
    changes: int
    cluster: int
    centroid_distance: float
    cluster_distance: float


class FittedModel(SQLModel, table=True):
    __tablename__ = "fitted_model"

    id: int = Field(primary_key=True)
    name: str = Field(unique=True)
    run: str
    questions: int
    created_at: str
    numbers: str
    """JSON."""
