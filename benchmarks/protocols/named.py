"""Named protocols. A metric's name always means one thing; a protocol sets the input and picks the metrics."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Protocol:
    name: str
    summary: str
    headline: str
    """The metric that ranks."""
    extra_metrics: tuple[str, ...] = ()
    image_threshold: float | None = 0.5
    """None takes the threshold from each model's card."""
    resize: int | None = None
    """The square to which image and mask are resized before the model sees them."""
    compression: str | None = None
    """Which of a sample's recorded JPEG qualities to apply: `all` in turn, on grey, or the `last`, on colour."""
    patch: int | None = None
    """The side of the patches that the model sees one by one."""
    ignore_band: bool = False
    """Whether the permuted and best F1 are measured, which leave out a band around the mask's edge."""


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        Protocol(
            "native",
            "Native size, threshold 0.5, F1 per forged image; false alarms on authentic images apart",
            "pixel_f1",
            image_threshold=None,
        ),
        Protocol(
            "imdlbenco",
            "Resized to 512x512; F1 per image, where an authentic image scores 0",
            "pixel_f1_all",
            ("pixel_f1_all", "pixel_iou_all"),
            resize=512,
        ),
        Protocol(
            "trufor",
            "Native size; the better of a map and its complement, without a band around the mask's edge",
            "pixel_f1_permuted",
            ("pixel_f1_permuted", "pixel_f1_best", "image_balanced_accuracy"),
            ignore_band=True,
        ),
        Protocol(
            "doctamper",
            "Grey, compressed at each recorded quality; harmonic mean of mean precision and mean recall",
            "pixel_f1_harmonic",
            ("pixel_f1_harmonic", "pixel_precision", "pixel_recall", "pixel_iou_pooled"),
            compression="all",
        ),
        Protocol(
            "doc",
            "512x512 patches, compressed once at the last recorded quality; F1 per tampered patch",
            "patch_f1",
            ("patch_f1", "patch_iou"),
            compression="last",
            patch=512,
        ),
        Protocol(
            "tdoc",
            "Native size; pixels pooled over the whole set, authentic images included",
            "pixel_f1_pooled_all",
            ("pixel_f1_pooled_all", "pixel_iou_pooled_all"),
        ),
        Protocol(
            "synthim",
            "MediaEval SynthIM: image F1 at the model's own threshold ranks; IoU per forged image",
            "image_f1",
            image_threshold=None,
        ),
    )
}
