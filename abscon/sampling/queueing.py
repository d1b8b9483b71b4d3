"""Put a run in the daemon's queue."""

import logging
import time
from dataclasses import replace
from pathlib import Path

from abscon.errors import AbsconError
from abscon.sampling.access import SERVER_VARIABLES, Access
from abscon.sampling.daemon.handover import hand_over
from abscon.sampling.daemon.launch import start_daemon
from abscon.sampling.goals import Goal, due_questions, renew_goal
from abscon.sampling.job import Job
from abscon.sampling.liveness import claim, forget_dead_worker, run_lock
from abscon.sampling.plan import Plan
from abscon.sampling.prepare import discarding_on_failure, prepare
from abscon.sampling.worker import finish
from abscon.store import Store
from abscon.store.embeddings import kept_features, unembedded_samples
from abscon.store.runs import Run, current_run, set_state

log = logging.getLogger(__name__)


def queue_plan(db: Path, plan: Plan) -> Run:
    with prepare(db, plan) as prepared, discarding_on_failure(prepared):
        return enqueue(prepared.store, prepared.run, prepared.access, prepared.goal)


def enqueue(store: Store, run: Run, access: Access, goal: Goal | None = None) -> Run:
    """Start the daemon if none runs. A run with nothing to do is marked as finished instead.

    With a goal, `run` is as `set_goal` returned it.
    """
    # The lock keeps the daemon from taking up the run before it has the keys.
    with claim(run_lock(store, run)) as no_worker:
        with store.write():
            if no_worker:
                forget_dead_worker(store, run)
            if goal:
                run = renew_goal(store, run, goal)
            if no_worker and not _has_work(store, current_run(store, run)):
                finish(store, run)
                return current_run(store, run)
        _give_to_daemon(store, run, access)
        with store.write():
            if goal:
                renew_goal(store, run, goal)
            run = current_run(store, run)
            if run.state != "queued" and (no_worker or run.state != "running"):
                replace(Job.of(run), queued_at=time.time()).save(store, run)
                set_state(store, run, "queued")
            return current_run(store, run)


def _has_work(store: Store, run: Run) -> bool:
    return bool(due_questions(store, run)) or any(
        unembedded_samples(store, run, features) for features in kept_features(store, run)
    )


def _give_to_daemon(store: Store, run: Run, access: Access) -> None:
    # It would send a key in its environment to the servers of other runs too.
    daemon = start_daemon(store, without=SERVER_VARIABLES)
    if hand_over(daemon, run, access):
        return
    where = f"The daemon (process {daemon.pid} on {daemon.host})"
    if access.essential:
        raise AbsconError(
            f"{where} cannot be handed a password or --trust-remote-code from here; "
            "run this command on its machine as its user, or stop it first."
        )
    if any(access.environment.values()):
        log.warning(f"{where} cannot be handed keys from here; it will use its own environment's.")
