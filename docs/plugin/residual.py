from torch import nn

from forgeryzoo.zoo import Localiser
from forgeryzoo.zoo.layers import Normalise, conv_unit, enlarge


class Network(nn.Module):
    def __init__(self, width):
        super().__init__()
        steps = conv_unit(3, width, stride=2), conv_unit(width, width, stride=2), conv_unit(width, width, dilation=3)
        self.layers = nn.Sequential(Normalise(), *steps, conv_unit(width, width, dilation=6), nn.Conv2d(width, 1, 1))

    def forward(self, pixels):  # (N, H, W, 3) uint8 to (N, H, W) logits
        return enlarge(self.layers(pixels).float(), pixels.shape[1:3])[:, 0]


class Residual(Localiser):
    def __init__(self, width: int = 16, crop: int = 96, **options):
        super().__init__(crop=crop, **options)
        self.network = Network(width)
