"""Two judges of whether an object fits its scene."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import torch
from PIL import Image

from ...datamodules.common.errors import UserError
from ...datamodules.common.hardware import best_autocast
from ...datamodules.common.hub import fetching
from ...datamodules.images.page import Box

CLIP = "hf-hub:timm/vit_base_patch16_clip_224.openai"
_PROMPTS = ("a photo of a place where you would find a {}.", "a photo with a {} in it.")
_LARGEST_HIDDEN = 0.6


@dataclass(frozen=True)
class SceneObject:
    name: str
    box: Box


class Judge(Protocol):
    def __call__(self, scene: Image.Image, objects: Sequence[SceneObject]) -> list[float]:
        """For each object, from 0 to 1, how badly it fits the scene. Above 0.5 it is out of context."""
        ...


class ClipJudge:
    """Hides the object, and ranks every known object by how well it suits what is left.

    The score is the share of objects that suit the scene better.
    """

    def __init__(self, names: Sequence[str], device: torch.device) -> None:
        import open_clip

        self.names, self.device = list(names), device
        with fetching(CLIP):
            self.model, self.transform = open_clip.create_model_from_pretrained(
                CLIP, device=device, image_resize_mode="squash"
            )
            tokenizer = open_clip.get_tokenizer(CLIP)
        with torch.inference_mode(), best_autocast(device):
            tokens = tokenizer([prompt.format(name) for name in names for prompt in _PROMPTS]).to(device)
            texts = self.model.eval().encode_text(tokens, normalize=True)
        self.texts = torch.nn.functional.normalize(texts.float().unflatten(0, (len(names), -1)).mean(1), dim=1)

    @torch.inference_mode()
    def __call__(self, scene: Image.Image, objects: Sequence[SceneObject]) -> list[float]:
        backgrounds = []
        for found in objects:
            background = scene.copy()
            background.paste((124, 116, 104), found.box)
            backgrounds.append(self.transform(background))
        with best_autocast(self.device):
            images = self.model.encode_image(torch.stack(backgrounds).to(self.device), normalize=True)
        scores = []
        for found, suits in zip(objects, images.float() @ self.texts.T, strict=True):
            left, top, right, bottom = found.box
            # An object that fills the picture is the scene.
            judged = (
                found.name in self.names
                and (right - left) * (bottom - top) < _LARGEST_HIDDEN * scene.width * scene.height
            )
            scores.append(float((suits > suits[self.names.index(found.name)]).float().mean()) if judged else 0.0)
        return scores


class LanguageJudge:
    """Asks a transformers vision-language model, and reads the odds of "No" against "Yes"."""

    def __init__(self, name: str, device: torch.device) -> None:
        from transformers import (
            MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING,
            AutoConfig,
            AutoModelForImageTextToText,
            AutoProcessor,
        )

        self.device = device
        with fetching(name):
            if type(AutoConfig.from_pretrained(name)) not in MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
                raise UserError(f"--judge {name} is not a vision-language model; name one, or `clip`")
            self.processor = AutoProcessor.from_pretrained(name)
            self.model = AutoModelForImageTextToText.from_pretrained(name, use_safetensors=True).to(device).eval()
        self.answers = [
            sorted(
                {self.processor.tokenizer.encode(word, add_special_tokens=False)[0] for word in (answer, f" {answer}")}
            )
            for answer in ("No", "Yes")
        ]

    def _ask(self, scene: Image.Image, name: str) -> float:
        question = (
            f"Considering its size and its place, is it normal for the {name} to be in this scene? Answer Yes or No."
        )
        chat = [{"role": "user", "content": [{"type": "image", "image": scene}, {"type": "text", "text": question}]}]
        inputs = self.processor.apply_chat_template(
            chat, add_generation_prompt=True, tokenize=True, return_dict=True, return_tensors="pt"
        )
        with best_autocast(self.device):
            logits = self.model(**inputs.to(self.device, self.model.dtype)).logits[0, -1].float()
        no, yes = (logits[tokens].logsumexp(0) for tokens in self.answers)
        return float((no - yes).sigmoid())

    @torch.inference_mode()
    def __call__(self, scene: Image.Image, objects: Sequence[SceneObject]) -> list[float]:
        answers = {name: self._ask(scene, name) for name in {found.name for found in objects}}
        return [answers[found.name] for found in objects]
