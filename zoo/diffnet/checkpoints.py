"""Other people's tensors under our names: the authors' released files, and timm's ConvNeXt-V2."""

import re
from typing import Any

from torch import Tensor, nn

from ...datamodules.common.errors import UserError
from ...datamodules.common.hub import fetching
from .convnext import Block
from .network import DiffNetwork

REPOSITORY = "MohamedDhouib1/DiffNet"
LICENCE = "CC BY-NC 4.0 (no commercial use), Dhouib, Zhu, Vanier and Shabou"
PUBLISHED_SIZE: dict[str, Any] = {
    "widths": [128, 256, 512, 1024],
    "depths": [3, 3, 27, 3],
    "dct_depth": 18,
    "neck_width": 256,
    "refine_depth": 6,
}
RELEASES = {
    "doc": ("doc_protocol/diffnet_doc_protocol.safetensors", 512),
    "tdoc": ("tdoc_protocol/diffnet_tdoc_protocol.safetensors", 768),
}
"""The file and the window side of each tag."""

_AUTHORS_NAMES: tuple[tuple[str, Any], ...] = (
    (r"grn\.", ""),
    (r"backbone\.timm_model", "trunk"),
    (r"backbone\.fph", "dct"),
    (r"obembed", "magnitudes"),
    (r"qtembed", "steps"),
    (r"kembed", "frequencies"),
    (r"qt_to_gamma_beta", "film"),
    (r"qt_table_encoder", "table_encoder"),
    (r"conv0\.0\.weight", "projection"),
    (r"conv0\.1\.", "norm."),
    (r"conv0\.(\d+)", lambda found: f"blocks.{int(found[1]) - 3}"),
    (r"backbone\.FU\.0\.0\.cSE\.(\d)", lambda found: f"fusion.channel_gate.{int(found[1]) - 1}"),
    (r"backbone\.FU\.0\.0\.sSE\.0", "fusion.position_gate"),
    (r"backbone\.FU\.0\.(\d)", lambda found: f"fusion.mix.{int(found[1]) - 1}"),
    (r"backbone\.FU\.1", "fusion.out"),
    (r"neck\.neck\.T(\d)\.conv", lambda found: f"discrepancy.{int(found[1]) - 1}.project"),
    (r"neck\.neck\.filter_fusion(\d)\.bn", lambda found: f"discrepancy.{int(found[1]) - 1}.norm"),
    (r"neck\.neck\.filter_fusion(\d)", lambda found: f"discrepancy.{int(found[1]) - 1}"),
    (r"expand_weights", "neighbours"),
    (r"contract_weights", "contract"),
    (r"pre_bn_bias", "bias_before"),
    (r"post_bn_bias", "bias_after"),
    (r"fix_bn_conv(\d)_with_bias", lambda found: f"refine.{int(found[1]) - 1}"),
    (r"neck\.neck\.bidirectional_fpn\.(down|fuse)\D*(\d)", lambda found: f"pyramid.{found[1]}.{int(found[2]) - 1}"),
    (r"neck\.neck\.deep_processor\.blocks", "pyramid.refine"),
    (r"neck\.fpn\.lateral_convs\.(\d)\.conv", r"pyramid.lateral.\1"),
    (r"neck\.fpn\.fpn_convs\.(\d)\.conv", r"pyramid.smooth.\1"),
    (r"decode_head\.scale_heads\.(\d)\.(\d)", lambda found: f"mask_head.scales.{found[1]}.{int(found[2]) // 2}"),
    (r"decode_head\.conv_seg", "mask_head.classes"),
    (r"\.conv\.", ".0."),
    (r"\.bn\.", ".1."),
    (r"classifier", "image_head"),
    (r"offset_head\.beta", "offset"),
    (r"offset_head\.", ""),
)
_TIMM_NAMES = (
    (r"stem", "downsample_layers.0"),
    (r"stages\.(\d)\.downsample", r"downsample_layers.\1"),
    (r"\.blocks", ""),
    (r"conv_dw", "dwconv"),
    (r"mlp\.fc", "pwconv"),
    (r"mlp\.grn\.weight", "gamma"),
    (r"mlp\.grn\.bias", "beta"),
)


def _renamed(tensors: dict[str, Tensor], rules: tuple[tuple[str, Any], ...]) -> dict[str, Tensor]:
    renamed = {}
    for name, tensor in tensors.items():
        for pattern, replacement in rules:
            name = re.sub(pattern, replacement, name)
        name = name.replace("pwconv1", "expand.0").replace("pwconv2", "reduce")
        if name.endswith((".gamma", ".beta", ".bias_before", ".bias_after")):
            tensor = tensor.flatten()
        elif re.search(r"(expand\.0|reduce)\.weight", name):  # timm's small models hold these as 1x1 convolutions
            tensor = tensor.flatten(1)
        renamed[name] = tensor
    return renamed


def from_authors(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    renamed = _renamed(tensors, _AUTHORS_NAMES)
    renamed.pop("external_threshold", None)  # not part of the formula
    return renamed


def from_timm(model: nn.Module) -> dict[str, Tensor]:
    return _renamed({k: v for k, v in model.state_dict().items() if not k.startswith("head.")}, _TIMM_NAMES)


def _pretrained(name: str) -> dict[str, Tensor]:
    import timm

    with fetching(name):
        return from_timm(timm.create_model(name, pretrained=True))


def start_from_imagenet(network: DiffNetwork, trunk: str | None, blocks: str | None) -> None:
    """The trunk from one timm model; the other blocks from the third stage of a second, repeated."""
    try:
        if trunk:
            network.trunk.load_state_dict(_pretrained(trunk))
        if blocks:
            stage = [(k.split(".", 3)[2:], v) for k, v in _pretrained(blocks).items() if k.startswith("stages.2.")]
            depth = 1 + max(int(number) for (number, _), _ in stage)
            for part in (network.dct, network.pyramid):
                for index, block in enumerate(m for m in (part.modules() if part else ()) if isinstance(m, Block)):
                    block.load_state_dict({key: v for (number, key), v in stage if int(number) == index % depth})
    except RuntimeError as error:
        raise UserError("pretrained_trunk and pretrained_blocks must be ConvNeXt-V2 models of these widths") from error
