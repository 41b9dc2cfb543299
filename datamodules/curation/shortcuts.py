"""How well format, size and JPEG headers alone predict the label."""

import zlib
from collections.abc import Sequence

import numpy as np

from ..common.files import read_bytes
from ..common.hashing import digest, file_facts
from ..images.decoding import opened
from ..images.jpeg import RESTART_INTERVAL, START_OF_SCAN, segments
from ..images.reading import is_pdf
from ..manifests.samples import Sample

_FOLDS, _MOST_SAMPLES = 5, 4000
_MARKERS = (0xC0, 0xC1, 0xC2, 0xC4, 0xDB, RESTART_INTERVAL, *range(0xE0, 0xF0), 0xFE)
_FEATURES = 7 + 128 + len(_MARKERS)


def _code(value: object) -> int:
    return zlib.crc32(repr(value).encode()) % 4096


def _header_features(locator: str) -> bytes:
    """Nothing here depends on what the picture shows, which is why the file's length is left out."""
    features, data = np.zeros(_FEATURES, np.float32), read_bytes(locator)
    if not is_pdf(data):
        with opened(data, locator) as image:
            sampling = [layer[1:3] for layer in getattr(image, "layer", [])]
            coding = image.format, image.info.get("compression")
            features[:7] = _code(coding), _code(image.mode), _code(sampling), *image.size, *sorted(image.size)
            for number, table in getattr(image, "quantization", {}).items():
                if number < 2:
                    features[7 + 64 * number : 71 + 64 * number] = table
        for marker, _ in segments(data[: 1 << 20]) if sampling else ():
            if marker == START_OF_SCAN:
                break
            if marker in _MARKERS:
                features[135 + _MARKERS.index(marker)] += 1
    return features.tobytes()


def shortcut_scores(samples: Sequence[Sample]) -> dict[str, float]:
    """By id, a random forest's belief that the sample is forged, from headers alone and out of fold.

    Groups never straddle folds. A large set is thinned to about 4,000 samples. The result is empty unless
    each label occurs in at least five groups.
    """
    order = {sample.group: digest(ascii(sample.group).encode()) for sample in samples}
    chosen = sorted(samples, key=lambda sample: (order[sample.group], sample.id))[:_MOST_SAMPLES]
    if min(len({s.group for s in chosen if s.forged == label}) for label in (False, True)) < _FOLDS:
        return {}
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.model_selection import StratifiedGroupKFold

    facts = file_facts("header", (sample.image for sample in chosen), _header_features, "Reading headers")
    chosen = [sample for sample in chosen if isinstance(facts[sample.image], bytes)]
    features = np.array([np.frombuffer(facts[sample.image], np.float32) for sample in chosen])  # type: ignore[arg-type, misc]
    labels, scores = np.array([sample.forged for sample in chosen]), np.zeros(len(chosen))
    for fitted, held in StratifiedGroupKFold(_FOLDS).split(features, labels, [order[s.group] for s in chosen]):
        if len(held):
            forest = RandomForestClassifier(30, class_weight="balanced", random_state=0).fit(
                features[fitted], labels[fitted]
            )
            scores[held] = forest.predict_proba(features[held]) @ forest.classes_
    return {sample.id: round(float(score), 3) for sample, score in zip(chosen, scores, strict=True)}
