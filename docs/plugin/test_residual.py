from forgeryzoo.zoo.testing import DetectorContract


class TestResidual(DetectorContract):
    name = "residual"
