"""Any encoder and decoder of segmentation-models-pytorch."""

from typing import Any, ClassVar

import segmentation_models_pytorch as smp
import torch
from torch import Tensor, nn

from ...datamodules.common.errors import UserError
from ...datamodules.common.hub import fetching
from ..layers import Normalise
from ..localiser import Localiser


class SegmenterNetwork(nn.Module):
    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.normalise, self.model = Normalise(), model

    def forward(self, pixels: Tensor) -> Tensor:
        return self.model(self.normalise(pixels))[:, 0]


class Segmenter(Localiser):
    subject = "photos"
    backbones = ("model.encoder",)
    test_options: ClassVar[dict[str, Any]] = {
        "encoder": "tu-test_resnet",
        "decoder": "linknet",
        "pretrained": False,
        "crop": 64,
    }
    network: SegmenterNetwork

    def __init__(
        self, encoder: str = "tu-resnet18", decoder: str = "unet", pretrained: bool = True, **options: Any
    ) -> None:
        """
        Args:
            encoder: One of the library's encoders, or `tu-` and a timm model.
            decoder: Such as unet, fpn, deeplabv3plus or segformer.
            pretrained: Whether training starts from the encoder's ImageNet weights.
        """
        super().__init__(**options)
        self.encoder, self.decoder, self.pretrained = encoder, decoder, pretrained
        self.network = SegmenterNetwork(self._model(None))
        if decoder.lower() == "pan":  # it halves maps of stride 16 three more times
            self.smallest_side = 128
            self.check_sides(self.crop, self.window)

    def _model(self, weights: str | None) -> nn.Module:
        try:
            return smp.create_model(self.decoder, self.encoder, encoder_weights=weights)
        except (KeyError, RuntimeError) as error:
            raise UserError(f"segmenter: {str(error)[:300]}") from error

    def initialise(self) -> None:
        if self.pretrained:
            with fetching(self.encoder):
                self.network.model.load_state_dict(self._model("imagenet").state_dict())

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self._freeze_unused()
        super().setup(stage)

    @torch.enable_grad()
    def _freeze_unused(self) -> None:
        """Encoders keep layers that a decoder never reads, such as EfficientNet's head, and DDP refuses those."""
        blank = torch.zeros(1, self.crop, self.crop, 3, dtype=torch.uint8, device=self.device)
        learning = [parameter for parameter in self.network.parameters() if parameter.requires_grad]
        gradients = torch.autograd.grad(self.network.eval()(blank).sum(), learning, allow_unused=True)
        for parameter, gradient in zip(learning, gradients, strict=True):
            parameter.requires_grad_(gradient is not None)
