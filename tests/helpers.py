"""Small generated files, and the real command line."""

import io
import json
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parent.parent
SHARED = ROOT.parent / "shared" / "data"
COMMAND = str(Path(sys.executable).with_name("forgeryzoo"))
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the real data is not beside the checkout")
SHORT = "--trainer.max_steps=2", "--data.batch_size=4", "--data.validation_pages=2", "--data.workers=0"
HOSTILE = "<img src=x onerror=alert(1)>.png"


def picture(seed=0, shape=(48, 64)):
    """Smooth shapes with some grain, different for every seed."""
    rng = np.random.default_rng(seed)
    coarse = cv2.resize(rng.uniform(20, 235, (16, 16, 3)), shape[::-1], interpolation=cv2.INTER_CUBIC)
    return (coarse + rng.normal(0, 3, coarse.shape)).clip(0, 255).astype(np.uint8)


def box_mask(shape=(48, 64), box=(8, 4, 30, 20)):
    mask = np.zeros(shape, bool)
    mask[box[1] : box[3], box[0] : box[2]] = True
    return mask


def encoded(array, kind, **options):
    buffer = io.BytesIO()
    (array if isinstance(array, Image.Image) else Image.fromarray(array)).save(buffer, kind, **options)
    return buffer.getvalue()


def put(path, content, **options):
    """Write bytes, text, JSON values or an image. A boolean array becomes a 0/255 mask."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, np.ndarray):
        content = Image.fromarray(content * np.uint8(255) if content.dtype == bool else content)
    if isinstance(content, Image.Image):
        content.save(path, **options)
    else:
        content = content if isinstance(content, bytes | str) else json.dumps(content)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def plain_set(folder, forged=3, authentic=2, shape=(48, 64)):
    """`images/` with `masks/`. A forged image is noisy inside its mask."""
    for number in range(forged + authentic):
        mask = box_mask(shape, (8, 4, 20 + number % 20, 20)) & (number < forged)
        noise = np.random.default_rng(number).integers(0, 256, (*shape, 3), np.uint8)
        put(folder / "images" / f"{number}.png", np.where(mask[..., None], noise, picture(number, shape)))
        put(folder / "masks" / f"{number}.png", mask)
    return folder


def run(*arguments, status=0, **options):
    """The installed command in a process of its own."""
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr
    return done


def results_in(folder):
    """By model name."""
    found = [json.loads(path.read_text()) for path in sorted(Path(folder).rglob("*.result.json"))]
    return {result["model"]: result for result in found}
