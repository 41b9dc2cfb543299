import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pdfs import box, form, image, jpeg_image, pdf, placed, revised, stream, text

from forgeryzoo.datamodules.images.reading import Document
from forgeryzoo.zoo.pdf_check import PdfCheck, check_pdf
from helpers import picture


def bill(amount=None):
    """The amount of the third line is at (100, 328)."""
    amounts = [text(f"{100 + 37 * n}.50", 100, 360 - 16 * n) for n in range(10)]
    amounts[2] = amounts[2] if amount is None else amount
    return "".join(text(f"Item {n}", 30, 360 - 16 * n) + amounts[n] for n in range(10))


def read(data):
    return Document("a.pdf", data).page()


def annotation(subtype, appearance, keys=""):
    """The arguments of `pdf` that put it on the third amount."""
    keys = f"/Annots[<</Subtype/{subtype}/Rect[98 324 140 340]/F 4/AP<</N 10 0 R>>{keys}>>]"
    fonts = "/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    return stream(appearance, f"/Subtype/Form/BBox[98 324 140 340]{fonts}"), keys


def annotated(content, *details):
    appearance, keys = annotation(*details)
    return pdf(content, appearance, keys=keys)


WHITE, NEW = box(98, 325, 40, 13), text("974.50", 100, 328)
WHOLE = placed(10, 0, 0, 320, 400)
PAPER = read(pdf(bill())).pixels
SCAN, RESCAN = jpeg_image(PAPER), jpeg_image(read(pdf(bill(NEW))).pixels)
SIGNATURE = np.where(np.eye(60, dtype=bool), 0, 255).astype(np.uint8)
OCR = f"q 3 Tr {bill()} Q "
REPLACED = "“174.50” is covered, and “974.50” is written in its place."
EARLIER = "reads “174.50” where it now reads “974.50”"

FORGED = {
    "a box and an amount": (pdf(bill() + WHITE + NEW), "covered-text", REPLACED),
    "at once": (pdf(bill(text("174.50", 100, 328) + WHITE + NEW)), "covered-text", REPLACED),
    "over bold printed twice": (pdf(bill() + text("174.50", 100.3, 328) + WHITE + NEW), "covered-text", REPLACED),
    "one digit": (pdf(bill() + box(99, 325, 7, 13) + text("9", 100, 328)), "covered-text", "“174.50” is covered"),
    "a longer amount": (pdf(bill() + WHITE + text("9174.50", 93.9, 328)), "covered-text", "“9174.50” is written"),
    "a stroke of the pen": (pdf(bill() + "q 1 G 13 w 98 332 m 138 332 l S Q" + " " + NEW), "covered-text", REPLACED),
    "in a form": (
        pdf(bill() + "q 2 0 0 2 0 0 cm /X10 Do Q", form(WHITE + NEW, "/Matrix[.5 0 0 .5 0 0]")),
        "covered-text",
        REPLACED,
    ),
    "under a watermark": (
        pdf(bill() + WHITE + NEW + "/Faint gs " + box(0, 0, 320, 400, 0.8)),
        "covered-text",
        REPLACED,
    ),
    "white on a band": (
        pdf(
            bill(box(98, 325, 40, 13, 0) + f"q 1 g {text('174.50', 100, 328)} Q ")
            + box(98, 325, 40, 13, 0)
            + "1 g "
            + NEW
        ),
        "covered-text",
        REPLACED,
    ),
    "erased": (pdf(bill() + WHITE), "covered-text", "“174.50” is in the file, but is covered."),
    "a pasted picture": (pdf(bill() + placed(10, 98, 325, 40, 13), image(picture())), "covered-text", "“174.50”"),
    "a viewer's text box": (annotated(bill(), "FreeText", WHITE + NEW, "/Contents(974.50)"), "covered-text", REPLACED),
    "a clear text box": (
        annotated(bill(), "FreeText", text("983.26", 100, 328), "/Contents(983.26)"),
        "overprinted-text",
        "“983.26” is printed on top of “174.50”",
    ),
    "overprinted": (pdf(bill() + NEW), "overprinted-text", "“974.50” is printed on top of “174.50”."),
    "another font": (pdf(bill(text("974.50", 100, 328, "T"))), "odd-font", "“974.50” is set in “Times-Roman”"),
    "a digit in another font": (
        pdf(bill(text("74.50", 105.5, 328)) + text("9", 100, 328, "T")),
        "odd-font",
        "Part of the amount “974.50”",
    ),
    "saved again": (revised(pdf(bill()), {4: stream(bill(NEW))}), "revised", EARLIER),
    "signed after that": (revised(revised(pdf(bill()), {4: stream(bill(NEW))}), {5: "<<>>"}), "revised", EARLIER),
    "a digit added later": (
        revised(pdf(bill()), {4: stream(bill() + text("9", 93.9, 328))}),
        "revised",
        "now reads “9174.50”",
    ),
    "removed later": (revised(pdf(bill()), {4: stream(bill(""))}), "revised", "has “174.50” here"),
    "over a scan": (pdf(WHOLE + WHITE + NEW, SCAN), "covered-text", "scan is covered, and “974.50” is written"),
    "over a scan with OCR": (pdf(WHOLE + OCR + WHITE + NEW, SCAN), "covered-text", "reads as “174.50”"),
    "a patch on a scan": (
        pdf(WHOLE + placed(11, 98, 325, 40, 13), SCAN, image(SIGNATURE)),
        "covered-text",
        "scan is covered",
    ),
    "a scan replaced": (revised(pdf(WHOLE, SCAN), {10: RESCAN}), "revised", "the same scan with other writing"),
}

HONEST = {
    "plain": pdf(bill()),
    "blank": pdf(""),
    "shading": pdf(box(20, 324, 200, 16, 0.9) + bill()),
    "translucent shading": pdf(bill() + "/Faint gs " + box(20, 324, 200, 16, 0.5)),
    "a highlighter": pdf(bill() + "/Multiply gs 1 1 0 rg 20 324 200 16 re f"),
    "a frame": pdf(bill() + "20 200 200 180 re S"),
    "white text in a frame": pdf(bill() + "q 1 g " + text("12345", 50, 100) + "Q 20 20 200 180 re S"),
    "bold by printing twice": pdf(bill() + "1 0 0 1 .3 0 cm " + bill()),
    "drawn again on its shading": pdf(bill(text("174.50", 100, 328) + WHITE + text("174.50", 100, 328))),
    "drawn again much later": pdf(bill() + box(20, 200, 200, 180, 0.9) + bill()),
    "a template's heading": pdf(
        text("Chapter 2011", 30, 380) + box(20, 376, 200, 16) + bill() + "1 0 0 1 0 -170 cm " + bill()
    ),
    "a clipped cell": pdf(bill() + "q 0 0 9 9 re W n " + NEW + "Q"),
    "a long entry": pdf(bill() + text("Delivery to the harbour", 62, 328)),
    "a watermark": pdf(bill() + ".7 g " + text("COPY 2026", 20, 310, size=50)),
    "a bold total": pdf(bill() + text("2665.00", 100, 190, "B")),
    "a total in a numbered font": pdf(bill() + text("2665.00", 100, 190, "T")).replace(b"Times-Roman", b"CIDFont+F12"),
    "a bold total in TeX": pdf(bill() + text("2665.00", 100, 190, "T")).replace(b"Times-Roman", b"CMSSBX10   "),
    "a sticky note": annotated(bill(), "Text", box(98, 324, 42, 16, 0.8), "/Contents(Too much?)"),
    "a sticky note on a scan": pdf(
        placed(11, 0, 0, 320, 400), annotation("Text", WHITE)[0], SCAN, keys=annotation("Text", "")[1]
    ),
    "cropped later": revised(pdf(bill()), {2: "<</Type/Pages/Kids[3 0 R]/Count 1/CropBox[0 250 115 400]>>"}),
    "a large total": pdf(bill() + text("2665.00", 100, 150, "T", 24)),
    "a blank filled in": pdf(
        bill() + text("Paid ________", 30, 150) + text("Paid", 30, 130, "T") + text("55.00", 60, 151, "T")
    ),
    "a field over its prompt": annotated(bill(), "Widget", WHITE + NEW, "/FT/Tx/T(sum)/V(974.50)"),
    "a signature": pdf(bill() + placed(10, 90, 290, 60, 60), image(SIGNATURE)),
    "signed later": revised(pdf(bill()), {4: stream(bill() + text("Signed on 5 May 2026", 30, 100))}),
    "shrunk later": revised(pdf(bill()), {4: stream(".9 0 0 .9 0 0 cm " + bill())}),
    "a page put in later": revised(
        pdf(bill()),
        {2: "<</Type/Pages/Kids[3 0 R 9 0 R]/Count 2>>", 9: "<</Type/Page/Parent 2 0 R/MediaBox[0 0 99 99]>>"},
    ),
    "with an earlier bill attached": pdf(bill(NEW), stream(pdf(bill()))),
    "OCR over a scan": pdf(WHOLE + OCR, SCAN),
    "OCR under a scan": pdf(bill(NEW) + WHOLE, SCAN),
    "OCR corrected later": revised(pdf(WHOLE + OCR, SCAN), {4: stream(WHOLE + OCR.replace("174", "171"))}),
    "a scan compressed later": revised(pdf(WHOLE, SCAN), {10: jpeg_image(PAPER, quality=30)}),
    "a numbered scan": pdf(WHOLE + box(200, 5, 80, 16) + text("ABC-000123", 202, 9), SCAN),
    "a stamped scan": pdf(WHOLE + "1 0 0 rg 1 0 0 RG 80 310 90 40 re S " + text("PAID", 85, 320, size=30), SCAN),
    "a signed scan": pdf(WHOLE + placed(11, 90, 290, 60, 60), SCAN, image(SIGNATURE)),
}


@pytest.mark.parametrize("case", FORGED)
def test_an_edit_is_found_quoted_and_placed(case):
    data, kind, sentence = FORGED[case]
    page = read(data)
    found = check_pdf(page)
    (finding,) = found.findings
    assert (found.verdict, finding.kind) == ("forged", kind)
    assert sentence in finding.text
    left, top, right, bottom = np.array(finding.box) * 320 / page.shape[1]
    assert 88 < left < 104 < right < 142
    assert 58 < top < 68 < bottom < 78
    assert [region.box for region in found.regions] == [finding.box]


@pytest.mark.parametrize("case", HONEST)
def test_ordinary_pages_give_no_finding(case):
    found = check_pdf(Document("a.pdf", HONEST[case]).page(1))
    assert (found.findings, found.verdict, found.heatmap.max()) == ([], "no evidence", 0)


@pytest.mark.parametrize("rotation", [90, 180, 270])
@pytest.mark.parametrize("content", [bill(), WHOLE])
def test_a_finding_turns_with_its_page(content, rotation):
    data = [pdf(content + WHITE + NEW, SCAN, keys=f"/Rotate {turn}/CropBox[10 20 300 390]") for turn in (0, rotation)]
    upright, turned = (check_pdf(read(one)).heatmap > 0.5 for one in data)
    assert (np.rot90(upright, -rotation // 90) & turned).sum() > 0.7 * max(upright.sum(), turned.sum())


def test_text_that_runs_upwards_is_read():
    (finding,) = check_pdf(read(pdf("0 1 -1 0 400 0 cm " + bill() + WHITE + NEW, size=(400, 320)))).findings
    assert finding.text == REPLACED


def in_order(data, *pages):
    return revised(data, {2: f"<</Type/Pages/Kids[{' '.join(f'{page} 0 R' for page in pages)}]/Count {len(pages)}>>"})


def flagged_pages(data):
    document = Document("a.pdf", data)
    return [number for number in range(1, len(document) + 1) if check_pdf(document.page(number)).forged]


def statement(*amounts):
    """Pages that differ in the third amount alone. They are objects 10, 11, ..., and their contents follow."""
    keys = "/Type/Page/Parent 2 0 R/MediaBox[0 0 320 400]/Resources<</Font<</F<</Subtype/Type1/BaseFont/Helvetica>>>>>>"
    pages = [f"<<{keys}/Contents {10 + len(amounts) + n} 0 R>>" for n in range(len(amounts))]
    return pdf("", *pages, *(stream(bill(text(amount, 100, 328))) for amount in amounts))


@pytest.mark.parametrize("later", [(12, 10, 11), (11,), (10, 13, 11, 12), (13, 11, 12, 10)])
def test_pages_that_are_moved_removed_or_put_in_are_not_revised(later):
    first = in_order(statement("1.00", "2.00", "3.00", "4.00"), 10, 11, 12)
    assert flagged_pages(in_order(first, *later)) == []


def test_a_change_to_one_of_two_copies_is_found():
    first = in_order(statement("1.00", "1.00"), 10, 11)
    assert flagged_pages(revised(first, {13: stream(bill(NEW))})) == [2]


BLACK = box(98, 325, 40, 13, 0)


@pytest.mark.parametrize("data", [pdf(bill() + BLACK), revised(pdf(bill()), {4: stream(bill(BLACK))})], ids="ab")
def test_a_redaction_is_a_note(data):
    found = check_pdf(read(data))
    assert found.verdict == "no evidence"
    assert "“174.50”" in found.notes[0]


def test_an_amount_typed_on_a_scan_is_a_note():
    found = check_pdf(read(pdf(WHOLE + OCR + text("55.00", 100, 150), SCAN)))
    assert found.verdict == "no evidence"
    assert found.notes[0].startswith("“55.00” is typed on the scan")


def test_an_edit_beside_the_picture_that_is_shown_is_still_found():
    content = placed(10, 0, 0, 240, 300) + text("174.50", 100, 328) + WHITE + NEW
    (finding,) = check_pdf(read(pdf(content, SCAN))).findings
    assert finding.text.startswith(REPLACED + " It lies beside")


def test_a_page_that_is_from_no_pdf_cannot_be_judged():
    assert PdfCheck().detect(picture()).verdict == "cannot judge"


def test_threads_get_their_own_results():
    files = [FORGED["saved again"][0], HONEST["plain"], FORGED["a box and an amount"][0]] * 2

    def judged(data):
        return json.dumps(check_pdf(read(data)).summary())

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(judged, files)) == [*map(judged, files[:3])] * 2
