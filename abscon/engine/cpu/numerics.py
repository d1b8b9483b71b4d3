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

from abscon.engine.cpu import llvm

Array = Any
f32 = np.float32

# No assumption that values are finite: hidden scores are hugely negative.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp", "nnan"}
kernel: Any = numba.njit(parallel=True, fastmath=_FAST_MATH, error_model="numpy", cache=True)


def as_array(tensor: Tensor) -> Array:
    return (tensor.view(torch.uint16) if tensor.dtype == torch.bfloat16 else tensor).numpy()


def use_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(threads)  # Numba's start resets the OpenMP pool that the two share


@intrinsic
def widen(_: Any, value: Any) -> Any:
    """An element of a bf16 or fp32 array, as fp32."""
    return numba.float32(value), lambda _, builder, __, values: llvm.widen(builder, values[0])


@intrinsic
def narrow(_: Any, value: Any, array: Any) -> Any:
    """An fp32 value as an element of `array`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if array.dtype == numba.float32:
            return arguments[0]
        return builder.trunc(llvm.round_to_bf16(builder, arguments[0]), ir.IntType(16))

    return array.dtype(numba.float32, array), generate


@intrinsic
def exp(_: Any, x: Any) -> Any:
    return numba.float32(numba.float32), lambda _, builder, __, values: llvm.exp(builder, *values)


def _of_two_floats(function: str) -> Any:
    def describe(_: Any, first: Any, second: Any) -> Any:
        signature = numba.float32(numba.float32, numba.float32)
        return signature, lambda _, builder, __, values: llvm.apply(builder, function, *values)

    return intrinsic(describe)


# Python's own max and min keep a branch for NaN, which stops a reduction from vectorising.
larger, smaller = _of_two_floats("maxnum"), _of_two_floats("minnum")
