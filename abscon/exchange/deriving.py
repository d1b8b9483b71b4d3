"""Check a run's arithmetic while the user is waiting anyway, so that the first report is quick."""

from abscon.progress import Progress
from abscon.store import Store
from abscon.store.runs import count_run, get_run

# Checking takes longer than importing, so a larger run waits until something needs it.
_MOST_SAMPLES = 100_000


def derive_checks(store: Store, name: str, progress: Progress) -> None:
    if count_run(store, get_run(store, name)).samples > _MOST_SAMPLES:
        return
    from abscon import analysis

    data = analysis.load_run(store, name, progress=progress)
    if data.questions:
        analysis.checks_of(data, progress)
        analysis.publish(data, progress=progress)
