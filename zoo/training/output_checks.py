"""Telling a user at once that a network gives no logits of the right shape, or no longer gives numbers."""

from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from ...datamodules.common.errors import UserError

_SQUASHING = ("SigmoidBackward", "SoftmaxBackward")
_RANGE_KEEPING = tuple(
    "Alias Amax Clamp Clone Expand Index Max Mean Permute Reshape Select Slice Split Squeeze "  # noqa: SIM905
    "ToCopy Transpose Unbind UnsafeView Unsqueeze Upsample View".split()
)


def diverged(what: str) -> UserError:
    return UserError(f"training diverged: {what}; lower the learning rate")


def _are_probabilities(values: Tensor) -> bool:
    """By how they were made. Their range tells nothing: untrained logits may all lie between 0 and 1."""
    node: Any = values.grad_fn
    while node is not None and node.name().startswith(_RANGE_KEEPING):
        node = node.next_functions[0][0]
    return node is not None and node.name().startswith(_SQUASHING)


def check_logits(logits: object, shapes: list[tuple[int, ...]], owner: str) -> None:
    """Refuse all but a tensor of one of the shapes. Probabilities are noticed only while gradients are on."""
    if not isinstance(logits, Tensor) or logits.shape not in shapes:
        given = f"the shape {tuple(logits.shape)}" if isinstance(logits, Tensor) else f"a {type(logits).__name__}"
        mend = "; take [:, 0]" if isinstance(logits, Tensor) and logits.ndim > 1 and logits.shape[1] == 1 else ""
        raise UserError(f"{owner} gives {given}, but must give logits of shape {' or '.join(map(str, shapes))}{mend}")
    if _are_probabilities(logits):
        raise UserError(f"{owner} gives probabilities, but must give logits; remove its last sigmoid or softmax")


def checked_step[T](
    losses: Callable[[dict[str, Tensor]], tuple[T, Tensor]], network: nn.Module, batch: dict[str, Tensor], name: str
) -> tuple[T, Tensor]:
    """One call of a detector's `losses`. An output that breaks a loss is reported in place of the loss's error."""
    shapes = [tuple(batch[target].shape) for target in ("mask", "label") if target in batch]
    outputs: list[Any] = []
    with network.register_forward_hook(lambda module, inputs, output: outputs.append(output)):
        try:
            step = losses(batch)
        except (ValueError, RuntimeError, AttributeError) as error:
            # A network may return what it likes, if the losses are written for that.
            telling = ("Target size", "must match the size", "has no attribute 'float'")
            if outputs and any(words in str(error) for words in telling):
                check_logits(outputs[-1], shapes[:1], f"the network of {name}")
            raise
    if shapes:
        check_logits(step[1], shapes, name)
    return step
