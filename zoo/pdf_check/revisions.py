"""Many programs save by appending, which leaves every earlier version of a PDF in the file."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import closing, suppress

import numpy as np
import pypdfium2 as pdfium
import pypdfium2.raw as pdfium_c

from ...datamodules.common.errors import FileError
from ...datamodules.images.pdf.drawing import opened
from ...datamodules.images.pdf.geometry import around
from .patches import erased_writing
from .sheet import MOST_PLACES, Clue, Note, Sheet, redaction
from .words import Word, in_place_of, phrases, quoted, text_of

# The first trailer of a file that is laid out for the web points at 0, and ends no version.
_VERSION_END = re.compile(rb"startxref\s+0*[1-9]\d*\s+%%EOF")
_MOST_VERSIONS = 8
_FARTHEST_MOVE = 50  # pages


def revised_content(sheet: Sheet, document: pdfium.PdfDocument, data: bytes, index: int) -> Iterator[Clue | Note]:
    ends = [found.end() for found in _VERSION_END.finditer(data)][:-1]
    is_sound = pdfium_c.FPDF_DocumentHasValidCrossReferenceTable
    for end in ends[:1] + ends[1:][1 - _MOST_VERSIONS :]:
        with suppress(FileError), opened(data[:end], "") as earlier:
            if is_sound(document) and not is_sound(earlier):  # the end of an attached PDF
                continue
            # Pages may have been put in or taken out before this one.
            places = {index, index + len(earlier) - len(document)}.intersection(range(len(earlier)))
            candidates = {place: Sheet(earlier[place]) for place in sorted(places)}
            if candidates:
                place = max(candidates, key=lambda place: _likeness(candidates[place], sheet))
                changes = list(_changes(candidates[place], sheet, len(earlier) == len(document)))
                if changes and not _pages_moved(earlier, place, document, index):
                    yield from changes


def _changes(old: Sheet, new: Sheet, same_length: bool) -> Iterator[Clue | Note]:
    if _likeness(old, new) >= 0.5:
        yield from _changed_text(old, new)
    elif old.words and same_length:
        yield "An earlier version in this file has another page in the place of this one."
    yield from _changed_scan(old, new)


def _pages_moved(earlier: pdfium.PdfDocument, place: int, document: pdfium.PdfDocument, index: int) -> bool:
    """Whether the old page is still there, or the new one was there before. The pages of a statement look alike."""
    before, now = _texts_around(earlier, place), _texts_around(document, index)
    gains = Counter(now.values())
    gains.subtract(before.values())
    return before[place] != now[index] and not gains[before[place]] < 0 < gains[now[index]]


def _texts_around(document: pdfium.PdfDocument, index: int) -> dict[int, str]:
    texts = {}
    for near in range(max(index - _FARTHEST_MOVE, 0), min(index + _FARTHEST_MOVE + 1, len(document))):
        with closing(document[near]) as page:
            texts[near] = "".join(sorted(page.get_textpage().get_text_range().split()))
    return texts


def _spelling(words: list[Word]) -> Counter[str]:
    return Counter(word.text for word in words)


def _uncropped(old: Sheet, new: Sheet) -> list[Word]:
    """The old words that lie well within both versions' edges."""
    if old.drawing.rect == new.drawing.rect:
        return old.words
    both = old.drawing.rect & new.drawing.rect
    return [word for word in old.words if word.rect.grown(word.size).share_in(both) == 1]


def _likeness(old: Sheet, new: Sheet) -> float:
    words = _uncropped(old, new)
    return (_spelling(words) & _spelling(new.words)).total() / max(len(words), 1)


def _missing(words: list[Word], among: list[Word]) -> list[Word]:
    places = defaultdict(list)
    for word in among:
        places[word.text].append(word.rect)
    return [word for word in words if not any(word.rect.share_in(rect) > 0.3 for rect in places[word.text])]


def _changed_text(old: Sheet, new: Sheet) -> Iterator[Clue | Note]:
    """Text that is only added fills in, signs or stamps a page, and is no finding."""
    kept = _uncropped(old, new)
    gone, added = _missing(kept, new.words), _missing(new.words, old.words)
    lost = _spelling(kept) - _spelling(new.words)
    # Where much has moved, a word has changed only if it is nowhere now. Else two figures may have changed places.
    moved = sum(word.text not in lost for word in gone) > 4
    gone = [word for word in gone if any(map(str.isalnum, word.text)) and (word.text in lost or not moved)]
    for phrase in phrases(gone)[:MOST_PLACES]:
        before, place = text_of(phrase), around(word.rect for word in phrase)
        now = in_place_of(place, added)
        after, figures = text_of(now), any(word.is_number for word in phrase)
        if "".join(before.split()) == "".join(after.split()) or (before in after and not figures):
            continue  # spaced anew, or a blank filled in right after its label
        if now:
            sentence = f"An earlier version in this file reads {quoted(before)} where it now reads {quoted(after)}."
            yield Clue("revised", sentence, around([place, *(word.rect for word in now)]), 0.98 if figures else 0.9)
        elif new.is_dark(place):
            yield redaction(quoted(before))
        elif any(word.text in lost for word in phrase):
            yield Clue("revised", f"An earlier version in this file has {quoted(before)} here.", place, 0.8)


def _changed_scan(old: Sheet, new: Sheet) -> Iterator[Clue]:
    streams = [[bytes(image.handle.get_data()) for image in sheet.scan] for sheet in (old, new)]
    if (
        not all(streams)
        or streams[0] == streams[1]
        or len(old.scan) != len(new.scan)
        or old.frame.shape != new.frame.shape
    ):
        return
    before, after = (
        sheet.drawing.render(sheet.frame, set(sheet.drawing.items).difference(sheet.scan), annotations=False)
        for sheet in (old, new)
    )
    boxes = [box for box, _ in itertools.islice(erased_writing(before, after), 6)]
    # A scan that was straightened, cleaned or scanned anew changes all over.
    if len(boxes) <= 5 and sum(box.area for box in boxes) < 0.03 * new.frame.rect.area:
        for box in boxes:
            sentence = "An earlier version in this file holds the same scan with other writing here."
            yield Clue("revised", sentence, box.moved(np.linalg.inv(new.frame.to_pixels)), 0.9)
