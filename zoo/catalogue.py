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
    "auto": Entry(".auto:Auto", "Any file: the detectors that suit it, with one verdict", learns=False),
    "diffnet": Entry(".diffnet:DiffNet", "Edits in documents, per pixel", tags=("doc", "tdoc")),
    "edger": Entry(".edger:Edger", "Inpainting in photographs, per pixel"),
    "hdff": Entry(".hdff:Hdff", "Retouching, per image, with Grad-CAM"),
    "docdet": Entry(".docdet:DocDet", "Edited or generated documents, per page"),
    "copy-move": Entry(".copy_move.detector:CopyMove", "Text or regions copied within a picture", learns=False),
    "pdf-check": Entry(".pdf_check:PdfCheck", "Covered, overprinted or revised text in PDFs", learns=False),
    "segmenter": Entry(".baselines.segmenter:Segmenter", "Baseline: any encoder and decoder by name"),
    "vit-lora": Entry(".baselines.vit_lora:VitLora", "Baseline: a frozen ViT with LoRA"),
    "ela": Entry(".baselines.ela:ErrorLevels", "Baseline: error level analysis", learns=False),
    "double-quantization": Entry(
        ".baselines.double_quantization:DoubleQuantization", "Baseline: traces of an earlier JPEG", learns=False
    ),
    "zero": Entry(".baselines.zero:Zero", "Baseline: a foreign or missing JPEG grid", learns=False),
    "noise": Entry(".baselines.noise:NoiseLevels", "Baseline: areas that lack the picture's noise", learns=False),
    "all-forged": Entry(".baselines.all_forged:AllForged", "Baseline: everything is forged", learns=False),
}

_TAGS = ("authors", "imdlbenco")
PAPERS: dict[str, Entry] = {
    "trufor": Entry(".trufor:TruFor", "Published: photographs, by camera noise, with a confidence map", tags=_TAGS),
    "cat-net": Entry(
        ".cat_net:CatNet", "Published: photographs, by their JPEG coefficients", tags=(*_TAGS, "forensichub")
    ),
    "mvss-net": Entry(".mvss_net:MvssNet", "Published: photographs, by noise and edges", tags=_TAGS),
    "iml-vit": Entry(".iml_vit:ImlVit", "Published: photographs, with a high-resolution ViT", tags=_TAGS),
    "dtd": Entry(".dtd:Dtd", "Published: text in documents, by JPEG coefficients", tags=("authors", "forensichub")),
}
"""The detectors that papers compare with."""
