"""A digest of all that decides a spec's weights but the samples, to key results that are kept."""

import hashlib
import pickle
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

from abscon.methods.spec import Spec


def fingerprint(spec: Spec) -> str:
    """Changes with a parameter, a method's code, or the helpers and constants that it names.

    Specs that differ only in spelling, or in defaults written out, have the same one. It says
    nothing of the samples, their answers or their embeddings: key kept results on those too.
    """
    digest = hashlib.sha256(_own_code())
    for part in spec.steps:
        method = part.method
        facts = (method.name, method.role, sorted(part.settings.items()), sorted(part.needs))
        digest.update(repr(facts).encode())
        package = method.function.__module__.partition(".")[0]
        for piece in _describe(method.function, package, set()):
            digest.update(hashlib.sha256(piece).digest())
    return digest.hexdigest()[:32]


@cache
def _own_code() -> bytes:
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).digest()


def _describe(thing: Any, package: str, seen: set[int]) -> Iterator[bytes]:
    """Follow code within the method's own package; name what lies outside it."""
    if isinstance(thing, CodeType):
        yield thing.co_code + repr(thing.co_names).encode()
        yield from _describe(thing.co_consts, package, seen)
    elif isinstance(thing, FunctionType | type) or hasattr(thing, "__wrapped__"):
        yield f"{thing.__module__}.{thing.__qualname__}".encode()
        if str(thing.__module__).partition(".")[0] == package and id(thing) not in seen:
            seen.add(id(thing))
            yield from _describe(_ingredients(thing), package, seen)
    elif isinstance(thing, ModuleType):
        yield f"{thing.__name__} {vars(thing).get('__version__')}".encode()
    elif isinstance(thing, tuple | list):
        yield str(len(thing)).encode()
        for item in thing:
            yield from _describe(item, package, seen)
    elif isinstance(thing, set | frozenset):
        yield from _describe(sorted(thing, key=repr), package, seen)
    elif isinstance(thing, dict):
        yield from _describe(list(thing.items()), package, seen)
    else:
        try:
            yield pickle.dumps(thing)
        except (pickle.PicklingError, TypeError, AttributeError):
            yield repr(thing).encode()


def _ingredients(thing: Any) -> list[Any]:
    if isinstance(thing, type):
        return [member for member in vars(thing).values() if isinstance(member, FunctionType)]
    if not isinstance(thing, FunctionType):
        return [thing.__wrapped__]
    names = sorted(_names(thing.__code__))
    named = [thing.__globals__[name] for name in names if name in thing.__globals__]
    modules = [vars(module) for module in named if isinstance(module, ModuleType)]
    package = thing.__module__.partition(".")[0]
    named += [m[n] for m in modules if m.get("__package__") == package for n in names if n in m]
    closure = [cell.cell_contents for cell in thing.__closure__ or ()]
    return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *named, *closure]


def _names(code: CodeType) -> set[str]:
    inner = (_names(const) for const in code.co_consts if isinstance(const, CodeType))
    return set(code.co_names).union(*inner)
