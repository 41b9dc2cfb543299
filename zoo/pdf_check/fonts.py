"""An amount in a font that nothing else on the page uses. An editor seldom has the document's own font."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Iterator

from ...datamodules.images.pdf.drawing import Item
from .sheet import Clue, Sheet
from .words import Word, quoted

_SUBSET_TAG = re.compile(r"^[A-Z]{6}\+")
_STYLE = re.compile(r"[-,_].*|(semi|demi|extra)?(bold|black|heavy|medium|light|regular|italic|oblique)|(ps)?(mt)?$| ")
# Printer drivers and TeX number their fonts, so that a bold weight cannot be told from another family.
_NAMELESS = re.compile(r"|CIDFont\+.*|MSTT.*|[A-Za-z]{0,3}[\d_].*|[A-Z]{4,6}\d+")
_MOST_ODD_AMOUNTS = 2  # a changed price changes the total too


def _family(font: str) -> str:
    """A total may well be the only bold text on its page."""
    return _STYLE.sub("", _STYLE.sub("", font.lower()))


def odd_fonts(sheet: Sheet) -> Iterator[Clue]:
    @functools.cache
    def font_of(item: Item) -> str:
        return _SUBSET_TAG.sub("", item.handle.get_font().get_base_name())

    amounts = [word for word in sheet.words if word.is_amount]
    if not amounts:
        return
    users: dict[str, set[Word]] = defaultdict(set)
    for word in sheet.words:
        for glyph in word.glyphs:
            if glyph.letter.isalnum():  # a currency sign often comes from a fallback font
                users[_family(font_of(glyph.item))].add(word)
    digits = {word: [font_of(glyph.item) for glyph in word.glyphs if glyph.letter.isdigit()] for word in amounts}
    for family, words in users.items():
        if len(words) > _MOST_ODD_AMOUNTS or not words.issubset(digits):
            continue
        for word in sorted(words, key=lambda word: word.order):
            own = [font for font in digits[word] if _family(font) == family]
            # A figure of quite another size is a headline, which may have a font of its own.
            peers = [other for other in amounts if other not in words and 0.8 <= other.size / word.size <= 1.25]
            usual = Counter(font for other in [word, *peers] for font in digits[other] if _family(font) != family)
            mixed = len(own) < len(digits[word])
            named = own and not _NAMELESS.fullmatch(own[0])
            if named and (mixed or len(peers) >= 2 * len(words)) and sheet.visible(word.glyphs):
                subject = f"Part of the amount {quoted(word.text)}" if mixed else f"The amount {quoted(word.text)}"
                sentence = (
                    f"{subject} is set in {quoted(own[0])}, a font that no other text on the page uses. "
                    f"The other figures are in {quoted(usual.most_common(1)[0][0])}."
                )
                yield Clue("odd-font", sentence, word.rect, 0.85 if mixed else 0.75)
