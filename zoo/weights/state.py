"""A detector's own tensors: all but those that its constructor fetches and that have stayed as fetched."""

from typing import TYPE_CHECKING, Any

from ...datamodules.common.errors import FileError
from ...datamodules.common.files import PathLike

if TYPE_CHECKING:
    from torch import Tensor

type State = dict[str, Tensor]


def claim_unfrozen(detector: Any) -> set[str]:
    """The keys that are still borrowed. A tensor that has once been free to learn is the detector's own for good."""
    if borrowed := detector.borrowed():
        learning = {key for key, parameter in detector.named_parameters() if parameter.requires_grad}
        layers = {key.rpartition(".")[0] for key in learning}
        statistics = {key for key, _ in detector.named_buffers() if key.rpartition(".")[0] in layers}
        detector.claimed |= borrowed & (learning | statistics)
    return borrowed - detector.claimed


def own_state(detector: Any, state: State | None = None) -> State:
    borrowed = claim_unfrozen(detector)
    return {key: tensor for key, tensor in (state or detector.state_dict()).items() if key not in borrowed}


def with_borrowed(detector: Any, tensors: State) -> State:
    state, borrowed, detector.has_weights = detector.state_dict(), detector.borrowed(), True
    detector.claimed |= borrowed & tensors.keys()
    return {key: state[key] for key in borrowed} | tensors


def load_own_state(detector: Any, tensors: State, origin: PathLike) -> None:
    try:
        detector.load_state_dict(with_borrowed(detector, tensors), strict=True)
    except RuntimeError as error:
        cause = " ".join(str(error).splitlines()[1].split())[:160]
        raise FileError(origin, f"the weights do not fit this configuration ({cause})") from error
