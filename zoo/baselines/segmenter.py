"""Any encoder and decoder of segmentation-models-pytorch."""

from typing import Any, ClassVar

import segmentation_models_pytorch as smp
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
    test_options: ClassVar[dict[str, Any]] = {"encoder": "tu-test_resnet", "pretrained": False, "crop": 64}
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

    def _model(self, weights: str | None) -> nn.Module:
        try:
            return smp.create_model(self.decoder, self.encoder, encoder_weights=weights)
        except (KeyError, RuntimeError) as error:
            raise UserError(f"segmenter: {str(error)[:300]}") from error

    def initialise(self) -> None:
        if self.pretrained:
            with fetching(self.encoder):
                self.network.model.load_state_dict(self._model("imagenet").state_dict())
