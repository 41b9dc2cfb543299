"""Predicting the context mask: an object detector proposes, and a judge decides."""

import numpy as np
import torch
from PIL import Image

from ...datamodules.common.hardware import best_device
from ...datamodules.common.hub import fetching
from ...datamodules.images.masks import draw_mask
from ...datamodules.images.page import Page
from .judges import ClipJudge, Judge, LanguageJudge, SceneObject

OBJECT_DETECTOR = "facebook/detr-resnet-50"
_CONFIDENCE, _MOST_OBJECTS, _LONGEST_SIDE = 0.7, 12, 800


class ContextFinder:
    def __init__(
        self, judge: str | Judge = "clip", detector: str = OBJECT_DETECTOR, device: torch.device | None = None
    ) -> None:
        """`judge` is `clip`, the Hub name of a vision-language model, or any callable like a Judge."""
        from transformers import AutoImageProcessor, AutoModelForObjectDetection

        self.device = device or best_device()
        with fetching(detector):
            self.processor = AutoImageProcessor.from_pretrained(detector)
            self.detector = AutoModelForObjectDetection.from_pretrained(detector, use_safetensors=True).to(self.device)
        if isinstance(judge, str):
            names = sorted(set(self.detector.config.id2label.values()) - {"N/A"})
            judge = ClipJudge(names, self.device) if judge == "clip" else LanguageJudge(judge, self.device)
        self.judge = judge

    def propose(self, scene: Image.Image) -> list[SceneObject]:
        """The most confident objects."""
        outputs = self.detector(**self.processor(scene, do_resize=False, return_tensors="pt").to(self.device))
        (found,) = self.processor.post_process_object_detection(outputs, _CONFIDENCE, [scene.size[::-1]])
        objects = []
        for index in found["scores"].argsort(descending=True)[:_MOST_OBJECTS]:
            left, top, right, bottom = (
                np.clip(found["boxes"][index].round().tolist(), 0, scene.size * 2).astype(int).tolist()
            )
            if right > left and bottom > top:
                name = self.detector.config.id2label[int(found["labels"][index])]
                objects.append(SceneObject(name, (left, top, right, bottom)))
        return objects

    @torch.inference_mode()
    def misfits(self, page: Page) -> list[SceneObject]:
        """The objects judged out of context, with boxes in the page's pixels."""
        scene = Image.fromarray(page.pixels)
        scene.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        objects = self.propose(scene) if min(scene.size) >= 32 else []
        scores = self.judge(scene, objects) if objects else []
        scale = page.shape[1] / scene.width
        return [
            SceneObject(found.name, tuple(round(edge * scale) for edge in found.box))  # type: ignore[arg-type]
            for found, score in zip(objects, scores, strict=True)
            if score > 0.5
        ]

    def __call__(self, page: Page) -> np.ndarray:
        """(H, W) bool, True on the boxes of the objects that do not fit."""
        return draw_mask([found.box for found in self.misfits(page)], page.shape)
