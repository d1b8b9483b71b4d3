"""Swap a model's linear layers for ones whose weights are packed for oneDNN."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from abscon.engine.cpu.int8 import quantize
from abscon.engine.hardware import cpu_has

# transformers' activation classes, as oneDNN's operation and variant.
_ACTIVATIONS = {
    "NewGELUActivation": ("gelu", "tanh"),
    "GELUTanh": ("gelu", "tanh"),
    "GELUActivation": ("gelu", "none"),
    "SiLUActivation": ("swish", ""),
    "SiLU": ("swish", ""),
}
# In a block with one of these layers and one activation, the activation follows that layer.
_ACTIVATED = ("fc1", "gate_proj", "dense_h_to_4h")
_TYPICAL_ROWS = 256


class PackedLinear(nn.Module):
    def __init__(self, linear: nn.Linear, activation: tuple[str, str] | None) -> None:
        super().__init__()
        self.packed = torch.ops.mkldnn._reorder_linear_weight(linear.weight, _TYPICAL_ROWS)
        self.bias = linear.bias
        self.activation = activation or ("none", "")

    def forward(self, x: Tensor) -> Tensor:
        operation, variant = self.activation
        product: Tensor = torch.ops.mkldnn._linear_pointwise(
            x, self.packed, self.bias, operation, [], variant
        )
        return product


def pack_linears(model: Any, int8_inputs: dict[nn.Module, Tensor] | None = None) -> None:
    """Layers with typical inputs in `int8_inputs` run in int8."""
    typical = int8_inputs or {}
    for block in [module for module in model.modules() if any(module.children())]:
        names = [name for name, child in block.named_children() if type(child) is nn.Linear]
        activations = [
            name for name, child in block.named_children() if type(child).__name__ in _ACTIVATIONS
        ]
        for name in names:
            linear, activation = getattr(block, name), None
            if name in _ACTIVATED and len(activations) == 1:
                activation = _ACTIVATIONS[type(getattr(block, activations[0])).__name__]
            faster: nn.Module | None = None
            if linear in typical:
                faster = quantize(linear, activation, typical.pop(linear))
            if faster is None and _can_pack(linear.weight.dtype):
                faster = PackedLinear(linear, activation)
            if faster is not None:
                setattr(block, name, faster)
                if activation:
                    setattr(block, activations[0], nn.Identity())


def record_inputs(model: Any, run: Callable[[], object]) -> dict[nn.Module, Tensor]:
    """What each linear layer receives during `run`: [token, feature]."""
    inputs: dict[nn.Module, Tensor] = {}

    def record(layer: nn.Module, arguments: tuple[Tensor, ...]) -> None:
        inputs[layer] = arguments[0].flatten(0, -2)

    layers = [layer for layer in model.modules() if type(layer) is nn.Linear]
    hooks = [layer.register_forward_pre_hook(record) for layer in layers]
    run()
    for hook in hooks:
        hook.remove()
    return inputs


def _can_pack(dtype: torch.dtype) -> bool:
    if not (torch.backends.mkldnn.is_available() and cpu_has("avx2")):
        return False
    return dtype == torch.float32 or bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
