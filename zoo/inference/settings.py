"""How one detector runs: its precision, its batches, and its tuned copy."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from ...datamodules.common.errors import UserError, choose
from ...datamodules.common.hardware import best_device, has_fast_bfloat16
from ..layers import Tunable
from .packed import can_pack
from .tuned_copy import tuned_copy

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16}
_MOST_SHAPES, _SEEN_BEFORE_COMPILING = 4, 2


@dataclass
class Inference:
    dtype: torch.dtype = torch.float32
    batch_size: int | None = None
    """Windows in one forward pass; by default what suits the device."""
    compiled: bool | None = None
    """Whether to use `torch.compile`. None leaves it to a training run's length."""
    most_pixels: int | None = None
    """What a batch may hold, once a larger one has run out of memory."""
    _full_batches: Counter[Any] = field(default_factory=Counter, repr=False)
    _compiled_shapes: set[Any] = field(default_factory=set, repr=False)
    _copies: dict[Any, nn.Module] = field(default_factory=dict, repr=False)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_copies": {}}  # packed weights cannot be copied

    def place(self, module: nn.Module, device: str | torch.device | None, precision: str) -> None:
        """`auto` is bfloat16 only where the hardware has it and there are weights to gain from it."""
        try:
            module.to(device := torch.device(device or best_device()))
        except (RuntimeError, AssertionError) as error:
            raise UserError(f"cannot use device '{device}'; try cpu or cuda") from error
        fastest = (
            torch.bfloat16 if any(True for _ in module.parameters()) and has_fast_bfloat16(device) else torch.float32
        )
        self.dtype = choose("precision", precision, {"auto": fastest, **PRECISIONS})

    def use_compiler(self, network: nn.Module) -> None:
        """For training too. Call it once the network is on its device."""
        self.compiled = True
        for module in network.modules():
            if isinstance(module, Tunable):
                module.prepare_to_compile()

    def compiles(self, shape: tuple[int, ...]) -> bool:
        """Asked of each full batch. Every shape is compiled anew, so only a few that keep coming are."""
        self._full_batches[shape] += 1
        if self._full_batches[shape] > _SEEN_BEFORE_COMPILING and len(self._compiled_shapes) < _MOST_SHAPES:
            self._compiled_shapes.add(shape)
        return bool(self.compiled) and shape in self._compiled_shapes

    def tuned(self, network: nn.Module, device: torch.device, packs: bool) -> nn.Module:
        with torch.inference_mode(False), torch.no_grad():
            # Sums, because a fused optimiser and `.data` change weights without changing their versions.
            sums = [tensor.sum().float() for tensor in (*network.parameters(), *network.buffers())]
            key = device, self.dtype, self.compiled, torch.stack(sums).cpu().numpy().tobytes() if sums else b""
            if key not in self._copies:
                pack = packs and not self.compiled and can_pack(device, self.dtype)
                self._copies = {key: tuned_copy(network, self.dtype, pack)}
        return self._copies[key]
