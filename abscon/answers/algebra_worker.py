"""The process in which math-verify runs: one JSON request a line in, one JSON reply a line out.

SymPy can compute for ever on a short input, and math-verify's own time limit needs the main
thread and cannot stop a single long multiplication. A process can be stopped whatever it does.
"""

import faulthandler
import json
import re
import sys
import zlib
from dataclasses import replace
from functools import lru_cache
from typing import Any

import sympy
from math_verify import LatexExtractionConfig, parse, verify
from sympy.parsing import parse_expr, sympy_parser

SECONDS_PER_REQUEST = 3
MOST_MEMORY = 2 << 30

# Only LaTeX is read: math-verify hands plain expressions to eval. Units stay, since it would take
# the variable in "2m" for one.
_LATEX_ONLY = [
    LatexExtractionConfig(
        normalization_config=replace(LatexExtractionConfig().normalization_config, units=False)
    )
]


def describe(latex: str) -> dict[str, str] | None:
    """The fields of an `algebra.Description`; None if the text cannot be parsed."""
    expression = _parse(latex)
    if expression is None:
        return None
    found = {}
    if isinstance(expression, sympy.Eq) and expression.lhs.is_Symbol:
        if expression.rhs.free_symbols:
            return {}
        found["variable"], expression = expression.lhs.name, expression.rhs
    if isinstance(expression, sympy.FiniteSet) and len(expression.args) == 1:
        expression = expression.args[0]
    if not isinstance(expression, sympy.Expr) or expression.is_Matrix:
        expression.doit()  # What cannot be computed in time fails once here, not in every pair.
        return found
    value = expression.doit()
    if value.is_Rational and max(abs(value.p), value.q).bit_length() < 1000:
        return found | {"number": f"{value.p}/{value.q}"}
    point = {symbol: _probe_point(symbol) for symbol in value.free_symbols}
    estimate = value.subs(point).evalf(60)
    if not point and estimate.is_Float and 1e-30 < abs(estimate) < 1e30:
        return found | {"number": str(estimate)}
    if estimate.is_Float and abs(estimate) > 1e-30:
        return found | {"probe": str(estimate.evalf(8))}
    return found


def compare(a: str, b: str) -> bool:
    """math-verify treats its gold side specially. A vote has no gold side, so try both."""
    first, second = _parse(a), _parse(b)
    verdicts = (verify(*pair, timeout_seconds=None) for pair in ((first, second), (second, first)))
    # With a set as its gold side it ignores order, which would join (1, 2) and (2, 1).
    has_set = isinstance(first, sympy.FiniteSet) or isinstance(second, sympy.FiniteSet)
    return all(verdicts) if has_set else any(verdicts)


@lru_cache(maxsize=4096)
def _parse(latex: str) -> Any:
    parsed = parse(f"${latex}$", _LATEX_ONLY, "no_fallback", "first_match", parsing_timeout=None)
    return parsed[0] if parsed else None


def _probe_point(symbol: Any) -> Any:
    return sympy.Float(1 + zlib.crc32(str(symbol).encode()) / 2**32, 60)


def _read_inert(text: str, *arguments: Any, **options: Any) -> Any:
    """Guards SymPy's reader of strings, which is built on eval: no calls and no attributes."""
    if not re.fullmatch(r"-?[\d.]+(?:[eE][-+]?\d+)?|[A-Za-z]\w*", text):
        raise ValueError("neither a number nor a name")
    return parse_expr(text, *arguments, **options)


def main() -> None:
    if sys.platform == "linux":
        import resource

        _, ceiling = resource.getrlimit(resource.RLIMIT_DATA)
        if ceiling == resource.RLIM_INFINITY:
            resource.setrlimit(resource.RLIMIT_DATA, (MOST_MEMORY, ceiling))
    replies, sys.stdout = sys.stdout, sys.stderr
    compare(r"\sqrt{x}+1", "(x+1)^2")  # Loads the grammar and the simplifier, off the clock.
    sympy_parser.parse_expr = _read_inert
    print("true", file=replies, flush=True)
    for line in sys.stdin:
        request = json.loads(line)
        # This watchdog is a C thread: it ends the process even while SymPy holds the GIL.
        faulthandler.dump_traceback_later(SECONDS_PER_REQUEST, exit=True)
        try:
            reply = describe(*request) if len(request) == 1 else compare(*request)
        except Exception:  # SymPy raises all sorts on nonsense, which then equals only itself.
            reply = None
        faulthandler.cancel_dump_traceback_later()
        print(json.dumps(reply), file=replies, flush=True)


if __name__ == "__main__":
    main()
