"""Pretrained models from the Hugging Face Hub."""

from collections.abc import Iterator
from contextlib import contextmanager

from .errors import UserError


@contextmanager
def fetching(name: str) -> Iterator[None]:
    """Turn a failed download into one line."""
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError

    try:
        yield
    except (OSError, HfHubHTTPError, HFValidationError) as error:
        cause = str(error).strip().partition("\n")[0].partition(". ")[0][:160]
        raise UserError(
            f"could not fetch {name} from the Hugging Face Hub ({cause}); check the name and the connection"
        ) from error
