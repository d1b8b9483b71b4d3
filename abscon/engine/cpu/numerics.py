"""Scalar operations for Numba kernels, written so that loops over them vectorise.

Numba has no bf16, so such a tensor is passed as its uint16 bits.
"""

from typing import Any

import numba
import numpy as np
import torch
from llvmlite import ir
from numba.extending import intrinsic
from torch import Tensor

Array = Any
f32 = np.float32

# No assumption that values are finite: hidden scores are hugely negative.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp", "nnan"}
kernel: Any = numba.njit(parallel=True, fastmath=_FAST_MATH, error_model="numpy", cache=True)
serial: Any = numba.njit(fastmath=_FAST_MATH, error_model="numpy", cache=True)

_WORD, _FLOAT = ir.IntType(32), ir.FloatType()


def as_array(tensor: Tensor) -> Array:
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def use_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(threads)  # Numba's start resets the OpenMP pool that the two share


@intrinsic  # type: ignore[untyped-decorator]
def widen(_: Any, value: Any) -> Any:
    """An element of a bf16 or fp32 array, as fp32."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if value == numba.float32:
            return arguments[0]
        return builder.bitcast(builder.shl(builder.zext(arguments[0], _WORD), _WORD(16)), _FLOAT)

    return numba.float32(value), generate


@intrinsic  # type: ignore[untyped-decorator]
def narrow(_: Any, value: Any, array: Any) -> Any:
    """An fp32 value as an element of `array`, rounded to the nearest."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if array.dtype == numba.float32:
            return arguments[0]
        bits = builder.add(builder.bitcast(arguments[0], _WORD), _WORD(0x8000))
        return builder.trunc(builder.lshr(bits, _WORD(16)), ir.IntType(16))

    return array.dtype(numba.float32, array), generate


def _float_function(name: str) -> Any:
    def describe(_: Any, first: Any, second: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            function = builder.module.declare_intrinsic(
                name, [_FLOAT], ir.FunctionType(_FLOAT, [_FLOAT, _FLOAT])
            )
            return builder.call(function, arguments, fastmath=("nnan", "nsz"))

        return numba.float32(numba.float32, numba.float32), generate

    return intrinsic(describe)


# Python's own max and min keep a branch for NaN, which stops a reduction from vectorising.
larger, smaller = _float_function("llvm.maxnum"), _float_function("llvm.minnum")


@intrinsic  # type: ignore[untyped-decorator]
def _two_to_the(_: Any, whole: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        exponent = builder.add(builder.fptosi(arguments[0], _WORD), _WORD(127))
        return builder.bitcast(builder.shl(exponent, _WORD(23)), _FLOAT)

    return numba.float32(numba.float32), generate


@serial  # type: ignore[untyped-decorator]
def exp(x: Any) -> Any:
    """For x below 88, to a few parts in a million; 0 below -88. The C library's is scalar."""
    power = larger(x * f32(1.442695041), f32(-127))
    whole = np.rint(power)
    r = (power - whole) * f32(0.693147181)
    series = f32(1 / 6) + r * (f32(1 / 24) + r * f32(1 / 120))
    return (f32(1) + r * (f32(1) + r * (f32(0.5) + r * series))) * _two_to_the(whole)
