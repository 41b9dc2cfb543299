"""A detector's own tensors: all but those that its constructor fetches."""

from typing import TYPE_CHECKING, Any

from ...datamodules.common.errors import FileError
from ...datamodules.common.files import PathLike

if TYPE_CHECKING:
    from torch import Tensor

type State = dict[str, Tensor]


def own_state(detector: Any, state: State | None = None) -> State:
    borrowed = detector.borrowed()
    return {key: tensor for key, tensor in (state or detector.state_dict()).items() if key not in borrowed}


def with_borrowed(detector: Any, tensors: State) -> State:
    state, detector.has_weights = detector.state_dict(), True
    return {key: state[key] for key in detector.borrowed()} | tensors


def load_own_state(detector: Any, tensors: State, origin: PathLike) -> None:
    try:
        detector.load_state_dict(with_borrowed(detector, tensors), strict=True)
    except RuntimeError as error:
        cause = " ".join(str(error).splitlines()[1].split())[:160]
        raise FileError(origin, f"the weights do not fit this configuration ({cause})") from error
