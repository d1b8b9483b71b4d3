"""Where and how a run's work is done. None of it shapes the samples."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from abscon.store import Store
from abscon.store.runs import Run, set_job


@dataclass(frozen=True)
class Job:
    """It is kept in the store, so it holds no secret and grants no trust: see `Access`."""

    source: str | None = None
    """The data set's name or its file's full path."""
    columns: dict[str, str | None] = field(default_factory=dict)
    device: str = "auto"
    base_urls: list[str] = field(default_factory=list)
    """Without their passwords."""
    store_inode: int | None = None
    """Of the file in which the servers were named. A copy of a store does not inherit them."""
    server_options: dict[str, Any] = field(default_factory=dict)
    chosen: list[str] = field(default_factory=list)
    """The settings that the user named, among those that a run would otherwise pin itself."""
    samples: int | None = None
    """The last `-n`."""
    scored_from: int | None = None
    """The fewest samples that a finished question had when the run was first topped up."""
    only: list[int] | None = None
    """The keys of the questions to sample, when others are unfinished too."""
    queued_at: float = 0.0

    @classmethod
    def of(cls, run: Run) -> Self:
        return cls(**run.job)

    def save(self, store: Store, run: Run) -> None:
        set_job(store, run, asdict(self))
