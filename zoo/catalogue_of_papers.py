"""The detectors that papers compare with."""

from .catalogue import Entry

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
