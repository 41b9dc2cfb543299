"""Low-rank adapters, through peft."""

from torch import nn


def add_lora(backbone: nn.Module, layers: str, rank: int, alpha: float) -> None:
    """Adapt the layers whose names match the pattern, and freeze everything else."""
    from peft import LoraConfig, inject_adapter_in_model

    inject_adapter_in_model(LoraConfig(r=rank, lora_alpha=alpha, target_modules=layers), backbone)


def merge_lora(backbone: nn.Module) -> None:
    """Add each adapter into its layer, so that it costs nothing at inference."""
    from peft.tuners.lora import LoraLayer

    for name, layer in list(backbone.named_modules()):
        if isinstance(layer, LoraLayer):
            layer.merge()
            backbone.set_submodule(name, layer.get_base_layer())


def backbone_keys(owner: nn.Module, prefix: str) -> set[str]:
    """The state keys below `prefix` that are not adapters."""
    return {key for key in owner.state_dict() if key.startswith(prefix) and ".lora_" not in key}
