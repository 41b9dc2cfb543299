"""The processes that share a benchmark's images, one for each device."""

from datetime import timedelta
from typing import Any

import torch
from lightning.fabric import Fabric
from lightning.fabric.strategies import DDPStrategy

from ....datamodules.common.errors import UserError
from ....datamodules.common.hardware import best_device


def launch(devices: int, nodes: int) -> Fabric:
    if torch.cuda.is_available() and devices > torch.cuda.device_count():
        raise UserError(f"--devices is {devices}, but this machine has {torch.cuda.device_count()} GPU(s)")
    # Processes meet only when all have finished a set, and their shares can take very different times.
    strategy = DDPStrategy(process_group_backend="gloo", timeout=timedelta(days=7))
    fabric = Fabric(accelerator=best_device().type, strategy=strategy, devices=devices, num_nodes=nodes)
    fabric.launch()
    return fabric


def from_all[T](fabric: Fabric, own: list[T]) -> list[T]:
    shares: list[Any] = [None] * fabric.world_size
    torch.distributed.all_gather_object(shares, own)
    return [item for share in shares for item in share]
