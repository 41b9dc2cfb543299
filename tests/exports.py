"""One made-up set, written as each tool and habit writes it. A set maps each page's name to its forged boxes."""

import json

import numpy as np
from PIL import Image

from helpers import box_mask, picture, put

SHAPE = HEIGHT, WIDTH = 48, 64


def made_up_set(seed):
    """p0 is forged and p1 authentic. The others are drawn."""
    rng = np.random.default_rng(seed)

    def box():
        left, top, width, height = rng.integers((0, 0, 3, 3), (44, 32, 21, 17)).tolist()
        return [left, top, left + width, top + height]

    return {f"p{n}": [box() for _ in range(count)] for n, count in enumerate([2, 0, *rng.integers(0, 3, 3)])}


def mask_of(boxes):
    return np.any([np.zeros(SHAPE, bool), *(box_mask(SHAPE, box) for box in boxes)], axis=0)


def corners(box):
    left, top, right, bottom = box
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def _images(root, pages, folder):
    for name, boxes in pages.items():
        put(root / folder.format(label="forged" if boxes else "authentic") / f"{name}.jpg", picture(int(name[1:])))


def masks(images, pattern, paint=mask_of, forged_only=False):
    def write(root, pages):
        _images(root, pages, images)
        for name, boxes in pages.items():
            if boxes or not forged_only:
                put(root / pattern.format(name), paint(boxes))
        return root

    return write


def _voc_classes(boxes):
    image = Image.fromarray(mask_of(boxes).astype(np.uint8)).convert("P")
    image.putpalette([0, 0, 0, 128, 0, 0])
    return image


def table(file, line, header=""):
    def write(root, pages):
        masks("images", "masks/{}.png")(root, pages)
        return put(root / file, header + "".join(f"{line(name, boxes)}\n" for name, boxes in pages.items()))

    return write


def _run_lengths(box):
    column_wise = box_mask(SHAPE, box).ravel("F")
    edges = np.flatnonzero(np.diff(column_wise, prepend=False))
    return {"size": SHAPE, "counts": np.diff([0, *edges, column_wise.size]).tolist()}


def coco(file, images, written="{}.jpg", outline=lambda box: [], categories=({"id": 1, "name": "forged"},)):
    def write(root, pages):
        _images(root, pages, images)
        listed = [
            {"id": n, "file_name": written.format(name), "width": WIDTH, "height": HEIGHT}
            for n, name in enumerate(pages)
        ]
        annotations = [
            {"image_id": n, "category_id": 1, "bbox": [*b[:2], b[2] - b[0], b[3] - b[1]], "segmentation": outline(b)}
            for n, boxes in enumerate(pages.values())
            for b in boxes
        ]
        put(root / file, {"images": listed, "annotations": annotations, "categories": categories})
        return root

    return write


def sidecars(images, pattern, describe, others=(), forged_only=False):
    def write(root, pages):
        _images(root, pages, images)
        for name, boxes in pages.items():
            if boxes or not forged_only:
                put(root / pattern.format(name), describe(boxes))
        for name, content in dict(others).items():
            put(root / name, content(pages) if callable(content) else content)
        return root

    return write


def labelme(boxes):
    kinds = [("rectangle", lambda box: [box[2:], box[:2]]), ("polygon", corners)]
    shapes = [
        {"label": "edit", "shape_type": kind, "points": points(box)}
        for box, (kind, points) in zip(boxes, kinds, strict=False)
    ]
    return {"version": "5.5.0", "flags": {}, "shapes": shapes, "imageHeight": HEIGHT, "imageWidth": WIDTH}


def voc(boxes):
    item = "<object><name>tampered</name><bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    size = f"<size><width>{WIDTH}</width><height>{HEIGHT}</height></size>"
    return f"<annotation>{size}{''.join(item.format(*box) + '</object>' for box in boxes)}</annotation>"


def yolo(points=lambda box: [np.add(box[:2], box[2:]) / 2, np.subtract(box[2:], box[:2])]):
    def line(box):
        return "0 " + " ".join(f"{share:.6f}" for share in np.divide(points(box), (WIDTH, HEIGHT)).ravel())

    return lambda boxes: "\n".join(map(line, boxes))


def _ring(box):
    return [np.ravel(corners(box)).tolist()]


_ROBOFLOW = [
    {"id": 0, "name": "forgery", "supercategory": "none"},
    {"id": 1, "name": "stamp", "supercategory": "forgery"},
]
WRITERS = {
    "images and masks": masks("images", "masks/{}.png"),
    "class folders": masks("{label}", "masks/{}_gt.png", forged_only=True),
    "masks inside forged": masks("{label}/images", "forged/masks/{}.png", forged_only=True),
    "masks beside images": masks(".", "{}_mask.png"),
    "a split in an archive": masks("archive/test/images", "archive/test/masks/{}.png"),
    "splits inside images": masks("images/test", "masks/test/{}.png"),
    "voc masks": masks("JPEGImages", "SegmentationClass/{}.png", _voc_classes),
    "csv": table("m.csv", lambda name, _: f"images/{name}.jpg,masks/{name}.png", "image,mask\n"),
    "spreadsheet": table(
        "m.CSV",
        lambda name, boxes: f"{bool(boxes):.0E};images\\{name}.jpg;masks\\{name}.png;test",
        "Tampered;Image;Mask file;Subset\n",
    ),
    "json lines": table("m.jsonl", lambda name, boxes: json.dumps({"image": f"images/{name}.jpg", "polygons": boxes})),
    "cat-net": table("m.txt", lambda name, boxes: f"images/{name}.jpg,{f'masks/{name}.png' if boxes else None}"),
    "coco boxes": coco("annotations.json", "images"),
    "coco from cvat": coco("annotations/instances_default.json", "images/default", outline=_run_lengths),
    "coco from label studio": coco("result.json", "images", "../../label-studio/media/upload/3/{}.jpg", _ring),
    "coco from roboflow": coco("test/_annotations.coco.json", "test", outline=_ring, categories=_ROBOFLOW),
    "labelme": sidecars(".", "{}.json", labelme, forged_only=True),
    "voc boxes": sidecars("JPEGImages", "Annotations/{}.xml", voc, {"ImageSets/Main/test.txt": "\n".join}),
    "yolo from label studio": sidecars("images", "labels/{}.txt", yolo(), {"classes.txt": "edit\n"}, forged_only=True),
    "yolo from roboflow": sidecars("test/images", "test/labels/{}.txt", yolo(), {"data.YAML": "names: [forged, logo]"}),
    "yolo from cvat": sidecars(
        "obj_test_data", "obj_test_data/{}.txt", yolo(), {"obj.names": "forged", "obj.data": ""}
    ),
    "yolo outlines": sidecars("images/test", "labels/test/{}.txt", yolo(corners), {"set.yaml": "names: {0: forged}"}),
}
