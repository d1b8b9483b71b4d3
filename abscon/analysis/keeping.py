"""Keep slow results in the store, question by question, under a stamp of what they came from.

A stamp covers a question's own samples and answers, so a top-up or a reparse outdates only the
questions that it touched.
"""

import time
import zlib
from collections.abc import Callable, Generator
from contextlib import closing
from functools import cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from abscon.analysis.data import RunData
from abscon.arithmetic import VERSION
from abscon.arithmetic.version import source_checksum
from abscon.methods.arrays import Ints
from abscon.store.kept import Kept, keep_for_questions, kept_for_questions
from abscon.store.samples import hash_text

Stamps = NDArray[np.int64]

_SECONDS_BETWEEN_WRITES = 5.0


def stamp_of(*facts: object) -> int:
    """A 64-bit hash of values that `repr` spells out in full."""
    return hash_text(repr(facts))


@cache
def code_stamp() -> int:
    """Changes with any of abscon's code that a result rests on."""
    analysis = Path(__file__).parent
    methods = analysis.parent / "methods"
    return stamp_of(VERSION, source_checksum(analysis, methods, methods / "builtin"))


def question_stamps(data: RunData, *facts: object, draws: list[Ints] | None = None) -> Stamps:
    """(questions,) A hash of the facts and of each question's samples, or those in each draw."""
    own = _sample_hashes(data)
    stamps = np.full(len(data.questions), stamp_of(data.run.kind, *facts), np.int64).view(np.uint64)
    for rows in [np.arange(len(own))] if draws is None else draws:
        np.add.at(stamps, data.owners[rows], own[rows])
        stamps = _scramble(stamps)
    return stamps.view(np.int64)


def kept_or_computed(
    data: RunData,
    name: str,
    stamps: Stamps,
    compute: Callable[[list[int]], Generator[Kept, None, None]],
) -> list[Kept]:
    """One result a question. `compute` is given the places that lack one, and yields theirs.

    What was computed is kept even if the work is cancelled midway.
    """
    keys, numbers = [stored.key for stored in data.questions], stamps.tolist()
    results = kept_for_questions(data.store, name, keys, numbers)
    if stale := [place for place, result in enumerate(results) if result is None]:
        unsaved = []
        saved_at = time.monotonic()
        try:
            with closing(compute(stale)) as computed:
                for place, result in zip(stale, computed, strict=True):
                    results[place] = result
                    unsaved.append((keys[place], numbers[place], result))
                    if time.monotonic() - saved_at > _SECONDS_BETWEEN_WRITES:
                        if keep_for_questions(data.store, name, unsaved):
                            unsaved = []
                        saved_at = time.monotonic()
        finally:
            if unsaved:
                keep_for_questions(data.store, name, unsaved)
    return [result for result in results if result is not None]


def _sample_hashes(data: RunData) -> NDArray[np.uint64]:
    """A sample's key stands for all that never changes in it; a reparse may change the rest."""
    if "sample hashes" not in data.memory:
        samples = data.samples
        answers = samples.answers.tolist()
        checksums = {answer: zlib.crc32(repr(answer).encode()) for answer in set(answers)}
        spelled = np.fromiter(map(checksums.__getitem__, answers), np.int64, len(answers))
        hashes = np.zeros(len(answers), np.uint64)
        spans = (samples.answer_starts, samples.answer_ends)
        for column in (samples.keys, samples.text_hashes, samples.masked_hashes, spelled, *spans):
            hashes = _scramble(hashes + column.astype(np.uint64))
        data.memory["sample hashes"] = hashes
    return np.asarray(data.memory["sample hashes"])


def _scramble(values: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """The finaliser of SplitMix64: each bit of the input reaches each bit of the output."""
    values = (values ^ (values >> 30)) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> 27)) * np.uint64(0x94D049BB133111EB)
    return np.asarray(values ^ (values >> 31))
