"""Sample in this process."""

import logging
import time
from contextlib import nullcontext

from abscon.sampling.goals import Goal, due_questions, renew_goal
from abscon.sampling.liveness import claim, forget_dead_worker, run_lock
from abscon.sampling.patience import patiently
from abscon.sampling.prepare import Prepared, discarding_on_failure
from abscon.sampling.report import Report, Watch
from abscon.sampling.worker import recording_failure, work
from abscon.store import Store
from abscon.store.runs import Run, count_run, current_run, set_state

log = logging.getLogger(__name__)


def sample_here(prepared: Prepared, watch: Watch) -> Run:
    """Do the run's work, or follow the worker that has it and take over if that one ends."""
    store, run = prepared.store, prepared.run
    followed = False
    while True:
        with claim(run_lock(store, run)) as mine:
            run = current_run(store, run)
            if followed and was_halted(run):
                return run
            if mine:
                _work(prepared, run, watch)
                run = current_run(store, run)
                # It is queued if it was paused, and resumed while this worker was letting go.
                if run.state != "queued":
                    return run
        if run.state == "running" and not followed:
            log.info(f"Another worker has the run {run.name!r}; following it.")
            followed = True
        counts = count_run(store, run)
        watch(Report("Following", counts.samples, counts.wanted_samples, counts))
        time.sleep(0.25)


def was_halted(run: Run) -> bool:
    """By `pause` or `cancel`, which leave no message, unlike a worker that stops by itself."""
    return run.state in ("paused", "cancelled") and run.message is None


def _take(store: Store, run: Run, goal: Goal) -> None:
    with store.write():
        forget_dead_worker(store, run)
        renew_goal(store, run, goal)
        set_state(store, run, "running")


def _work(prepared: Prepared, run: Run, watch: Watch) -> None:
    store = prepared.store
    patiently(store, lambda quick: _take(quick, prepared.run, prepared.goal))
    if not due_questions(store, current_run(store, run)):
        log.info(f"The run {run.name!r} has these samples already.")
    elif samples := count_run(store, run).samples:
        log.info(f"Continuing the run {run.name!r} from {samples:,} samples.")
    with discarding_on_failure(prepared), recording_failure(store, run):
        work(store, run, lambda _: nullcontext(prepared.backend), watch, if_interrupted="paused")
