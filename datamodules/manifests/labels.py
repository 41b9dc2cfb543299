"""The words that name labels and splits, and labels read from masks."""

from collections.abc import Iterator, Sequence

from ..common.errors import FileError
from ..common.hashing import file_facts
from ..images.masks import read_mask
from .samples import Problem, Sample

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trainingset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "testingset"), "test"),
}
AUTHENTIC_WORDS = ("authentic", "real", "original", "originals", "genuine", "pristine", "au", "0_real")
FORGED_WORDS = ("forged", "fake", "tampered", "manipulated", "edited", "forgery", "tp", "1_fake")


def label_by_masks(samples: Sequence[Sample]) -> Iterator[Sample | Problem]:
    """An empty mask means authentic."""
    for rule in sorted({sample.mask_rule for sample in samples}):

        def marks_pixels(mask: str, rule: str = rule) -> bytes:
            return bytes([bool(read_mask(mask, rule).any())])

        ruled = [sample for sample in samples if sample.mask_rule == rule]
        facts = file_facts(f"marked {rule}", (str(s.mask) for s in ruled), marks_pixels, "Reading masks")
        for sample in ruled:
            fact = facts[str(sample.mask)]
            if isinstance(fact, FileError):
                yield Problem.unreadable(sample, fact)
            else:
                sample.forged = fact == b"\x01"
                yield sample
