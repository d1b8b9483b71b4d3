"""The inner loops of attention, spelt out as LLVM vectors, which LLVM fits to this CPU.

Numba's own vectoriser keeps no tile of sums in registers, and is slow on loops as short as
one head. Nothing here checks bounds, and every array must be contiguous.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

from abscon.engine.cpu import llvm
from abscon.engine.cpu.llvm import FLOAT, REGISTER, WORD

LANES = 32
TILE = 8
_CACHE_LINE = 64


@intrinsic
def multiply_tile(_: Any, left: Any, right: Any, out: Any) -> Any:
    """out[TILE, LANES] = left[depth, TILE].T @ right[depth, LANES].

    The factors are fp32, or int32 words that each hold two bf16 values along the depth.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        factors, vectors, sums = llvm.arrays(context, builder, signature, arguments)
        add = llvm.multiply_add if left.dtype == numba.float32 else llvm.multiply_add_pairs
        # Without AVX-512 there are registers for only two lines of sums at a time.
        lines_at_once = TILE if llvm.has_feature("avx512f") else 2
        for first in range(0, TILE, lines_at_once):
            totals = {
                (line, lane): cgutils.alloca_once_value(builder, REGISTER(None))
                for line in range(first, first + lines_at_once)
                for lane in range(0, LANES, REGISTER.count)
            }
            with cgutils.for_range(builder, builder.extract_value(factors.shape, 0)) as loop:
                at_factors = _line(builder, factors, loop.index, TILE)
                at_vectors = _line(builder, vectors, loop.index, LANES)
                for (line, lane), total in totals.items():
                    factor = builder.load(llvm.pointer(builder, at_factors, line, FLOAT))
                    factor = llvm.broadcast(builder, factor, REGISTER)
                    vector = llvm.load(builder, at_vectors, lane, REGISTER.count)
                    builder.store(add(builder, factor, vector, builder.load(total)), total)
            for (line, lane), total in totals.items():
                llvm.store(builder, builder.load(total), sums.data, line * LANES + lane)

    return numba.void(left, right, out), generate


@intrinsic
def exponentiate(_: Any, scores: Any, scale: Any, weights: Any, totals: Any) -> Any:
    """The numerators of a softmax down each lane of `scores` [position, LANES].

    `weights` is a view of `scores`: as fp32, or as int32 to get bf16 pairs of positions in its
    first half. `totals` [2, LANES] receives the maxima and the sums.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, target, summary = llvm.arrays(context, builder, signature, arguments)
        positions, lanes = builder.extract_value(source.shape, 0), ir.VectorType(FLOAT, LANES)
        top = cgutils.alloca_once_value(builder, lanes(float("-inf")))
        with cgutils.for_range(builder, positions) as loop:
            line = llvm.load(builder, _line(builder, source, loop.index, LANES), 0, LANES)
            builder.store(llvm.apply(builder, "maxnum", builder.load(top), line), top)

        together = 1 if weights.dtype == numba.float32 else 2
        total = cgutils.alloca_once_value(builder, lanes(None))
        top, factor = builder.load(top), llvm.broadcast(builder, arguments[1], lanes)
        with cgutils.for_range(builder, builder.udiv(positions, positions.type(together))) as loop:
            start, lines = _line(builder, source, loop.index, together * LANES), []
            for at in range(0, together * LANES, LANES):
                below_top = builder.fsub(llvm.load(builder, start, at, LANES), top)
                lines.append(llvm.exp(builder, builder.fmul(below_top, factor)))
                builder.store(builder.fadd(builder.load(total), lines[-1]), total)
            if together == 2:
                low, high = (llvm.round_to_bf16(builder, line) for line in lines)
                lines = [builder.or_(low, builder.shl(high, high.type(16)))]
            llvm.store(builder, lines[0], _line(builder, target, loop.index, LANES), 0)
        llvm.store(builder, top, summary.data, 0)
        llvm.store(builder, builder.load(total), summary.data, LANES)

    return numba.void(scores, numba.float32, weights, totals), generate


@intrinsic(prefer_literal=True)
def dot(_: Any, left: Any, at_left: Any, right: Any, at_right: Any, size: Any) -> Any:
    """The product of `size` elements of each array, from the given flat positions."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first, second = llvm.arrays(context, builder, signature, arguments)
        products = builder.fmul(
            llvm.load(builder, first.data, arguments[1], size.literal_value),
            llvm.load(builder, second.data, arguments[3], size.literal_value),
            flags=("fast",),
        )
        name = f"llvm.vector.reduce.fadd.v{size.literal_value}f32"
        return llvm.call(builder, name, FLOAT, FLOAT(0), products, fastmath=("fast",))

    return numba.float32(left, numba.intp, right, numba.intp, size), generate


@intrinsic(prefer_literal=True)
def add_scaled(_: Any, out: Any, at_out: Any, terms: Any, at: Any, scale: Any, size: Any) -> Any:
    """out[at_out : at_out + size] += terms[at : at + size] * scale, by flat positions."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, added = llvm.arrays(context, builder, signature, arguments)
        before = llvm.load(builder, sums.data, arguments[1], size.literal_value)
        vector = llvm.load(builder, added.data, arguments[3], size.literal_value)
        factor = llvm.broadcast(builder, arguments[4], vector.type)
        after = llvm.multiply_add(builder, factor, vector, before)
        llvm.store(builder, after, sums.data, arguments[1])

    return numba.void(out, numba.intp, terms, numba.intp, numba.float32, size), generate


@intrinsic(prefer_literal=True)
def prefetch(_: Any, array: Any, at: Any, size: Any) -> Any:
    """Start reading elements into the cache: the CPU cannot foresee which slot comes next."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (source,) = llvm.arrays(context, builder, signature, arguments)
        start = llvm.pointer(builder, source.data, arguments[1], ir.IntType(8))
        for offset in range(0, size.literal_value * array.dtype.bitwidth // 8, _CACHE_LINE):
            line = builder.gep(start, [WORD(offset)])
            llvm.call(builder, "llvm.prefetch.p0", ir.VoidType(), line, WORD(0), WORD(2), WORD(1))

    return numba.void(array, numba.intp, size), generate


def _line(builder: Any, array: Any, index: Any, width: int) -> Any:
    return llvm.pointer(builder, array.data, builder.mul(index, index.type(width)), FLOAT)
