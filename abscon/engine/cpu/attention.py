"""The two halves of `engine.attention` as fused kernels. Scores and sums stay in fp32."""

from functools import cache
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor

from abscon.engine.attention import NOTHING, Attention, Partial, Visible
from abscon.engine.cpu.numerics import (
    Array,
    as_array,
    exp,
    f32,
    kernel,
    larger,
    narrow,
    serial,
    use_torch_threads,
    widen,
)
from abscon.engine.cpu.tile import LANES, TILE, multiply_tile


class CpuAttention(Attention):
    def __init__(self) -> None:
        use_torch_threads()

    def pack_prefix(self, prefix: Tensor) -> Any:
        _, length, _, size = prefix.shape
        # Zeros go before the first position, where no token looks, and after the last feature.
        padding = (0, -size % TILE, -length % TILE, 0)
        keys, values = torch.nn.functional.pad(prefix.transpose(1, 2).float(), padding)
        keys = keys[..., :size].unflatten(1, (-1, TILE)).mT  # [head, tile, size, position]
        values = values.unflatten(2, (-1, TILE)).transpose(1, 2)  # [head, tile, position, size]
        return keys.contiguous().numpy(), values.contiguous().numpy()

    def over_prefix(self, query: Tensor, prefix: Any, visible: Visible, scale: float) -> Partial:
        output, log_total = torch.empty(query.shape), torch.empty(query.shape[:2])
        arrays = map(as_array, (query, visible.starts, output, log_total))
        _over_prefix(*prefix, *arrays, f32(scale))
        return Partial(output, log_total)

    def over_own(
        self, query: Tensor, cache: Tensor, visible: Visible, scale: float, prefix: Partial
    ) -> Tensor:
        output = torch.empty_like(query)
        arrays = map(as_array, (query, cache, *visible, *prefix, output))
        _own_kernel(query.shape[2])(*arrays, f32(scale), torch.get_num_threads())
        return output


@kernel  # type: ignore[untyped-decorator]
def _over_prefix(
    keys: Array,
    values: Array,
    query: Array,
    starts: Array,
    output: Array,
    log_total: Array,
    scale: float,
) -> None:
    """Each vector lane is one query, so the softmax needs no sum across lanes."""
    tokens, heads, size = query.shape
    kv_heads, _, length, _ = values.shape
    group = heads // kv_heads
    blocks = -(-tokens * group // LANES)
    for job in prange(kv_heads * blocks):
        kv_head, first = np.int64(job) // blocks, np.int64(job) % blocks * LANES
        lanes = min(LANES, tokens * group - first)
        queries = np.empty((size, LANES), f32)
        hidden = np.empty(LANES, np.int64)
        for lane in range(LANES):
            token, member = divmod(first + min(lane, lanes - 1), group)
            hidden[lane] = min(length, length + starts[token])
            for feature in range(size):
                queries[feature, lane] = widen(query[token, kv_head * group + member, feature])
                queries[feature, lane] *= scale

        scores = np.empty((length, LANES), f32)
        for tile in range(length // TILE):
            multiply_tile(keys[kv_head, tile], queries, scores[tile * TILE :])
        for lane in range(LANES):
            for position in range(hidden[lane]):
                scores[position, lane] = NOTHING
        top, total = np.empty(LANES, f32), np.empty(LANES, f32)
        _exponentiate(scores, top, total)

        mixed = np.empty((values.shape[1] * TILE, LANES), f32)
        for tile in range(values.shape[1]):
            multiply_tile(values[kv_head, tile], scores, mixed[tile * TILE :])
        for lane in range(lanes):
            token, member = divmod(first + lane, group)
            head = kv_head * group + member
            log_total[token, head] = top[lane] + np.log(total[lane])
            share = f32(1) / total[lane]
            for feature in range(size):
                output[token, head, feature] = mixed[feature, lane] * share


@serial  # type: ignore[untyped-decorator]
def _exponentiate(scores: Array, top: Array, total: Array) -> None:
    """The numerators of a softmax down each column, with the maxima and the sums."""
    positions, columns = scores.shape
    top[:], total[:] = NOTHING, 0
    for position in range(positions):
        for column in range(columns):
            top[column] = larger(top[column], scores[position, column])
    for position in range(positions):
        for column in range(columns):
            weight = exp(scores[position, column] - top[column])
            scores[position, column] = weight
            total[column] += weight


@cache
def _own_kernel(size: int) -> Any:
    """Compiled for one head size, so that the loops over features unroll."""

    @kernel  # type: ignore[untyped-decorator]
    def over_own(
        query: Array,
        cache: Array,
        slots: Array,
        rows: Array,
        ends: Array,
        starts: Array,
        prefix_output: Array,
        prefix_log_total: Array,
        output: Array,
        scale: float,
        threads: int,
    ) -> None:
        tokens, heads, _ = query.shape
        group = heads // cache.shape[2]
        for thread in prange(threads):
            queries, mixed = np.empty((heads, size), f32), np.empty((heads, size), f32)
            top, total = np.empty(heads, f32), np.empty(heads, f32)
            scores = np.empty((slots.shape[1] + 1, heads), f32)
            kv_heads = np.empty(heads, np.uint64)
            for head in range(heads):
                kv_heads[head] = head // group
            # Dealt out in turn, since older rows come first and are longer.
            for token in range(np.int64(thread), tokens, threads):
                seen = slots[rows[token], max(starts[token], 0) : ends[token]]
                for head in range(heads):
                    for feature in range(size):
                        queries[head, feature] = widen(query[token, head, feature]) * scale
                # All heads of one slot at a time: they lie together in memory.
                for place in range(len(seen)):
                    key = cache[0, seen[place]]
                    for head in range(heads):
                        score = f32(0)
                        for feature in range(size):
                            score += queries[head, feature] * widen(key[kv_heads[head], feature])
                        scores[place, head] = score
                # The whole prefix joins the softmax as one more key.
                for head in range(heads):
                    scores[len(seen), head] = prefix_log_total[token, head]
                _exponentiate(scores[: len(seen) + 1], top, total)

                for head in range(heads):
                    weight = scores[len(seen), head]
                    for feature in range(size):
                        mixed[head, feature] = weight * prefix_output[token, head, feature]
                for place in range(len(seen)):
                    value = cache[1, seen[place]]
                    for head in range(heads):
                        weight, kv_head = scores[place, head], kv_heads[head]
                        for feature in range(size):
                            mixed[head, feature] += weight * widen(value[kv_head, feature])
                for head in range(heads):
                    share = f32(1) / total[head]
                    for feature in range(size):
                        output[token, head, feature] = narrow(mixed[head, feature] * share, output)

    return over_own
