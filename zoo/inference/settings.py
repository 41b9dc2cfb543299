"""How one detector runs: its precision, its batches, and its tuned copy."""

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


@dataclass
class Inference:
    dtype: torch.dtype = torch.float32
    batch_size: int | None = None
    """Windows in one forward pass; by default what suits the device."""
    compiled: bool | None = None
    """Whether to use `torch.compile`. None leaves it to a training run's length."""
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

    def tuned(self, network: nn.Module, device: torch.device, packs: bool) -> nn.Module:
        with torch.inference_mode(False), torch.no_grad():
            # Sums, because a fused optimiser and `.data` change weights without changing their versions.
            sums = [tensor.sum().float() for tensor in (*network.parameters(), *network.buffers())]
            key = device, self.dtype, self.compiled, torch.stack(sums).cpu().numpy().tobytes() if sums else b""
            if key not in self._copies:
                pack = packs and not self.compiled and can_pack(device, self.dtype)
                self._copies = {key: tuned_copy(network, self.dtype, pack)}
        return self._copies[key]
