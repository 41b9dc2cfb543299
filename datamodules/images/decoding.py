"""Bytes to pixels. The format is recognised by content, never by name."""

import io
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from ..common.errors import FileError
from ..common.files import PathLike
from .page import Page
from .resizing import resized

MAX_PIXELS = 150_000_000
MAX_PAGES = 1000
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "AVIF", "HEIF")
TOO_MANY_PIXELS = f"more than the limit of {MAX_PIXELS // 10**6} megapixels; cut it into parts"

pillow_heif.register_heif_opener()


def starts_like_image(head: bytes) -> bool:
    Image.init()
    # The two letters that open a BMP also open plain text, so its reserved bytes must be zero too.
    formats = [name for name in FORMATS if name != "BMP" or head[6:10] == bytes(4)]
    return any(accepts and accepts(head) for _, accepts in map(Image.OPEN.__getitem__, formats))


@contextmanager
def opened(data: bytes, name: PathLike) -> Iterator[Image.Image]:
    """Open an image lazily. Whatever a decoder raises inside the block becomes a FileError."""
    if not data:
        raise FileError(name, "the file is empty; replace it")
    try:
        with Image.open(io.BytesIO(data), formats=FORMATS) as image:
            _check_size(image, name)
            yield image
    except Image.DecompressionBombError as error:
        raise FileError(name, TOO_MANY_PIXELS) from error
    except UnidentifiedImageError as error:
        raise FileError(name, "not an image that can be read; save it as 8-bit PNG, JPEG or TIFF") from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError, TypeError, LookupError) as error:
        raise FileError(name, f"truncated or damaged ({' '.join(str(error).split())}); replace it") from error


def _check_size(image: Image.Image, name: PathLike) -> None:
    if image.width * image.height > MAX_PIXELS:
        raise FileError(name, TOO_MANY_PIXELS)


def page_frames(image: Image.Image) -> list[int]:
    """Only TIFF has pages: the later frames of other formats are animation, depth or previews."""
    if image.format != "TIFF":
        return [0]
    frames: list[int] = []
    try:
        for frame in range(2 * MAX_PAGES + 2):
            image.seek(frame)
            if not image.getexif().get(ExifTags.Base.NewSubfileType, 0) & 1:  # 1 marks a thumbnail
                frames.append(frame)
    except EOFError:
        pass
    return frames or [0]


def orientation_of(image: Image.Image) -> int:
    """What is left to undo. Call it after loading: the TIFF and HEIF decoders turn pixels themselves."""
    orientation = image.getexif().get(ExifTags.Base.Orientation, 1)
    return int(orientation) if orientation in range(1, 9) else 1


def luma_table(image: Image.Image) -> np.ndarray | None:
    """None where the first component is not luma, as in CMYK and RGB-coded files."""
    layers = getattr(image, "layer", None)
    if not layers or image.mode == "CMYK":
        return None
    if image.mode == "RGB" and (image.info.get("adobe_transform") == 0 or layers[0][0] == ord("R")):
        return None
    table = np.array(image.quantization[layers[0][3]], np.int32)  # type: ignore[attr-defined]
    return table.reshape(8, 8).clip(min=1)


def _rgb(image: Image.Image, name: PathLike) -> np.ndarray:
    if image.mode in ("F", "I"):
        raise FileError(name, "32-bit or signed samples have no fixed range; save it with 8 or 16 bits")
    if image.mode.startswith("I;16"):  # Pillow's own conversion clips instead of scaling
        deep = np.asarray(image)
        grey = np.where(deep == image.info.get("transparency", -1), 255, deep >> 8)
        image = Image.fromarray(grey.astype(np.uint8))
    elif image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return np.array(image if image.mode == "RGB" else image.convert("RGB"))


def squared(page: Page, pixel_width: float, pixel_height: float) -> Page:
    """Stretch a page whose pixels are far from square. A slight distortion is left, since resampling costs evidence."""
    height, width = page.shape
    if not (pixel_width > 0 and pixel_height > 0):
        return page
    aspect = pixel_height / pixel_width
    shape = round(height * max(aspect, 1)), round(width * max(1 / aspect, 1))
    if not 1.25 < max(aspect, 1 / aspect) < 8 or shape[0] * shape[1] > MAX_PIXELS:
        return page
    return Page(resized(page.pixels, shape), stretched=True)


def page_of(image: Image.Image, name: PathLike, orientation: int | None = None, data: bytes | None = None) -> Page:
    _check_size(image, name)
    # Viewers heed the resolution of a TIFF, and ignore that of other formats. Loading drops its orientation.
    tags = getattr(image, "tag_v2", {})
    across, down = (float(tags.get(tag, 0)) for tag in (ExifTags.Base.XResolution, ExifTags.Base.YResolution))
    turned = tags.get(ExifTags.Base.Orientation) in range(5, 9)
    image.load()
    pixels, table = _rgb(image, name), luma_table(image)
    page = Page.from_stored(pixels, orientation or orientation_of(image), table, None if table is None else data)
    return squared(page, across, down) if turned else squared(page, down, across)


def decode_image(data: bytes, name: PathLike, number: int = 0, orientation: int | None = None) -> Page:
    with opened(data, name) as image:
        if image.format == "TIFF":
            image.seek(page_frames(image)[number])
        return page_of(image, name, orientation, data)
