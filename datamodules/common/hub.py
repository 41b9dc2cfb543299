"""Pretrained models from the Hugging Face Hub."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import HubError

PINNED_COMMITS = {
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "timm/vit_base_patch16_clip_224.openai": "977e3dd0ec55ab8da155f2fbeb6b5f54948b6e3d",
}
"""The backbones that shipped weights borrow. A commit cannot change, and once cached it loads with no request."""


@contextmanager
def fetching(name: str, act: str = "fetch {} from", mend: str = "check the name and the connection") -> Iterator[None]:
    """Turn a failed exchange with the Hub into one line."""
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError
    from huggingface_hub.utils import httpx

    try:
        yield
    except (OSError, HfHubHTTPError, HFValidationError, httpx.HTTPError) as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0][:160]
        raise HubError(f"could not {act.format(name)} the Hugging Face Hub ({cause}); {mend}") from error
