"""A digest of all that decides a spec's weights but the samples, to key results that are kept."""

import copyreg
import hashlib
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from pickle import PicklingError
from types import CodeType, FunctionType, ModuleType
from typing import Any

from abscon.methods.spec import Spec


def fingerprint(spec: Spec) -> str:
    """Changes with a parameter, a method's code, or the helpers and constants that it names.

    Specs that differ only in spelling, or in defaults written out, have the same one. It says
    nothing of the samples, their answers or their embeddings: key kept results on those too.
    """
    digest = hashlib.sha256(_source_digest(Path(__file__).parent))
    for part in spec.steps:
        method = part.method
        facts = (method.name, method.role, sorted(part.settings.items()), sorted(part.needs))
        digest.update(repr(facts).encode())
        package = method.function.__module__.partition(".")[0]
        if not method.built_in:
            for folder in getattr(sys.modules.get(package), "__path__", ()):
                digest.update(_source_digest(Path(folder)))
        # Code in a notebook has no file, so the function itself is read as well.
        for piece in _describe(method.function, package, {}):
            digest.update(hashlib.sha256(piece).digest())
    return digest.hexdigest()[:32]


@cache
def _source_digest(folder: Path) -> bytes:
    return hashlib.sha256(b"".join(map(Path.read_bytes, sorted(folder.rglob("*.py"))))).digest()


def _describe(thing: Any, package: str, seen: dict[int, Any]) -> Iterator[bytes]:
    """Follow the user's code and data; of installed libraries, give only names."""
    if isinstance(thing, str | bytes | int | float | None):
        yield thing if isinstance(thing, bytes) else repr(thing).encode()
        return
    if id(thing) in seen:
        return
    if not isinstance(thing, tuple | frozenset):
        seen[id(thing)] = thing  # Held, so that no later object gets the same id.
    if isinstance(thing, CodeType):
        yield thing.co_code + repr(thing.co_names).encode()
        yield from _describe(thing.co_consts, package, seen)
    elif isinstance(thing, ModuleType):
        yield f"{thing.__name__} {vars(thing).get('__version__')}".encode()
    elif isinstance(thing, FunctionType | type):
        yield f"{thing.__module__}.{thing.__qualname__}".encode()
        if _is_editable(thing.__module__, package):
            yield from _describe(_ingredients(thing, package), package, seen)
        yield from _describe(vars(thing).get("__wrapped__"), package, seen)
    elif hasattr(thing, "__wrapped__"):
        yield from _describe(thing.__wrapped__, package, seen)
    elif isinstance(thing, tuple | list):
        yield str(len(thing)).encode()
        for item in thing:
            yield from _describe(item, package, seen)
    elif isinstance(thing, set | frozenset):
        yield from _describe(sorted(thing, key=repr), package, seen)
    elif isinstance(thing, dict):
        yield from _describe(list(thing.items()), package, seen)
    else:
        yield from _describe(_state(thing), package, seen)


def _state(thing: Any) -> Any:
    """An object's class and contents, as pickle would take them apart."""
    reduce = copyreg.dispatch_table.get(type(thing))
    try:
        return reduce(thing) if reduce else thing.__reduce_ex__(4)
    except (PicklingError, TypeError, RuntimeError):
        return repr(thing)


def _is_editable(module: str, package: str) -> bool:
    """Whether a module belongs to the method's package, or else to no installed library."""
    top = module.partition(".")[0]
    if top == package:
        return True
    if top == "abscon" or top in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(module), "__file__", None) or ""
    return not file.startswith((sysconfig.get_path("purelib"), sysconfig.get_path("platlib")))


def _ingredients(thing: FunctionType | type, package: str) -> list[Any]:
    if isinstance(thing, type):
        return [member for name, member in vars(thing).items() if _is_own_member(name, member)]
    names = sorted(_names(thing.__code__))
    named = [thing.__globals__[name] for name in names if name in thing.__globals__]
    modules = [m for m in named if isinstance(m, ModuleType) and _is_editable(m.__name__, package)]
    named += [vars(module)[name] for module in modules for name in names if name in vars(module)]
    closure = [cell.cell_contents for cell in thing.__closure__ or ()]
    return [thing.__code__, thing.__defaults__, thing.__kwdefaults__, *named, *closure]


def _is_own_member(name: str, member: object) -> bool:
    if isinstance(member, FunctionType):
        return True
    return not name.startswith("__") and isinstance(member, int | float | str | staticmethod)


def _names(code: CodeType) -> set[str]:
    inner = (_names(const) for const in code.co_consts if isinstance(const, CodeType))
    return set(code.co_names).union(*inner)
