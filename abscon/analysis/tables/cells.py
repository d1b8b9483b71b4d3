"""How figures are shown to people. JSON and CSV hold the raw values: shares are fractions of 1."""

from collections.abc import Iterable

from abscon.methods import Unavailable
from abscon.stats import Difference, Interval
from abscon.tables import Column

SUPERVISED = " †"


def percent(share: float | str) -> str:
    """A word that stands in for the figure is shown as it is."""
    return share if isinstance(share, str) else f"{100 * share:.1f}"


def points(difference: float) -> str:
    shown = f"{100 * difference:+.1f}"
    return "0.0" if float(shown) == 0 else shown


def p_value(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def count_column(key: str, title: str | None = None) -> Column:
    return Column(key, title, "{:,}".format, numeric=True)


def percent_column(key: str, title: str | None = None) -> Column:
    return Column(key, title, percent, numeric=True)


def decimal_column(key: str, title: str | None = None, digits: int = 3) -> Column:
    return Column(key, title, lambda value: f"{value:.{digits}f}", numeric=True)


def interval_columns(raw: bool, title: str = "accuracy", prefix: str = "") -> list[Column]:
    """For the keys that `interval_fields` gives."""
    if raw:
        return [Column(prefix + key) for key in ("accuracy", "ci_low", "ci_high")]
    return [
        percent_column(f"{prefix}accuracy", title),
        Column(f"{prefix}ci", "95% CI", lambda ends: "-".join(map(percent, ends)), numeric=True),
    ]


def interval_fields(interval: Interval | None, prefix: str = "") -> dict[str, object]:
    if interval is None:
        return {}
    values = (*interval, (interval.low, interval.high))
    keys = (prefix + key for key in ("accuracy", "ci_low", "ci_high", "ci"))
    return dict(zip(keys, values, strict=True))


def difference_columns(raw: bool) -> list[Column]:
    """For the keys that `difference_fields` gives."""
    if raw:
        return [Column(key) for key in ("delta", "delta_low", "delta_high", "p_value", "p_holm")]
    return [
        Column("delta", "Δ", points, numeric=True),
        Column("delta_ci", "95% CI", lambda ends: " to ".join(map(points, ends)), numeric=True),
        Column("p_holm", "p", p_value, numeric=True),
    ]


def difference_fields(difference: Difference | None, p_holm: float | None) -> dict[str, object]:
    if difference is None:
        return {}
    delta, low, high, p = difference
    ends = {"delta_low": low, "delta_high": high, "delta_ci": (low, high)}
    return {"delta": delta, **ends, "p_value": p, "p_holm": p_holm}


def method_column(supervised: Iterable[str]) -> Column:
    marked = set(supervised)
    return Column("method", show=lambda method: method + SUPERVISED * (method in marked))


def why_not(missing: Unavailable | None) -> str | None:
    return None if missing is None else f"{missing.reason}: {missing.cure}"


def unavailable_note(method: str, missing: Unavailable) -> str:
    return f"{method} is unavailable, as {why_not(missing)}."
