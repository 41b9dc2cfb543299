"""Public sets of forged photographs and faces, as they lie after downloading."""

import functools
import re
from collections import defaultdict
from pathlib import Path, PureWindowsPath

from ..common.errors import FileError
from ..common.files import read_json
from ..manifests.labels import SPLIT_NAMES
from ..manifests.samples import Problem
from ..manifests.tables import csv_rows
from .tree import Entries, Layout, Tree, bare_stem, subfolders


def _casia(tree: Tree) -> Entries:
    files = tree.images()
    masks = [file for file in files if file.stem.endswith("_gt")]
    images = [file for file in files if re.match("[ST]p_[DS]_", file.name) and not file.stem.endswith("_gt")]
    # Renamed files keep their trailing number. It repeats in version 1, but not among the renamed.
    pairs = tree.pair(images, masks, lambda path: re.split("[_.]", bare_stem(path))[-1])
    for image in images:
        name = pairs.get(image, image).name  # the masks carry the corrected names
        host = re.search(r"_([a-z]{3}\d{4,5})", name)
        kind = "splice" if name[3] == "D" else "copy-move"
        yield from tree.forgery(image, pairs.get(image), group=host[1] if host else "", kind=kind)
    for image in files:
        if image.name.startswith("Au_"):
            yield tree.sample(image, False, group=image.stem[3:].replace("_", ""))


def _is_casia(tree: Tree, prefix: str) -> bool:
    folders = [folder for folder in subfolders(tree.root) if folder.name in ("Sp", "CM", "Tp", "Modified Tp")]
    return any(next(folder.rglob(f"{prefix}_[DS]_*"), None) for folder in folders)


def _columbia(tree: Tree) -> Entries:
    for image in tree.images("4cam_auth") + tree.images("4cam_splc"):
        if image.parent.name == "4cam_auth":
            yield tree.sample(image, False)
        elif image.parent.name == "4cam_splc":
            mask = image.parent / "edgemask" / f"{image.stem}_edgemask.jpg"
            yield from tree.forgery(image, mask, mask_rule="green", kind="splice")


def _coverage(tree: Tree) -> Entries:
    for image in tree.images("image"):
        number = image.stem.removesuffix("t")
        if number == image.stem:
            yield tree.sample(image, False, group=number)
        else:
            mask = tree.root / "mask" / f"{number}forged.tif"
            yield from tree.forgery(image, mask, group=number, kind="copy-move")


def _imd2020(tree: Tree) -> Entries:
    for image in tree.images():
        if "orig" in image.stem:
            yield tree.sample(image, False, group=image.parent.name)
        elif not image.stem.endswith("_mask"):
            mask = image.with_name(f"{image.stem}_mask.png")
            yield from tree.forgery(image, mask, group=image.parent.name, mask_rule="nonzero")


def _nist16(tree: Tree) -> Entries:
    probes: dict[str, dict[str, str]] = {}
    for table in sorted(tree.root.glob("reference/*/NC2016-*-ref.csv")):
        for _, row in csv_rows(table, ("probefileid",)):
            # A probe recurs: in the splice task it is a non-target when paired with a wrong donor.
            if probes.get(row["probefileid"], {}).get("istarget") != "Y":
                probes[row["probefileid"]] = row
    for row in probes.values():
        image, mask = tree.root / row["probefilename"].lstrip("/"), row["probemaskfilename"].lstrip("/")
        group = Path(row.get("basefilename") or image).stem
        if row["istarget"] == "Y":
            yield from tree.forgery(image, tree.root / mask if mask else None, group=group, mask_rule="dark")
        else:
            yield tree.sample(image, False, group=group)


def _cocoglide(tree: Tree) -> Entries:
    def coco_id(path: Path) -> str:
        return str(int(re.findall(r"_(\d+)(?=[_.])", path.name)[-1]))

    masks = {coco_id(mask): mask for mask in tree.images("mask")}
    for image in tree.images("fake"):
        yield from tree.forgery(image, masks.get(coco_id(image)), group=coco_id(image), kind="inpainting")
    for image in tree.images("real"):
        yield tree.sample(image, False, group=coco_id(image))


def _autosplice(tree: Tree) -> Entries:
    # The authentic images have quality 75, so the other two copies would give the label away.
    for image in tree.images("Forged_JPEG75", "Forged_JPEG90", "Forged_JPEG100"):
        group = image.stem.partition("_")[0]
        yield from tree.forgery(image, tree.root / "Mask" / f"{group}_mask.png", group=group, mask_rule="nonzero")
    for image in tree.images("Authentic"):
        yield tree.sample(image, False, group=image.stem)


_TGIF_FORGERY = re.compile(r"(?P<mask>.+?)\.png_(?P<ps>ps_mask\.png_)?(spliced_)?(?P<model>\w+?)(-(?P<crop>\d+))?_\d")


def _tgif(tree: Tree) -> Entries:
    files = [file for file in tree.images() if file.parent.parent.name in SPLIT_NAMES]
    by_place = defaultdict(list)
    for file in files:
        by_place[file.parts[-3:]].append(file)
    for file in files:
        fields = {"split": SPLIT_NAMES[file.parts[-3]], "group": file.name.partition("_")[0]}
        if re.fullmatch(r"\d+_orig(_\d+)?", file.stem):
            yield tree.sample(file, False, **fields)
        elif found := _TGIF_FORGERY.fullmatch(file.stem):
            model, random = found["model"], found["mask"].endswith("random")
            ending = f"_{found['crop']}.png" if found["crop"] else ".png" if random else ".png_ps_mask.png"
            masks = by_place.get((*file.parts[-3:-1], found["mask"] + ending), [])
            # FLUX crops differently and each model has its own random masks, all under the same names.
            family = "flux" if model.startswith("flux") else model
            if found["crop"] or random:
                own = [mask for mask in masks if mask.parts[-4] == f"masks-{family}"]
                masks = own or [mask for mask in masks if family != "flux" and "masks-" not in mask.parts[-4]]
            kind = f"{model}{'-random' * random}-{'fr' if found['crop'] else 'sp'}"
            yield from tree.forgery(file, masks[0] if masks else None, kind=kind, mask_rule="faint", **fields)


def _sagi_tables(tree: Tree) -> list[Path]:
    def header(path: Path) -> bytes:
        with path.open("rb") as file:
            return file.readline()

    return [
        path for path in sorted(tree.root.glob("*.csv")) if b"img_path" in header(path) and b"src_path" in header(path)
    ]


def _sagi(tree: Tree) -> Entries:
    @functools.cache
    def missing_folders(*top: str) -> int:
        """Paths start with `sagid/val/`, and a download may start at either folder or below both."""
        return next((count for count, name in enumerate(top) if (tree.root / name).is_dir()), 0)

    def locate(written: str) -> Path:
        parts = PureWindowsPath(written).parts
        return tree.root.joinpath(*parts[missing_folders(*parts[:3]) :])

    seen: set[Path] = set()
    for table in _sagi_tables(tree):
        for _, row in csv_rows(table, ("img_path",)):
            image, original = locate(row["img_path"]), locate(row["src_path"])
            split, source = PureWindowsPath(row["src_path"]).parts[-4:-2]
            fields = {
                "split": SPLIT_NAMES.get(split),
                "source": source,
                "group": f"{source}/{original.stem}",
            }
            if image not in seen:
                kind = {"sp": "spliced", "fr": "regenerated"}.get(row.get("type", ""))
                yield from tree.forgery(image, locate(row["mask_path"]), kind=kind, **fields)
            if original not in seen:
                yield tree.sample(original, False, **fields)
            seen |= {image, original}


def _coinco(tree: Tree) -> Entries:
    tables = tree.root / "fake_localization"

    def column(name: str, heading: str) -> dict[str, str]:
        rows = csv_rows(tables / name, ("coco_index",)) if (tables / name).exists() else ()
        return {row["coco_index"]: row[heading] for _, row in rows}

    misfits, objects = column("context_data.csv", "label"), column("inpainting_info.csv", "replacement_object")
    for image in tree.below(tree.root / "images" / "testing_images").images():
        mask = tree.root / "masks" / "bbox_masks_testing" / f"{image.stem}.png"
        misfit = misfits.get(image.stem)
        kind = {"1": "out of context", "0": "in context"}.get(misfit or "")
        # The oracle marks the inpainted object only where it is labelled out of context.
        outline = tables / "all_masks" / image.stem / f"{objects.get(image.stem)}.png"
        context = str(outline) if misfit == "1" and outline.exists() else None
        yield from tree.forgery(image, mask, split="test", kind=kind, context=context)


def _faceforensics(tree: Tree) -> Entries:
    frames = [frame for frame in tree.images() if frame.parent.parent.name == "images"]
    frames = [frame for frame in frames if frame.parts[-4] != "masks"]
    if not frames:
        raise FileError(tree.root, "holds videos only; extract frames with FaceForensics' own script first")
    partners = [frame.parent.name.split("_") for frame in frames if re.fullmatch(r"\d+_\d+", frame.parent.name)]
    splits = {}
    for path in [*tree.root.glob("splits/*.json"), *tree.root.glob("dataset/splits/*.json")]:
        pairs = read_json(path)
        partners += pairs
        splits.update({video: path.stem for videos in pairs for video in videos})
    groups = {video: min(videos) for videos in partners for video in videos}  # two people swap faces
    for frame in frames:
        method, quality, _, video = frame.parts[-5:-1]
        target, forged = video.partition("_")[0], frame.parts[-6] == "manipulated_sequences"
        fields = {"group": groups.get(target, target), "split": splits.get(target), "source": quality}
        yield tree.sample(frame, forged, kind=method if forged else None, **fields)
    if not splits:
        yield Problem("splits", "no splits/*.json was found, so the official splits are not applied")


_GITHUB = "https://github.com"
LAYOUTS = (
    Layout("casia1", lambda tree: _is_casia(tree, "Sp"), _casia, f"{_GITHUB}/namtpham/casia1groundtruth"),
    Layout("casia2", lambda tree: _is_casia(tree, "Tp"), _casia, f"{_GITHUB}/namtpham/casia2groundtruth"),
    Layout(
        "columbia",
        lambda tree: tree.has("4cam_splc"),
        _columbia,
        "https://www.ee.columbia.edu/ln/dvmm/downloads/authsplcuncmp/",
    ),
    Layout("coverage", lambda t: t.has("image", "mask/*forged.tif"), _coverage, f"{_GITHUB}/wenbihan/coverage"),
    Layout("nist16", lambda tree: tree.has("reference/*/NC2016-*-ref.csv"), _nist16, "https://mfc.nist.gov"),
    Layout("cocoglide", lambda t: t.has("fake/glide_inpainting_*", "mask"), _cocoglide, f"{_GITHUB}/grip-unina/TruFor"),
    Layout(
        "autosplice",
        lambda tree: tree.has("Forged_JPEG*", "Mask"),
        _autosplice,
        f"{_GITHUB}/shanface33/AutoSplice_Dataset",
    ),
    Layout(
        "tgif",
        lambda t: t.has("masks*/*/*/*_mask_*.png", "*/*/*/*_mask_*.png_*"),
        _tgif,
        f"{_GITHUB}/IDLabMedia/tgif-dataset",
    ),
    Layout("sagi-d", _sagi_tables, _sagi, "https://www.kaggle.com/datasets/giakop/sagi-d"),
    Layout(
        "coinco",
        lambda tree: tree.has("images/testing_images", "masks/bbox_masks_testing"),
        _coinco,
        f"{_GITHUB}/YangTianze009/COinCO",
    ),
    Layout(
        "faceforensics", lambda t: t.has("manipulated_sequences"), _faceforensics, f"{_GITHUB}/ondyari/FaceForensics"
    ),
    Layout(
        "imd2020",
        lambda tree: any(tree.below(folder).has("*_orig.jpg", "*_mask.png") for folder in subfolders(tree.root)[:20]),
        _imd2020,
        "https://staff.utia.cas.cz/novozada/db/",
    ),
)
