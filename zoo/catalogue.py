"""The built-in detectors."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Entry:
    target: str
    """`module:Class`"""
    summary: str
    learns: bool = True
    tags: tuple[str, ...] = ()
    """Names of published weights."""


BUILT_IN = {
    "diffnet": Entry(".diffnet:DiffNet", "Edits in documents, per pixel", tags=("doc", "tdoc")),
    "edger": Entry(".edger:Edger", "Inpainting in photographs, per pixel"),
    "hdff": Entry(".hdff:Hdff", "Retouching, per image, with Grad-CAM"),
    "docdet": Entry(".docdet:DocDet", "Edited or generated documents, per page"),
    "segmenter": Entry(".baselines.segmenter:Segmenter", "Baseline: any encoder and decoder by name"),
    "vit-lora": Entry(".baselines.vit_lora:VitLora", "Baseline: a frozen ViT with LoRA"),
    "ela": Entry(".baselines.ela:ErrorLevels", "Baseline: error level analysis", learns=False),
    "double-quantization": Entry(
        ".baselines.double_quantization:DoubleQuantization", "Baseline: traces of an earlier JPEG", learns=False
    ),
    "all-forged": Entry(".baselines.all_forged:AllForged", "Baseline: everything is forged", learns=False),
}
