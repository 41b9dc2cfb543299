"""The tensors of the authors, of ForensicHub and of timm's backbones under our names."""

import math
import re
from typing import Any

import torch

from ..papers.checkpoints import Rules, Tensors, keep_one_logit, renamed

_BOTTLENECK = ["expand_conv", "bn0", "swish", "depthwise_conv", "bn1", "swish", "se", "project_conv", "bn2"]
_PERCEPTRON: Rules = ((r"(mlp\.fc|pwconv)(\d)", lambda found: f"mlp.{2 * int(found[2]) - 2}"),)


def _node(found: re.Match[str]) -> str:
    depth, layer = int(found[1]), int(found[2])
    return "last" if layer == 3 else f"columns.{layer - depth}.{2 - layer}"


_NAMES: Rules = (
    (r"attn_mask|relative_position_index|^vph\.(downsample_layers|stages)\.[23]", None),
    *_PERCEPTRON,
    (r"^vph\.downsample_layers", "visual"),
    (r"^vph\.stages\.(\d)", r"visual.\1.2"),
    (r"^vph\.norm", "norms."),
    (r"^swin\.layers", "swin"),
    (r"^fph\.conv([12])\.(\d)", lambda found: f"fph.volume.{3 * (int(found[1]) - 1) + int(found[2])}"),
    (r"^fph\.conv0", "fph.blocks"),
    (r"qtembed", "steps"),
    (r"_se_reduce", "_se.fc1"),
    (r"_se_expand", "_se.fc2"),
    (r"(?<=\d)\._(\w+)", lambda found: f".{_BOTTLENECK.index(found[1])}"),
    (r"^fph", "frequencies"),
    (r"^FU\.0\.cSE\.([13])", lambda found: f"fusion.channels.fc{(int(found[1]) + 1) // 2}"),
    (r"^FU\.0\.sSE\.0", "fusion.places"),
    (r"^FU\.(\d)", lambda found: f"fusion.mix.{int(found[1]) - 1}"),
    (r"fuse(\d)\.c(\d)(\d)\.conv", lambda found: "pyramids." + ".".join(str(int(n) - 1) for n in found.groups())),
    (r"(x_\d_\d)\.conv(\d)", lambda found: f"{found[1]}.{int(found[2]) - 1}"),
    (r"decoder_convs\.x_(\d)_(\d)", _node),
    (r"^(segmentation_)?head\.0", "head"),
    (r"^head\.3", "classify.1"),
)
CONVNEXT_NAMES: Rules = (
    (r"^(head|stages\.[23])", None),
    *_PERCEPTRON,
    (r"^stem", "0"),
    (r"^stages\.1\.downsample", "1"),
    (r"^stages\.(\d)\.blocks", r"\1.2"),
    (r"conv_dw", "dwconv"),
)
SWIN_NAMES: Rules = (
    (r"^(?!layers\.[123])|^layers\.1\.downsample", None),
    *_PERCEPTRON,
    # timm merges at the start of a stage, and the original at the end of the one before.
    (r"^layers\.(\d)\.(\w+)", lambda found: f"{int(found[1]) - 1 - (found[2] == 'downsample')}.{found[2]}"),
)


def _swin_stage(theirs: Tensors, stage: int) -> tuple[int, int, int]:
    """Its depth, window and span, which the authors' code leaves to a pickled module."""
    own = renamed(theirs, [(rf"^(?!swin\.(layers\.)?{stage}\.blocks)", None), (r".*blocks\.", "")])
    window = math.isqrt(len(own["0.attn.relative_position_index"]))
    return len({name.split(".")[0] for name in own}), window, math.isqrt(len(own.get("1.attn_mask", [0])))


def from_authors(theirs: Tensors, wide_head: bool) -> tuple[Tensors, dict[str, Any]]:
    tensors = renamed(theirs, _NAMES)
    keep_one_logit(tensors, "classify.1" if wide_head else "head")
    first, embedding = "frequencies.volume.0.weight", tensors.pop("frequencies.obembed.weight")
    tensors[first] = torch.einsum("oehw,ie->oihw", tensors[first], embedding)
    return tensors, {"swin": [_swin_stage(theirs, stage) for stage in range(3)]}
