"""Public sets of forged documents, as they lie after downloading."""

import ast
import re
from pathlib import Path

from ..common.files import read_bytes, read_json, read_text
from ..manifests.coco import coco_rows
from ..manifests.labels import SPLIT_NAMES
from ..manifests.rows import samples_from_rows
from ..manifests.samples import Problem, Sample
from ..manifests.tables import csv_rows, jsonl_rows
from .pickles import read_pickle
from .tree import Entries, Layout, Tree, subfolders
from .user_folders import labelled_folders

_DOCTAMPER_KINDS = {"CM": "copy-move", "SP": "splice", "GE": "generation"}


def _doctamper(tree: Tree) -> Entries:
    for database in sorted([*tree.root.glob("data.mdb"), *tree.root.glob("DocTamperV1-*/data.mdb")]):
        part = database.parent

        def record(name: str, part: Path = part) -> dict:
            found = [path for folder in (part, part.parent) if (path := folder / name).exists()]
            return read_pickle(found[0]) if found else {}

        qualities, kinds = record(f"pks/{part.name}_75.pk"), record(f"tampering_types/{part.name}.pk")
        for index in range(int(read_bytes(f"{database}::num-samples"))):
            yield Sample(
                f"{part.name}/{index:09d}",
                f"{database}::image-{index:09d}",
                True,
                f"{database}::label-{index:09d}",
                split="train" if "Training" in part.name else "test",
                kind=_DOCTAMPER_KINDS.get(kinds.get(index, "")),
                source=part.name,
                mask_rule="nonzero",
                qualities=list(qualities[index]) if index in qualities else None,
            )


def _t_sroie(tree: Tree) -> Entries:
    for path in sorted(tree.root.glob("sroie_t*_1011.json")):
        split = path.stem.split("_")[1]
        rows = coco_rows(path, read_json(path), split, forged={2})
        fields = {"split": split, "canvas": None}  # its users fill the polygons with OpenCV, edges included
        yield from samples_from_rows(path, ((number, row | fields) for number, row in rows), tree.choices)


def _ostf(tree: Tree) -> Entries:
    for path in sorted([*tree.root.glob("mmacc_pks/*.pk*"), *tree.root.glob("mmacc/*.pk*")]):
        method, _, split = path.stem.rpartition("_")
        folder = tree.root / "mmacc" / method
        images = {image.name: image for image in tree.below(folder).images()}
        for name, entry in read_pickle(path).items():
            image = next((p for p in (folder / name, tree.root / name, folder.parent / name) if p.exists()), None)
            image = image or images.get(Path(name).name, folder / name)
            boxes = [list(box[:4]) for box in entry["b"] if box[4] == 1]
            kind = method if boxes else None
            yield tree.sample(image, bool(boxes), polygons=boxes or None, split=split, kind=kind, source=method)


def _tampered_ic13(tree: Tree) -> Entries:
    for split in ("train", "test"):
        for image in tree.images(f"{split}_img"):
            lines = read_text(tree.root / f"{split}_gt" / f"{image.stem}.txt").splitlines()
            rows = [[float(cell) for cell in line.split(",")] for line in lines if line.strip()]
            boxes = [row[:4] for row in rows if row[4] == 2]  # 1 marks real text
            yield tree.sample(image, bool(boxes), polygons=boxes or None, split=split)


def _is_rtm(tree: Tree) -> bool:
    """Any export in Pascal VOC's form has the same folders."""
    images = tree.images("JPEGImages") if tree.has("JPEGImages", "SegmentationClass") else []
    named = sum(bool(re.fullmatch(r"(cpmv|splice|insert|inpaint|cover|edit|good)_\d{4}", i.stem)) for i in images)
    return named > len(images) / 2


def _rtm(tree: Tree) -> Entries:
    # val.txt, where it exists, is the forged part of the test split and no validation set.
    lists = [tree.root / f"{split}.txt" for split in ("train", "test")]
    splits = {name: path.stem for path in lists if path.exists() for name in read_text(path).split()}
    images = tree.images("JPEGImages")
    masks = tree.pair(images, tree.images("SegmentationClass"))
    for image in images:
        kind, split = image.stem.rpartition("_")[0], splits.get(image.stem)
        if kind == "good":
            yield tree.sample(image, False, split=split)
        else:
            yield from tree.forgery(image, masks.get(image), split=split, kind=kind, mask_rule="nonzero")
    for name in sorted(splits.keys() - {image.stem for image in images}):
        yield Problem(f"JPEGImages/{name}.jpg", f"listed in {splits[name]}.txt but missing", skipped=True)


def _findit_tables(tree: Tree) -> list[tuple[str, Path]]:
    names = [(split, name) for split in ("train", "val", "test") for name in (f"{split}.txt", f"{split}_data.csv")]
    tables = [(split, tree.root / name) for split, name in names if (tree.root / name).exists()]
    return [(split, path) for split, path in tables if b"forgery annotations" in read_bytes(path)[:300]]


def _find_it_again(tree: Tree) -> Entries:
    for split, table in _findit_tables(tree):
        absent = []
        for _, row in csv_rows(table, ("image",)):
            places = (tree.root / split / row["image"], tree.root / row["image"])
            if (image := next((place for place in places if place.exists()), None)) is None:
                absent.append(row["image"])
                continue
            annotation = ast.literal_eval(row["forgery_annotations"] or "0") or {}
            shapes = [
                region["shape_attributes"]
                for region in annotation.get("regions", [])
                if region["region_attributes"].get("Original area") != "yes"  # where a copy came from
            ]
            boxes = [[s["x"], s["y"], s["x"] + s["width"], s["y"] + s["height"]] for s in shapes]
            forged = row["forged"].lower() in ("1", "true")
            if forged and not boxes:
                yield Problem(tree.id(image), "no region is annotated; counted as forged with no mask")
            yield tree.sample(image, forged, polygons=boxes or None, split=split)
        if absent:
            message = f"lists {len(absent)} images that are missing, such as {absent[0]}"
            yield Problem(table.name, message, skipped=True)


def _patch_sets(tree: Tree) -> list[Path]:
    pattern = r"(T-SROIE|OSTF|Tampered-IC13|RealTextManipulation)_test"
    folders = (tree.root, *subfolders(tree.root))
    return [folder for folder in folders if re.fullmatch(pattern, folder.name) and (folder / "masks").is_dir()]


def _doc_protocol(tree: Tree) -> Entries:
    for folder in _patch_sets(tree):
        source = folder.name.removesuffix("_test")
        for entry in labelled_folders(tree.below(folder), "nonzero"):
            if isinstance(entry, Sample):
                entry.id, entry.split, entry.source = f"{folder.name}/{entry.id}", "test", source
                entry.group = re.sub(r"_\d+_\d+\.\w+$", "", entry.id)
            yield entry


def _tdoc(tree: Tree) -> Entries:
    for entry in labelled_folders(tree, "bright"):
        if isinstance(entry, Sample):
            entry.group = re.sub(r"_\d+\.\w+$", "", entry.id)
        yield entry


def _aiforge(tree: Tree) -> Entries:
    rows = jsonl_rows(tree.root / "metadata.jsonl")
    metadata = {(SPLIT_NAMES[row["split"]], str(row["new_id"]).zfill(9)): row for _, row in rows}
    for name, split in (("TrainingSet", "train"), ("TestingSet", "test")):
        part = tree.below(tree.root / name)
        if not part.root.is_dir():
            continue
        for image in [*part.images("images"), *part.images("authentic")]:
            # Version 2 names an original after its forgery; version 1 keeps the source's name.
            row = metadata.get((split, image.stem), {})
            fields = {"split": split, "group": str(row.get("spec_id", "")), "source": row.get("source_dataset")}
            if image.parent.name == "authentic":
                yield tree.sample(image, False, **fields)
            else:
                mask = part.root / "masks" / image.name
                yield from tree.forgery(image, mask, kind=row.get("assigned_tool"), **fields)


def _gpt4o_receipt(tree: Tree) -> Entries:
    return (tree.sample(image, True, kind="generated") for image in tree.images())


_HUB = "https://huggingface.co/datasets"
LAYOUTS = (
    Layout(
        "doctamper",
        lambda tree: tree.has("data.mdb") or tree.has("DocTamperV1-*/data.mdb"),
        _doctamper,
        "https://github.com/qcf-568/DocTamper",
        qualities_in="pks/",
    ),
    Layout("t-sroie", lambda t: t.has("sroie_t*_1011.json"), _t_sroie, "https://github.com/wangyuxin87/Tampered_sroie"),
    Layout("ostf", lambda tree: tree.has("mmacc", "mmacc*/*_t*.pk*"), _ostf, "https://github.com/qcf-568/OSTF"),
    Layout(
        "tampered-ic13",
        lambda tree: tree.has("t*_img", "t*_gt/*.txt"),
        _tampered_ic13,
        "https://github.com/wangyuxin87/Tampered-IC13",
    ),
    Layout("rtm", _is_rtm, _rtm, "https://github.com/DrLuo/RTM"),
    Layout("findit-again", _findit_tables, _find_it_again, "https://l3i-share.univ-lr.fr/2023Finditagain/"),
    Layout("doc-protocol", _patch_sets, _doc_protocol, f"{_HUB}/Jason37437/Doc-Protocol-Data"),
    Layout(
        "tdoc",
        lambda tree: tree.has("images", "masks") and (tree.has("reconstruct.py") or "tdoc" in tree.root.name.lower()),
        _tdoc,
        f"{_HUB}/MohamedDhouib1/TDoc-2.8M",
    ),
    Layout(
        "aiforge-doc",
        lambda tree: tree.has("metadata.jsonl", "T*ingSet/images"),
        _aiforge,
        f"{_HUB}/Scam-AI/AIForge-Doc-v1 and -v2",
    ),
    Layout(
        "gpt4o-receipt",
        # Real receipts are named so too, and every image here is taken as generated.
        lambda tree: "gpt4o" in tree.root.name.lower().replace("-", "") and tree.has("receipt_*.png"),
        _gpt4o_receipt,
        f"{_HUB}/Scam-AI/gpt4o-receipt",
    ),
)
