import json
import sys

import pytest
from registrations import forget_registered_detectors  # noqa: F401
from torch import nn

from forgeryzoo import zoo
from forgeryzoo.datamodules import UserError
from forgeryzoo.zoo.layers import Normalise
from forgeryzoo.zoo.registry import import_script
from helpers import picture, put


def defined():
    @zoo.register("from-a-cell")
    class Cell(zoo.Localiser):
        def __init__(self, **options):
            super().__init__(**options)
            self.network = nn.Sequential(Normalise(), nn.Conv2d(3, 1, 1), nn.Flatten(1, 2))

    return Cell


def test_a_registered_class_is_saved_and_loaded_also_after_its_cell_has_run_again(tmp_path):
    earlier, latest = defined()().ready("cpu", "float32"), defined()
    earlier.save(tmp_path)
    loaded = zoo.load(tmp_path, device="cpu", precision="float32")
    assert type(loaded) is latest and loaded.detect(picture()).score == earlier.detect(picture()).score


@pytest.mark.parametrize(
    ("provider", "mend"),
    [({"package": "absent-plugin"}, "pip install absent-plugin"), ({"script": "absent.py"}, "'absent.py'; import")],
)
def test_weights_whose_detector_is_absent_say_what_to_get_and_import_nothing(tmp_path, monkeypatch, provider, mend):
    defined()().save(tmp_path)
    card = json.loads((tmp_path / "card.json").read_text())
    assert "script" in card["provider"]
    put(tmp_path / "card.json", card | {"detector": "absent", "provider": provider})
    monkeypatch.syspath_prepend(put(tmp_path / "absent.py", "").parent)
    with pytest.raises(UserError, match=mend):
        zoo.load(tmp_path)
    assert "absent" not in sys.modules


def test_what_would_shadow_another_name_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    with pytest.raises(UserError, match="cannot name a detector"):
        zoo.register("diffnet")(defined())
    with pytest.raises(UserError, match="not a detector"):
        zoo.register(nn.Linear)
    with pytest.raises(UserError, match="already called json"):
        import_script(put(tmp_path / "json.py", ""))
