"""Every registered detector keeps the contract."""

import importlib.util

import pytest

from forgeryzoo import zoo
from forgeryzoo.zoo.testing import DetectorContract

for _name in zoo.names():
    _missing = _name == "double-quantization" and not importlib.util.find_spec("jpegio")
    _tests = type(f"Test_{_name}", (DetectorContract,), {"name": _name})
    globals()[_tests.__name__] = pytest.mark.skipif(_missing, reason="needs jpegio")(_tests)
del _tests
