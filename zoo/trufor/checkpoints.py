"""The authors' tensors, and SegFormer's, under our names."""

import torch

from ..papers.checkpoints import Rules, Tensors, keep_one_logit, renamed

_SIDES = {"1": "first", "2": "second"}
ENCODER_NAMES: Rules = (
    (r"^(backbone\.)?(?=patch_embed|block|norm)", "image."),
    (r"^backbone\.extra_", "noise."),
    (r"^(image|noise)\.(\D+)(\d)", lambda found: f"{found[1]}.{int(found[3]) - 1}.{found[2]}"),
    (r"patch_embed\.proj", "embed"),
    (r"patch_embed\.norm", "embed_norm"),
    (r"\.block\.", ".blocks."),
    (r"dwconv\.dwconv", "dwconv"),
)
_NAMES: Rules = (
    *ENCODER_NAMES,
    (r"^dncnn", "extractor"),
    (r"^backbone\.FRMs", "rectifiers"),
    (r"channel_weights\.mlp", "channels"),
    (r"spatial_weights\.mlp", "places"),
    (r"^backbone\.FFMs", "fusions"),
    (r"cross\.(?:cross_attn\.)?(\D+)(\d)", lambda found: f"{_SIDES[found[2]]}.{found[1]}"),
    (r"channel_proj", "split.0"),
    (r"end_proj", "join"),
    (r"channel_emb\.residual", "shortcut"),
    (r"channel_emb\.channel_embed", "merge"),
    (r"channel_emb\.", ""),
    (r"^decode_head_conf", "confidence"),
    (r"^decode_head", "anomaly"),
    (r"linear_fuse\.", ""),
    (r"linear_pred", "4"),
    (r"^detection", "score"),
)


def _join_projections(tensors: Tensors, head: str) -> None:
    """Nothing lies between a level's own projection and the one that all share, so they are one."""
    parts, bias = tensors.pop(f"{head}.0.weight").flatten(1).double().chunk(4, 1), tensors.pop(f"{head}.0.bias")
    for level, shared in enumerate(reversed(parts)):
        own, own_bias = (tensors.pop(f"{head}.linear_c{level + 1}.proj.{name}").double() for name in ("weight", "bias"))
        tensors[f"{head}.0.{level}.weight"] = (shared @ own)[..., None, None]
        bias = torch.addmv(bias.double(), shared, own_bias)
    tensors[f"{head}.0.0.bias"] = bias


def from_authors(theirs: Tensors, scored: bool) -> Tensors:
    tensors = renamed(theirs, _NAMES if scored else [(r"^(decode_head_conf|detection)", None), *_NAMES])
    for head in ("anomaly", "confidence")[: 1 + scored]:
        _join_projections(tensors, head)
    keep_one_logit(tensors, "anomaly.4")
    return tensors
