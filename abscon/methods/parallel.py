"""Spread a slow method's questions over all cores."""

import sys
import warnings
from collections.abc import Callable, Generator, Iterable
from contextlib import redirect_stderr
from typing import Any

from joblib import Parallel, cpu_count, delayed


def on_all_cores(
    function: Callable[..., Any], calls: Iterable[tuple[Any, ...]], most_processes: int
) -> Generator[Any, None, None]:
    """The result of each call, in order. Closing the generator cancels the calls that remain."""
    run = Parallel(min(cpu_count(), most_processes), return_as="generator")
    # Starting processes takes a real file descriptor, which Textual's stand-in for stderr lacks.
    with redirect_stderr(sys.__stderr__):
        results = run(delayed(function)(*call) for call in calls)
    try:
        for result in results:  # noqa: UP028 - `yield from` would close it outside the filter.
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of cancelled work.
            results.close()
