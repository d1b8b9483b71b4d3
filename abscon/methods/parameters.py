"""A method's parameters, read from its function's signature and docstring."""

import inspect
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

from abscon.errors import AbsconError

Value = bool | int | float | str

_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_ARGS_HEADING = re.compile(r"^Args:\n", re.MULTILINE)
_ARGS_ENTRY = re.compile(r"^ {1,4}(\w+): (.*(?:\n {5,}.*)*)", re.MULTILINE)


@dataclass(frozen=True)
class Range:
    """Inclusive bounds for a number, as in `k: Annotated[int, Range(1, 100)] = 2`."""

    low: float = -math.inf
    high: float = math.inf


@dataclass(frozen=True)
class Parameter:
    name: str
    type: type[Value]
    default: Value
    help: str = ""
    choices: tuple[Value, ...] = ()
    """The only values allowed, if there are any."""
    range: Range = Range()

    @property
    def accepts(self) -> str:
        """The values allowed, in words."""
        if self.choices:
            return " or ".join(map(format_value, self.choices))
        noun = {bool: "true or false", str: "text", int: "a whole number", float: "a number"}
        low = f" from {self.range.low:g}" if self.range.low > -math.inf else ""
        high = f" up to {self.range.high:g}" if self.range.high < math.inf else ""
        return noun[self.type] + low + high

    def parse(self, text: str) -> Value:
        """Read a value as a spec writes it; ValueError if it is not one that `accepts` names."""
        if self.choices or self.type is bool:
            spellings = {format_value(choice).lower(): choice for choice in self.choices} or _TRUTHS
            if text.lower() not in spellings:
                raise ValueError(text)
            return spellings[text.lower()]
        if self.type is str:
            return text
        number = int(text) if self.type is int else float(text)
        if not (self.range.low <= number <= self.range.high and abs(number) < math.inf):
            raise ValueError(text)
        return number


def format_value(value: Value) -> str:
    """A value as a spec writes it."""
    if isinstance(value, bool):
        return str(value).lower()
    return (
        str(value).removesuffix(".0").replace("+", "") if isinstance(value, float) else str(value)
    )


def read_docstring(function: Callable[..., Any]) -> tuple[str, dict[str, str]]:
    """The description, and the help for each parameter that an `Args:` section lists."""
    description, *section = _ARGS_HEADING.split(inspect.getdoc(function) or "")
    entries = _ARGS_ENTRY.findall("".join(section))
    return description.strip(), {name: " ".join(text.split()) for name, text in entries}


def read_parameters(function: Callable[..., Any]) -> tuple[Parameter, ...]:
    """Every parameter after the first, which takes the samples."""
    hints = get_type_hints(function, include_extras=True)
    _, helps = read_docstring(function)
    parameters = []
    for name, declared in list(inspect.signature(function).parameters.items())[1:]:
        hint, bounds, choices = hints.get(name, type(declared.default)), Range(), ()
        if get_origin(hint) is Annotated:
            hint, *notes = get_args(hint)
            bounds = next((note for note in notes if isinstance(note, Range)), bounds)
        if get_origin(hint) is Literal:
            hint, choices = type(declared.default), get_args(hint)
        if hint not in get_args(Value) or not isinstance(declared.default, Value):
            raise AbsconError(
                f"A spec cannot set parameter '{name}' of {function.__name__}: "
                "make it a bool, int, float, str or Literal, with a default."
            )
        default = hint(declared.default)
        parameters.append(Parameter(name, hint, default, helps.get(name, ""), choices, bounds))
    return tuple(parameters)
