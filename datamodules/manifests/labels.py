"""The words that name labels and splits."""

import functools
import re
from collections.abc import Collection, Iterable

from ..common.errors import FileError
from ..common.files import PathLike
from .choices import Choices

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trainingset"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing", "testingset"), "test"),
}
_AUTHENTIC = "authentic|reals?|originals?|genuine|pristine|clean|untouched|bonafide"
_FORGED = (
    "forged|forgery|forgeries|(deep)?fakes?|tamper(ed|ing)?|manipulat(ed|ions?)|edited|alter(ed|ations?)|modified"
    "|splic(ed?|es|ing)|copymoved?|inpaint(ed|ing)?|retouch(ed|ing)|doctored|counterfeit|fraud(ulent)?"
)


def words_of(name: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return re.findall(r"[^\W\d_]+", re.sub(r"copy[\W_]+move", "copymove", spaced))


@functools.lru_cache(4096)
def plain_label(name: str) -> bool | None:
    """The label of a name that says nothing else, such as `1_fake`, `Real images` or `not-tampered`."""
    word = "".join(word for word in words_of(name) if word not in ("images", "imgs"))
    if re.fullmatch(f"au|{_AUTHENTIC}|(un|no[nt]?)({_FORGED})", word):
        return False
    return True if re.fullmatch(f"tp|{_FORGED}", word) else None


def mentioned_label(name: str) -> bool | None:
    """The label that a longer name speaks of, such as `forged_signature`, unless it speaks of both."""
    words = words_of(name)
    labels = {plain_label(word) for word in words} - {None}
    if len(labels) != 1 or "source" in words:  # the place that a copy came from is not forged
        return None
    return labels.pop() != bool({"not", "non", "no"} & {*words})


def split_in(names: Iterable[str]) -> str | None:
    """The split that the last of these folder names stands for, as `valid` or `train2017` do."""
    splits = [SPLIT_NAMES.get(name.casefold().rstrip("0123456789")) for name in names]
    return next(filter(None, reversed(splits)), None)


def forged_categories(path: PathLike, used: Collection[str], declared: Collection[str], choices: Choices) -> set[str]:
    """Which of the categories in use mark forgeries. One whose name does not tell is refused."""
    names = {*used, *declared}
    labels = {name: mentioned_label(name) if choices.label(name) is None else choices.label(name) for name in names}
    forged = {name for name in names if labels[name]}
    if any(map(choices.label, names)):
        return forged
    if len({name.strip().casefold() for name in names}) == 1:
        return {name for name in names if labels[name] is not False}

    def counterpart(name: str) -> bool:  # as `text` is of `tampered text`
        return any(set() < {*words_of(name)} < {*words_of(other)} for other in forged)

    if doubtful := sorted(name for name in used if labels[name] is None and not counterpart(name)):
        listed = "+".join(doubtful[:6])
        raise FileError(
            path, f"its categories do not say if they are forged; add @forged={listed} or @authentic={listed}"
        )
    return forged
