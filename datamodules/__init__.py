"""Files to samples: reading, manifests, layouts, splits, audit, forging and the datamodule."""

from typing import TYPE_CHECKING

from .common.errors import FileError, UserError
from .common.lazy import lazy_attributes

if TYPE_CHECKING:
    from .curation.audit import audit_data
    from .curation.splits import split_data
    from .datamodule import ForgeryDataModule
    from .forge import forge_data
    from .images.page import Page
    from .images.reading import read_page
    from .layouts import open_data
    from .manifests.manifest import Manifest
    from .manifests.samples import Sample, load_example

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
    Manifest="manifests.manifest",
    Page="images.page",
    Sample="manifests.samples",
    audit_data="curation.audit",
    forge_data="forge",
    load_example="manifests.samples",
    open_data="layouts",
    read_page="images.reading",
    split_data="curation.splits",
)
