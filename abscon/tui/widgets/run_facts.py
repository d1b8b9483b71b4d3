"""A run's settings and progress, in words."""

from textual.content import Content

from abscon.tui.text import dotted, line, lines, percent, plain, temperature
from abscon.tui.theme import ACCENT, CAUTION, MUTED, RIGHT, WRONG
from abscon.tui.workspace import RunInfo

_STATES = {
    "running": ("●", ACCENT),
    "queued": ("◌", ACCENT),
    "paused": ("‖", CAUTION),
    "done": ("✓", RIGHT),
    "cancelled": ("–", MUTED),
    "failed": ("✗", WRONG),
    "dead": ("✗", WRONG),
}
_STEERING = {
    "running": {"pause", "cancel"},
    "queued": {"pause", "resume", "cancel"},  # Resuming starts a daemon if none runs.
    "paused": {"resume", "cancel"},
    "failed": {"resume", "cancel"},
    "dead": {"resume", "cancel"},
}


def steering(info: RunInfo | None) -> set[str]:
    """What it makes sense to offer for the run."""
    if info is None:
        return {"new"}
    sampled = {"top up"} if info.run.settings.backend != "import" else set()
    return {"new", "featurizer"} | sampled | _STEERING.get(info.status, set())


def status(info: RunInfo) -> Content:
    sign, style = _STATES[info.status]
    return plain(f"{sign} {info.status}", style)


def short_model(info: RunInfo) -> str:
    return (info.run.settings.model or "").rstrip("/").rpartition("/")[2]


def schedule(info: RunInfo) -> str:
    return " ".join(map(temperature, info.run.settings.temperatures)).strip()


def featurizers(info: RunInfo) -> str:
    return ", ".join(name + " (masked)" * masked for name, masked in info.features)


def question_count(info: RunInfo) -> str:
    return _out_of(info.counts.finished_questions, info.counts.questions)


def sample_count(info: RunInfo) -> str:
    return _out_of(info.counts.samples, info.counts.wanted_samples)


def sample_accuracy(info: RunInfo) -> float | None:
    counts = info.counts
    return counts.correct_samples / counts.graded_samples if counts.graded_samples else None


def describe(info: RunInfo) -> Content:
    settings = info.run.settings
    share = sample_accuracy(info)
    no_gold = plain("no gold answers, so votes and no accuracy", CAUTION)
    accuracy = f"{percent(share)}% right" if share is not None else info.counts.samples and no_gold
    decoding = {
        "top-k": settings.top_k,
        "top-p": settings.top_p,
        "max tokens": settings.max_tokens,
        "seed": settings.seed,
    }
    facts: dict[str, list[Content | str | None]] = {
        "state": [status(info), _trouble(info)],
        "model": [settings.model, settings.precision, settings.backend],
        "revision": [settings.revision],
        "data set": [settings.dataset, f"{question_count(info)} questions", info.run.kind],
        "samples": [sample_count(info), accuracy or None],
        "schedule": [schedule(info), settings.stopping and "stops once a vote is settled"],
        "decoding": [f"{name} {value}" for name, value in decoding.items() if value is not None],
        "stops": [repr(stop) for stop in settings.stops],
        "embedded": [featurizers(info) or plain("no; f adds a featurizer", CAUTION)],
        "created": [f"{info.run.created_at} UTC"],
    }
    shown = {name: dotted(parts) for name, parts in facts.items()}
    return lines(plain(name.ljust(10), MUTED) + value for name, value in shown.items() if value)


def prompt(info: RunInfo) -> Content:
    settings = info.run.settings
    if not settings.prompt:
        return plain("The run does not record its prompt.", MUTED)
    template = plain(settings.prompt).highlight_regex(r"\{question\}", style=f"bold {ACCENT}")
    return lines([plain(settings.system, "italic"), template]) if settings.system else template


def _trouble(info: RunInfo) -> Content | None:
    if info.status == "dead":
        return plain("its worker is gone; u resumes it", WRONG)
    style = WRONG if info.status == "failed" else CAUTION
    return line(info.run.message, style) if info.run.message else None


def _out_of(done: int, total: int) -> str:
    return f"{done:,}" if done == total else f"{done:,}/{total:,}"
