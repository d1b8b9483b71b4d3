"""A small matrix product that stays in vector registers.

Numba's vectoriser cannot keep a tile of sums in registers, so the loop is spelt out as LLVM
vectors, which LLVM then fits to whatever CPU this is.
"""

from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 32
TILE = 8

_WORD = ir.IntType(32)
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


@intrinsic  # type: ignore[untyped-decorator]
def multiply_tile(_: Any, left: Any, right: Any, out: Any) -> Any:
    """out[TILE, LANES] = left[depth, TILE].T @ right[depth, LANES]; all contiguous fp32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )
        depth = builder.extract_value(left.shape, 0)

        def vector_at(array: Any, line: Any) -> Any:
            element = builder.gep(array.data, [builder.mul(line, depth.type(LANES))])
            return builder.bitcast(element, _VECTOR.as_pointer())

        # Without AVX-512 there are registers for only two lines of sums at a time.
        lines_at_once = TILE if "+avx512f" in context.codegen().magic_tuple()[2] else 2
        for first in range(0, TILE, lines_at_once):
            lines = range(first, first + lines_at_once)
            sums = [cgutils.alloca_once_value(builder, _VECTOR(None)) for _ in lines]
            with cgutils.for_range(builder, depth) as loop:
                vector = builder.load(vector_at(right, loop.index), align=4)
                start = builder.mul(loop.index, depth.type(TILE))
                for line, total in zip(lines, sums, strict=True):
                    factor = builder.gep(left.data, [builder.add(start, depth.type(line))])
                    factors = _broadcast(builder, builder.load(factor))
                    product = builder.fmul(factors, vector, flags=("contract",))
                    added = builder.fadd(builder.load(total), product, flags=("contract",))
                    builder.store(added, total)
            for line, total in zip(lines, sums, strict=True):
                builder.store(builder.load(total), vector_at(out, depth.type(line)), align=4)

    return numba.void(left, right, out), generate


def _broadcast(builder: Any, scalar: Any) -> Any:
    first = builder.insert_element(_VECTOR(ir.Undefined), scalar, _WORD(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_WORD, LANES)(None))
