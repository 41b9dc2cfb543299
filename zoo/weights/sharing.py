"""Weights for others: a folder with a readable card, here or on the Hugging Face Hub."""

import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...datamodules.common.errors import FileError
from ...datamodules.common.files import PathLike, write_file
from ...datamodules.common.hub import fetching
from ...datamodules.common.markup import inline_text
from ..detector import Detector
from ..registry import name_of
from .folder import CARD_FILE, WEIGHTS_FILE

README_FILE = "README.md"


def _score_rows(scores: list[dict[str, Any]]) -> Iterator[str]:
    yield "| Test set | Forgeries | Metric | Value |\n|---|---|---|---|"
    for score in scores:
        for metric, value in score["metrics"].items():
            made = "synthetic" if score["synthetic"] else "as published"
            yield f"| {inline_text(score['data'])} | {made} | {inline_text(metric)} | {value:.3f} |"


def readable_card(detector: Detector) -> str:
    """The Hub's page for the weights, in Markdown."""
    card, name = detector.card, name_of(type(detector))
    training = card.training or {}
    facts = {
        "For": detector.purpose,
        "Data": card.about.get("data") or ", ".join(part["name"] for part in training.get("data", ())),
        "Terms": card.licence,
        "Training": training and "{steps} steps in {minutes} minutes on {hardware}".format(**training),
        "Where it fails": card.about.get("limits"),
    }
    lines = [f"---\nlibrary_name: forgeryzoo\ntags: [image-forensics]\n---\n\n# {name}\n"]
    lines += [f"**{label}:** {inline_text(fact)}\n" for label, fact in facts.items() if fact]
    lines += _score_rows(card.about["scores"]) if card.about.get("scores") else ()
    return "\n".join(lines) + "\n"


def write_folder(detector: Detector, folder: PathLike, half: bool = False) -> None:
    if any(Path(folder, name).exists() for name in (CARD_FILE, WEIGHTS_FILE, README_FILE)):
        raise FileError(folder, "already holds weights or a README; choose a new folder")
    detector.save(folder, half)
    write_file(Path(folder, README_FILE), readable_card(detector))


def push(detector: Detector, repository: str, half: bool = False, public: bool = False) -> None:
    """Upload the three files in one commit. A repository that this creates is private unless `public`."""
    from huggingface_hub import CommitOperationAdd, HfApi

    with tempfile.TemporaryDirectory() as folder:
        write_folder(detector, folder, half)
        files = [CommitOperationAdd(path.name, path) for path in sorted(Path(folder).iterdir())]
        with fetching(repository, "push {} to", "check the name, the connection and `hf auth login`"):
            hub = HfApi()
            hub.create_repo(repository, private=not public, exist_ok=True)
            hub.create_commit(repository, files, commit_message=f"Add {name_of(type(detector))} weights")
