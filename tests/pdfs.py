"""PDFs written by hand, so that no library of ours decides what is in them."""

import re
import zlib

from helpers import encoded

FONTS = {"F": "Helvetica", "B": "Helvetica-Bold", "T": "Times-Roman"}


def stream(data, keys=""):
    data = data.encode("latin-1") if isinstance(data, str) else data
    return f"<<{keys}/Length {len(data)}>>\nstream\n".encode() + data + b"\nendstream"


def image(pixels, keys="", jpeg=None):
    """Lossless, unless given the JPEG of the pixels."""
    space = "DeviceGray" if pixels.ndim == 2 else {3: "DeviceRGB", 4: "DeviceCMYK"}[pixels.shape[2]]
    size = f"/Subtype/Image/Width {pixels.shape[1]}/Height {pixels.shape[0]}/BitsPerComponent 8/ColorSpace/{space}"
    coding = "/Filter/DCTDecode" if jpeg else "/Filter/FlateDecode"
    return stream(jpeg or zlib.compress(pixels.tobytes()), size + coding + keys)


def jpeg_image(pixels, keys="", **options):
    return image(pixels, keys, encoded(pixels, "JPEG", **options))


def form(content, keys=""):
    return stream(content, f"/Subtype/Form/BBox[0 0 999 999]{keys}")


def text(words, x, y, font="F", size=11):
    return f"BT /{font} {size} Tf {x} {y} Td ({words}) Tj ET "


def box(x, y, width, height, grey=1):
    return f"q {grey} g {x} {y} {width} {height} re f Q "


def placed(number, x, y, width, height):
    return f"q {width} 0 0 {height} {x} {y} cm /X{number} Do Q "


def _with_objects(data, objects, trailer):
    table = b"xref\n0 1\n0000000000 65535 f \n"
    for number, body in objects.items():
        table += b"%d 1\n%010d 00000 n \n" % (number, len(data))
        data += b"%d 0 obj\n%s\nendobj\n" % (number, body.encode() if isinstance(body, str) else body)
    return data + table + f"trailer\n<</Size 99/Root 1 0 R{trailer}>>\nstartxref\n{len(data)}\n%%EOF\n".encode()


def pdf(content, *extras, size=(320, 400), keys="", catalogue="", info=""):
    """One page, whose content is object 4. The extras are objects 10, 11, ..., and are drawn as X10, X11, ..."""
    numbered = dict(enumerate(extras, 10))
    fonts = "".join(f"/{key}<</Type/Font/Subtype/Type1/BaseFont/{name}>>" for key, name in FONTS.items())
    drawn = "".join(f"/X{number} {number} 0 R" for number in numbered)
    states = "/Faint<</ca 0.4>>/Clear<</ca 0>>/Multiply<</BM/Multiply>>"
    resources = f"/Resources<</Font<<{fonts}>>/XObject<<{drawn}>>/ExtGState<<{states}>>>>"
    objects = {
        1: f"<</Type/Catalog/Pages 2 0 R{catalogue}>>",
        2: "<</Type/Pages/Kids[3 0 R]/Count 1>>",
        3: f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 {size[0]} {size[1]}]{resources}/Contents 4 0 R{keys}>>",
        4: stream(content),
        5: f"<<{info}>>",
    }
    return _with_objects(b"%PDF-1.7\n", objects | numbered, "/Info 5 0 R")


def revised(data, objects):
    """Saved again by appending the changed objects."""
    earlier = int(re.findall(rb"startxref\n(\d+)", data)[-1])
    return _with_objects(data, objects, f"/Prev {earlier}")
