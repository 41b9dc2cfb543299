"""Weights for others: a folder with a readable card, here or on the Hugging Face Hub."""

from collections.abc import Iterator, Sequence
from typing import Any

from ...datamodules.common.files import PathLike
from ...datamodules.common.hub import fetching
from ...datamodules.common.markup import inline_text
from ...datamodules.common.outputs import OutputFolder
from ..detector import Detector
from ..registry import name_of

README_FILE = "README.md"


def _score_rows(scores: list[dict[str, Any]]) -> Iterator[str]:
    """Older cards state no split, counts or intervals."""
    yield "| Data | Split | Forgeries | Images | Protocol | Metric | Value | 95% interval |\n" + "|---" * 8 + "|"
    for score in scores:
        split = score.get("split", "not stated")
        if score.get("role") not in (None, "test"):
            split += f", used for {score['role']}"
        if score.get("seen_in_training"):
            split += f", {score['seen_in_training']} seen in training"
        images = "{forged} forged, {authentic} authentic".format(**score) if "forged" in score else "not stated"
        about = score["data"], split, "synthetic" if score["synthetic"] else "as published", images, score["protocol"]
        for metric, value in score["metrics"].items():
            low, high = score.get("intervals", {}).get(metric, (None, None))
            cells = *about, metric, f"{value:.3f}", "n/a" if low is None else f"{low:.3f} to {high:.3f}"
            yield f"| {' | '.join(map(inline_text, cells))} |"


def readable_card(detector: Detector) -> str:
    """The Hub's page for the weights, in Markdown."""
    card, name = detector.card, name_of(type(detector))
    training = card.training or {}
    facts = {
        "For": detector.purpose,
        "Data": card.about.get("data") or ", ".join(part["name"] for part in training.get("data", ())),
        "Terms": card.licence,
        "Training": training and "{steps} steps in {minutes} minutes on {hardware}".format(**training),
        "Seed": str(card.recipe["seed"]) if card.recipe and "seed" in card.recipe else None,
        "Where it fails": card.about.get("limits"),
    }
    lines = [f"---\nlibrary_name: forgeryzoo\ntags: [image-forensics]\n---\n\n# {name}\n"]
    lines += [f"**{label}:** {inline_text(fact)}\n" for label, fact in facts.items() if fact]
    lines += _score_rows(card.about["scores"]) if card.about.get("scores") else ()
    return "\n".join(lines) + "\n"


def _files(detector: Detector, half: bool) -> dict[str, bytes]:
    return {README_FILE: readable_card(detector).encode()} | detector.files(half)


def write_folder(detector: Detector, folder: PathLike, half: bool = False, inputs: Sequence[PathLike] = ()) -> None:
    output, files = OutputFolder(folder, "export", inputs), _files(detector, half)
    output.check(*files)
    for name, content in files.items():
        output.write(name, content)
    output.finish()


def push(detector: Detector, repository: str, half: bool = False, public: bool = False) -> str:
    """Upload the three files in one commit, and give the full name. A new repository is private unless `public`."""
    from huggingface_hub import CommitOperationAdd, HfApi

    files = [CommitOperationAdd(name, content) for name, content in _files(detector, half).items()]
    with fetching(repository, "push {} to", "check the name, the connection and `hf auth login`"):
        hub = HfApi()
        whole_name = hub.create_repo(repository, private=not public, exist_ok=True).repo_id  # with its owner
        hub.create_commit(whole_name, files, commit_message=f"Add {name_of(type(detector))} weights")
    return whole_name
