"""Files to samples: reading, manifests, layouts, splits, audit, forging and the datamodule."""

from typing import TYPE_CHECKING

from .errors import FileError, UserError
from .lazy import lazy_attributes

if TYPE_CHECKING:
    from .audit import audit_data
    from .datamodule import ForgeryDataModule
    from .forge import forge_data
    from .layouts import open_data
    from .manifest import Manifest
    from .page import Page
    from .reading import read_page
    from .samples import Sample, load_example
    from .splits import split_data

__all__ = [
    "FileError",
    "ForgeryDataModule",
    "Manifest",
    "Page",
    "Sample",
    "UserError",
    "audit_data",
    "forge_data",
    "load_example",
    "open_data",
    "read_page",
    "split_data",
]
__getattr__ = lazy_attributes(
    __name__,
    ForgeryDataModule="datamodule",
    Manifest="manifest",
    Page="page",
    Sample="samples",
    audit_data="audit",
    forge_data="forge",
    load_example="samples",
    open_data="layouts",
    read_page="reading",
    split_data="splits",
)
