"""What a dataset's yaml or obj.data says about it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple

from yolo_augment.common.errors import CannotRun
from yolo_augment.formats.splits import Split

UNDECODABLE = "\N{REPLACEMENT CHARACTER}"
SPLIT_KEYS = {"train": Split.TRAIN, "val": Split.VAL, "validation": Split.VAL, "valid": Split.VAL, "test": Split.TEST}


def placeholder_name(number: int) -> str:
    """Return what a class with no name is called."""
    return f"class_{number}"


class Classes(NamedTuple):
    """What is said about the labels."""

    names: Sequence[str] = ()
    kpt_shape: Sequence[int] | None = None
    flip_idx: Sequence[int] | None = None
    other_keys: Mapping[str, Any] = MappingProxyType({})  # of a yaml; they are passed on to the output's

    def name(self, number: int) -> str:
        return self.names[number] if number < len(self.names) else placeholder_name(number)

    @property
    def is_unnamed(self) -> bool:
        """Whether only their number is known."""
        return all(name == placeholder_name(number) for number, name in enumerate(self.names))

    def with_distinct_names(self) -> "Classes":
        """For formats that go by names. A repeated one has its number added."""
        names: dict[str, None] = {}
        for number, name in enumerate(self.names):
            names[f"{name} ({number})" if name in names else name] = None
        return self._replace(names=list(names))

    def without_keypoints(self) -> "Classes":
        other_keys = {key: value for key, value in self.other_keys.items() if not key.startswith("kpt_")}
        return Classes(self.names, other_keys=other_keys)


class Description(NamedTuple):
    splits: Mapping[Split, Sequence[str]]  # folders or lists, as they are stated
    classes: Classes = Classes()
    root: str = ""
    names_file: str = ""


def read_text(path: Path) -> str:
    """Bytes that are not UTF-8 do no harm in a comment. Give `refuse_undecodable` whatever is used."""
    return path.read_text("utf-8-sig", "replace")


def refuse_undecodable(text: str, path: Path) -> None:
    if UNDECODABLE in text or "\0" in text:
        raise CannotRun(f"{path} is not UTF-8 text; save it as UTF-8")
