"""Call a part's function on every question, and check what it returns."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from abscon.errors import AbsconError
from abscon.methods.arrays import Floats, Ints
from abscon.methods.parameters import Value
from abscon.methods.pool import Answers, Pool
from abscon.methods.samples import Samples, blocks
from abscon.methods.spec import Part
from abscon.progress import Progress

# A block of embeddings should stay in the processor's cache while a method passes over it.
_EMBEDDED_BLOCK = 320
_MEASURED_BLOCK = 1600
"""Where the distances are at hand, most methods read only those."""
_PLAIN_BLOCK = 1 << 16
_QUESTIONS_PER_PROCESS = 8
"""Fewer slow questions than this are done before a process has started."""


def per_sample(pool: Pool, answers: Answers, part: Part, rows: Ints, progress: Progress) -> Floats:
    """A factor from 0 to 1 for each of `rows`: its weight, or whether it is kept or drawn."""
    factors = np.zeros(len(rows))
    for positions, result in call_per_question(pool, answers, part, rows, progress):
        factors[positions] = _factors(part, result, positions.shape)
    return factors


def call_per_question(
    pool: Pool, answers: Answers, part: Part, rows: Ints, progress: Progress
) -> Iterator[tuple[Ints, Any]]:
    """Positions in `rows`, of one question or of a block, with the function's result for them."""
    method, needs, key, arguments = part.method, part.needs, part.embedding, part.arguments
    size = _PLAIN_BLOCK
    if "embeddings" in needs:
        size = _MEASURED_BLOCK if key in pool.distances else _EMBEDDED_BLOCK
    groups = list(blocks(pool, rows, size))
    if not method.batched:
        groups = [question for block in groups for question in block]
    calls = (
        (method.name, method.function, Samples(pool, answers, rows[group], needs, key), arguments)
        for group in groups
    )
    processes = len(groups) // _QUESTIONS_PER_PROCESS
    if method.slow and processes > 1:
        from abscon.methods.parallel import on_all_cores

        results = on_all_cores(_call, calls, processes)
    else:
        results = (_call(*call) for call in calls)
    try:
        for done, group in enumerate(groups):
            progress(method.name, done, len(groups))
            result = next(results)
            yield group, _answers(part, result, len(group)) if method.role == "source" else result
        next(results, None)  # Run it to its end, so that the workers stay up for the next vote.
        if groups:
            progress(method.name, len(groups), len(groups))
    finally:
        results.close()


def _call(
    name: str, function: Callable[..., Any], samples: Samples, arguments: Mapping[str, Value]
) -> Any:
    try:
        return function(samples, **arguments)
    except Exception as error:
        cause = error if isinstance(error, AbsconError) else f"Mend what raised {error!r}."
        raise AbsconError(f"Method '{name}' failed. {cause}") from error


def _answers(part: Part, result: Any, count: int) -> list[str | None]:
    whole = isinstance(result, list | tuple | np.ndarray) and len(result) == count
    if not (whole and all(isinstance(one, str | None) for one in result)):
        raise _misshapen(part, "a string or None for each sample")
    return list(result)


def _factors(part: Part, result: Any, shape: tuple[int, ...]) -> Floats:
    role = part.method.role
    try:
        values = np.asarray(result)
    except ValueError:  # It is ragged.
        values = np.asarray(None)
    if role == "stopping rule":
        if values.dtype.kind not in "iu" or values.shape != shape[:-1] or (values < 1).any():
            raise _misshapen(part, "how many samples it draws, 1 or more")
        return (np.arange(shape[-1]) < values[..., None]).astype(np.float64)
    if role == "filter" and (values.dtype.kind != "b" or values.shape != shape):
        raise _misshapen(part, "True or False for each sample")
    numeric = values.dtype.kind in "biuf" and values.shape == shape
    if not (numeric and ((values >= 0) & (values < np.inf)).all()):
        raise _misshapen(part, "a finite weight of zero or more for each sample")
    values = values.astype(np.float64)
    top = values.max(axis=-1, keepdims=True)
    return np.asarray(values / np.where(top > 0, top, 1.0))


def _misshapen(part: Part, wanted: str) -> AbsconError:
    name, role = part.method.name, part.method.role
    return AbsconError(f"Method '{name}' gave a result unfit for a {role}: return {wanted}.")
