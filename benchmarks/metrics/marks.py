"""What a result says of its set that no record shows: its subject, who forged it, and its role for the model."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from ...datamodules.common.errors import unknown

SUBJECTS = {"documents": "Documents", "photos": "Photographs", "faces": "Faces"}
FORGERIES = ("people", "synthetic")
ROLES = ("test", "validation", "training")
ROLE_OF_SPLIT = {"val": "validation", "train": "training"}

_PUBLIC_SETS = {
    ("documents", "people"): "rtm findit-again",
    ("documents", "synthetic"): "doctamper t-sroie ostf mmacc tampered-ic13 tdoc aiforge-doc gpt4o-receipt",
    ("documents", None): "doc-protocol",  # it has parts of both kinds
    ("photos", "people"): "casia1 casia2 columbia coverage nist16 imd2020",
    ("photos", "synthetic"): "cocoglide autosplice tgif sagi-d coinco",
    ("faces", "synthetic"): "faceforensics",
}


@dataclass(frozen=True)
class Marks:
    """What a user has stated. None leaves it to what is known of the set."""

    subject: str | None = None
    forgeries: str | None = None
    validation: Collection[str] | None = None
    """The models that the set helped to choose or tune. Empty means all."""

    def __post_init__(self) -> None:
        for what, value, options in (("subject", self.subject, SUBJECTS), ("forgeries", self.forgeries, FORGERIES)):
            if value not in (None, *options):
                raise unknown(f"--{what}", value, options)

    def role(self, model: str, split: str) -> str:
        stated = self.validation is not None and (not self.validation or model in self.validation)
        return ROLE_OF_SPLIT.get(split, "validation" if stated else "test")

    def of_set(self, known: dict[str, Any]) -> dict[str, Any]:
        """The marks for a result's `split`, of which `known` is the part at hand."""
        public = next((key for key, names in _PUBLIC_SETS.items() if known["public_set"] in names.split()), (None,) * 2)
        forgeries = self.forgeries or ("synthetic" if known["synthetic"] else known.get("forgeries") or public[1])
        subject = self.subject or known.get("subject") or public[0]
        return {"subject": subject, "forgeries": forgeries, "synthetic": forgeries == "synthetic"}
