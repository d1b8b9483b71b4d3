"""Checked access to the JSON objects in a user's file."""

import math
from typing import Any, TypeVar

from abscon.errors import AbsconError

T = TypeVar("T")

_LARGEST_COUNT = 2**31 - 1
_TYPE_NAMES = {str: "text", list: "a list", dict: "an object", bool: "true or false"}


class Fields:
    """An object's values by key, in any letter case. A key that is absent or null gives None."""

    def __init__(self, record: object, where: str) -> None:
        if not isinstance(record, dict):
            raise AbsconError(f"{where}: this is not a JSON object. Mend or remove it.")
        self.where = where
        self.values: dict[str, Any] = {key.strip().lower(): value for key, value in record.items()}

    def get(self, key: str, wanted: type[T]) -> T | None:
        value = self.values.get(key)
        if value is None or isinstance(value, wanted):
            return value
        raise self.fault(key, _TYPE_NAMES[wanted])

    def require(self, key: str, wanted: type[T]) -> T:
        if (value := self.get(key, wanted)) is None:
            raise AbsconError(f"{self.where}: {key!r} is missing. Add it as {_TYPE_NAMES[wanted]}.")
        return value

    def strings(self, key: str) -> list[str] | None:
        items = self.get(key, list)
        if items and not all(isinstance(item, str) for item in items):
            raise self.fault(key, "a list of texts")
        return items

    def number(self, key: str, low: float, high: float) -> float | None:
        number = self._as_number(key)
        if number is None or low <= number <= high:
            return number
        raise self.fault(key, f"a number from {low:g} to {high:g}")

    def count(self, key: str) -> int | None:
        number = self._as_number(key)
        if number is None:
            return None
        if 0 <= number <= _LARGEST_COUNT and number.is_integer():
            return int(number)
        raise self.fault(key, f"a whole number from 0 to {_LARGEST_COUNT:,}")

    def fault(self, key: str, expected: str) -> AbsconError:
        found = repr(self.values.get(key))[:40]
        return AbsconError(f"{self.where}: {key!r} is {found}. Write it as {expected}.")

    def _as_number(self, key: str) -> float | None:
        """None for an empty cell, which pandas saves as NaN. NaN for what is no number."""
        value = self.values.get(key)
        if value in (None, "") or (isinstance(value, float) and math.isnan(value)):
            return None
        try:
            return math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):
            return math.nan
