import pytest

from forgeryzoo.zoo import registry


@pytest.fixture(scope="module", autouse=True)
def forget_registered_detectors():
    """For a test module to import, or those that sweep the registry would find its detectors."""
    yield
    registry._registered.clear()
