"""Linear layers and convolutions for CPU inference, with weights laid out for oneDNN once.

PyTorch's own layers repack their weights at every call, and send float32 products to a BLAS that leaves
half of an AMD processor idle. These are the operators that its compiler emits, without the wait.
"""

import platform

import torch
from torch import Tensor, nn

from ..layers import UnadaptedLinear

_ACTIVATIONS: dict[type, tuple[str, list[float], str]] = {
    nn.Identity: ("none", [], ""),
    nn.ReLU: ("relu", [], ""),
    nn.GELU: ("gelu", [], "none"),
}


def can_pack(device: torch.device, dtype: torch.dtype) -> bool:
    if (
        device.type != "cpu"
        or platform.machine() not in ("x86_64", "AMD64")
        or not torch.backends.mkldnn.is_available()
    ):
        return False
    return dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()


class PackedLinear(nn.Module):
    def __init__(self, layer: nn.Linear, activation: type = nn.Identity) -> None:
        super().__init__()
        self.dtype, self.bias, self.activation = layer.weight.dtype, layer.bias, _ACTIVATIONS[activation]
        self.packed = torch.ops.mkldnn._reorder_linear_weight(layer.weight, 1024)

    def forward(self, values: Tensor) -> Tensor:
        return torch.ops.mkldnn._linear_pointwise(values.to(self.dtype), self.packed, self.bias, *self.activation)


class PackedConv(nn.Module):
    def __init__(self, layer: nn.Conv2d, activation: type = nn.Identity) -> None:
        super().__init__()
        self.dtype, self.bias, self.activation = layer.weight.dtype, layer.bias, _ACTIVATIONS[activation]
        self.geometry = layer.padding, layer.stride, layer.dilation, layer.groups
        self.packed, self.shape = layer.weight.detach(), [0]

    def forward(self, maps: Tensor) -> Tensor:
        maps = maps.to(self.dtype, memory_format=torch.channels_last)
        if (shape := list(maps.shape)) != self.shape:  # the best layout depends on it
            self.packed = torch.ops.mkldnn._reorder_convolution_weight(self.packed.to_dense(), *self.geometry, shape)
            self.shape = shape
        return torch.ops.mkldnn._convolution_pointwise(maps, self.packed, self.bias, *self.geometry, *self.activation)


def _packable(layer: nn.Module) -> bool:
    if type(layer) is nn.Conv2d:
        return layer.groups == 1 and layer.padding_mode == "zeros" and not isinstance(layer.padding, str)
    return type(layer) in (nn.Linear, UnadaptedLinear)


def pack_layers(network: nn.Module) -> None:
    """Replace plain layers in place, taking in the ReLU or GELU that follows one in a Sequential.

    A packed layer has no `weight`, so this suits only networks that call their layers.
    """
    for parent in list(network.modules()):
        children = [(name, child) for name, child in parent.named_children() if type(child) is not nn.Identity]
        for (name, layer), (after, follower) in zip(children, [*children[1:], ("", None)], strict=False):
            if _packable(layer):
                fused = isinstance(parent, nn.Sequential) and _fusable(follower)
                kind = PackedConv if isinstance(layer, nn.Conv2d) else PackedLinear
                setattr(parent, name, kind(layer, type(follower) if fused else nn.Identity))  # type: ignore[arg-type]
                if fused:
                    setattr(parent, after, nn.Identity())


def _fusable(layer: nn.Module | None) -> bool:
    return type(layer) is nn.ReLU or (type(layer) is nn.GELU and layer.approximate == "none")
