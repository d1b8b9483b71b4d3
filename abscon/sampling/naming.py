"""The name that a run gets when the user gives none."""

import re
from collections.abc import Collection
from itertools import count

from abscon.engine.source import MODELS
from abscon.sampling.defaults import SCHEDULES
from abscon.sampling.schedules import is_greedy
from abscon.store.settings import RunSettings

_SHORT_NAMES = {hub_id: short for short, hub_id in MODELS.items()}


def automatic_name(settings: RunSettings, taken: Collection[str]) -> str:
    """Such as `phi-1.5-svamp-set2`; a number follows if other settings have that name."""
    model = settings.model or ""
    parts = [
        _SHORT_NAMES.get(model) or re.split(r"[/\\]", model)[-1].lower(),
        re.sub(r"(\.[a-z]+)+$", "", settings.dataset.lower()),
        _schedule_name(settings),
        "confident" if settings.stopping else "",
        f"seed{settings.seed}" if settings.seed else "",
    ]
    name = re.sub(r"[^\w.]+", "-", " ".join(part[:40] for part in parts)).strip("-") or "run"
    numbered = (f"{name}-{number}" if number > 1 else name for number in count(1))
    return next(candidate for candidate in numbered if candidate not in taken)


def _schedule_name(settings: RunSettings) -> str:
    if is_greedy(settings):
        return "greedy"
    for name, temperatures in SCHEDULES.items():
        if settings.temperatures == temperatures:
            return "" if name == "set1" else name
    values = [f"{value:g}" for value in settings.temperatures if value is not None]
    return "t" + "-".join(values) if values else ""
