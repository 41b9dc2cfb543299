"""One figure printed on another. Bold made by printing twice repeats the same letters, and is left alone."""

from collections import defaultdict
from collections.abc import Iterator

from ...datamodules.images.pdf.geometry import around
from .sheet import Clue, Sheet, differing
from .words import Glyph, Word, quoted


def overprinted_text(sheet: Sheet) -> Iterator[Clue]:
    word_of = {glyph: word for word in sheet.words for glyph in word.glyphs}
    clashes: dict[tuple[Word, Word], list[tuple[Glyph, Glyph]]] = defaultdict(list)
    for earlier, later in sheet.collisions:
        alike = earlier.turn == later.turn and 2 / 3 < earlier.size / later.size < 3 / 2
        if alike and earlier.letter != later.letter and earlier.letter.isalnum() and later.letter.isalnum():
            clashes[word_of[earlier], word_of[later]].append((earlier, later))
    clashes = {words: pairs for words, pairs in clashes.items() if _is_replacement(*words)}
    seen = set().union(*(sheet.visible(pair[side] for pairs in clashes.values() for pair in pairs) for side in (0, 1)))
    for (old, new), pairs in clashes.items():
        if any(seen.issuperset(pair) for pair in pairs):
            yield _clue(old, new.text, new)
    yield from _typed_over(sheet)


def _is_replacement(old: Word, new: Word) -> bool:
    """Long entries that run into the next column collide too, but they are words, or meet only at their ends."""
    nested = max(old.rect.share_in(new.rect), new.rect.share_in(old.rect)) > 0.6
    return old.is_number and new.is_number and old.text != new.text and nested


def _typed_over(sheet: Sheet) -> Iterator[Clue]:
    """The text boxes of PDF viewers are annotations, whose letters have no known places."""
    typed = {word: boxes[0] for word in sheet.words if word.is_number and (boxes := sheet.typed_over(word.rect))}
    if typed:
        seen = sheet.visible(glyph for word in typed for glyph in word.glyphs)
        added = differing(sheet.shown, sheet.drawing.render(sheet.frame, annotations=False), by=96)
        for word, box in typed.items():
            figures = sum(map(str.isdigit, box.text)) > len(box.text) / 2 and word.text != box.text.strip()
            if figures and not seen.isdisjoint(word.glyphs) and added[sheet.frame.window(word.rect)].mean() > 0.05:
                yield _clue(word, box.text)


def _clue(old: Word, new: str, *others: Word) -> Clue:
    place = around(word.rect for word in (old, *others))
    return Clue("overprinted-text", f"{quoted(new)} is printed on top of {quoted(old.text)}.", place, 0.85)
