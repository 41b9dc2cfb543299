"""Pretrained models from the Hugging Face Hub."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import UserError


@contextmanager
def fetching(name: str, act: str = "fetch {} from", mend: str = "check the name and the connection") -> Iterator[None]:
    """Turn a failed exchange with the Hub into one line."""
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError
    from huggingface_hub.utils import httpx

    try:
        yield
    except (OSError, HfHubHTTPError, HFValidationError, httpx.HTTPError) as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0][:160]
        raise UserError(f"could not {act.format(name)} the Hugging Face Hub ({cause}); {mend}") from error
