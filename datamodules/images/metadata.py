"""What a file says of the programs that saved it. Anyone can change or strip this, so it decides no verdict."""

import re
from collections.abc import Iterator
from contextlib import suppress

from PIL import ExifTags

from ..common.errors import FileError
from .decoding import opened
from .page import Page

# Cameras, scanners and word processors name themselves too, which tells a reader nothing.
_EDITORS = re.compile(
    r"photoshop|lightroom|illustrator|firefly|adobe express|\bgimp\b|affinity|pixelmator|photopea|pixlr|paint\.net"
    r"|paint ?shop|corel|krita|inkscape|\bcanva\b|picsart|snapseed|meitu|facetune|faceapp|fotor|luminar|photoscape"
    r"|photofiltre|photoroom|ilovepdf|smallpdf|sejda|pdfescape|pdffiller|dochub|pdfelement|pdf ?expert|phantompdf"
    r"|pdf[- ]?(xchange )?editor|nitro (pdf )?pro|libreoffice draw|^draw$|soda ?pdf|pdfgear|pdf ?candy",
    re.IGNORECASE,
)
_XMP_AGENT = re.compile(rb"""(?:xmp:CreatorTool|xap:CreatorTool|stEvt:softwareAgent)(?:=["']|>)([^"'<]{1,200})""")


def metadata_notes(page: Page) -> list[str]:
    """A sentence for each editor that the page's file names."""
    if page.origin is None:
        return []
    places: dict[str, str] = {}
    with suppress(FileError, UnicodeDecodeError):  # damaged metadata says nothing
        for place, value in _programs(page, page.origin.data):
            name = " ".join("".join(letter if letter.isprintable() else " " for letter in value[:100]).split())
            if _EDITORS.search(name):
                places.setdefault(name, place)
    return [
        f"The file's {place} names the editor “{name}”. Honest files pass through editors too."
        for name, place in list(places.items())[:3]
    ]


def _programs(page: Page, data: bytes) -> Iterator[tuple[str, str]]:
    if page.from_pdf:
        yield from _pdf_programs(data)
    if picture := page.bare.jpeg if page.from_pdf else data:  # a scan inside a PDF keeps its own metadata
        yield from _image_programs(picture)


def _xmp_programs(packet: bytes | str) -> Iterator[tuple[str, str]]:
    for agent in _XMP_AGENT.findall(packet.encode(errors="replace") if isinstance(packet, str) else packet):
        yield "XMP metadata", agent.decode(errors="replace")


def _image_programs(data: bytes) -> Iterator[tuple[str, str]]:
    with opened(data, "") as image:
        exif = image.getexif()  # of a PNG, this also reads the text that follows the pixels
        for tag in (ExifTags.Base.Software, ExifTags.Base.ProcessingSoftware):
            yield "EXIF metadata", str(exif.get(tag, ""))
        if isinstance(packet := image.info.get("xmp"), bytes | str):
            yield from _xmp_programs(packet)
        for key in ("Software", "Comment", "comment"):
            value = image.info.get(key, "")
            text = value.decode(errors="replace") if isinstance(value, bytes) else str(value)
            yield "PNG text" if image.format == "PNG" else "comment", text.removeprefix("Created with ")


def _pdf_programs(data: bytes) -> list[tuple[str, str]]:
    from .pdf.drawing import opened as opened_pdf

    with opened_pdf(data, "") as document:
        return [(f"PDF {key.lower()} field", document.get_metadata_value(key)) for key in ("Producer", "Creator")]
