"""Read a dataset's data.yaml in the forms that Ultralytics takes, and write one for the output."""

import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Any, NamedTuple

import yaml

from yolo_augment.common.errors import CannotRun
from yolo_augment.formats.splits import SPLITS, Split
from yolo_augment.labels.model import MAX_CLASS, is_flip_idx, is_kpt_shape

HEADER = "# Written by yolo-augment, which keeps it up to date. Remove this line to keep your own edits.\n"


class Entry(NamedTuple):
    """Where images lie: a folder with all below it, or with `files`, only those files in it."""

    folder: str
    split: Split = Split.NONE
    files: frozenset[str] | None = None


class Classes(NamedTuple):
    """What a dataset says about its labels."""

    names: Sequence[str] = ()
    kpt_shape: Sequence[int] | None = None
    flip_idx: Sequence[int] | None = None

    def name(self, number: int) -> str:
        return self.names[number] if number < len(self.names) else f"class_{number}"


class PointsElsewhere(CannotRun):
    """A path leads nowhere, and looks as if it was written for another machine."""


def read_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except UnicodeError:
        raise CannotRun(f"{path} is not UTF-8 text; save it as UTF-8") from None


def load(path: Path) -> dict[str, Any]:
    """Every value stays a string, so that classes named `no` or `010` keep their names."""
    try:
        document = yaml.load(read_text(path), yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise CannotRun(f"{path} is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict):
        raise CannotRun(f"{path} must hold keys such as train, val and names")
    return {key: value for key, value in document.items() if value not in ("", "null", "~", "None", [])}


def classes_of(document: Mapping[str, Any], path: Path) -> Classes:
    def numbers(key: str, values: Any) -> list[int]:
        if not (isinstance(values, list) and all(re.fullmatch(r"\d{1,6}(\.0)?", str(value)) for value in values)):
            raise CannotRun(f"{path}: {key} must hold whole numbers up to {MAX_CLASS:,}, not {values!r}")
        return [int(float(value)) for value in values]

    names = document.get("names", [])
    if not isinstance(names, list | dict):
        raise CannotRun(f"{path}: names must be a list, or a map from class numbers to names")
    named = (
        dict(zip(numbers("names", list(names)), names.values())) if isinstance(names, dict) else dict(enumerate(names))
    )
    total = max(named) + 1 if named else numbers("nc", [document.get("nc", 0)])[0]
    kpt_shape, flip_idx = (numbers(key, document.get(key, [])) or None for key in ("kpt_shape", "flip_idx"))
    if kpt_shape and not is_kpt_shape(kpt_shape):
        raise CannotRun(f"{path}: kpt_shape must be [keypoints, 2 or 3], not {kpt_shape}")
    if flip_idx and not is_flip_idx(flip_idx):
        raise CannotRun(f"{path}: flip_idx must hold each keypoint's index once, not {flip_idx}")
    return Classes([str(named.get(number, Classes().name(number))) for number in range(total)], kpt_shape, flip_idx)


def entries_of(document: Mapping[str, Any], path: Path) -> tuple[str, list[Entry], list[str]]:
    """The dataset's root, where each split's images lie, and notes."""
    document = {"val": document.get("validation", document.get("valid", [])), **document}
    given = {split: [value] if isinstance(value := document.get(split, []), str) else value for split in SPLITS}
    stated = document.get("path", ".")
    if not given[Split.TRAIN] or not all(isinstance(item, str) for split in SPLITS for item in [stated, *given[split]]):
        raise CannotRun(f"{path}: train, val and test must each be a path or a list of paths, and train is required")
    # A relative `path:` is meant from the folder that the trainer runs in, or from its datasets folder.
    roots = [path.parent / _posix(stated), *([] if _is_absolute(stated) else [path.parent, Path.cwd() / stated])]
    root = next((root for root in roots if _resolve(root, given[Split.TRAIN][0])), roots[0])
    entries, notes = [], []
    for split in SPLITS:
        for item in given[split]:
            found = _resolve(root, item)
            if found:
                entries += [Entry(found, split)] if os.path.isdir(found) else _listed(Path(found), root, split)
                continue
            message = f"{path}: {split} leads to {item if _is_absolute(item) else root / item}, which does not exist"
            if split == "test":  # trainers do without it, and exports often name one that they lack
                notes.append(message)
            elif split == "train" and (
                _is_absolute(item) or _is_absolute(stated) or re.match(r"\.\./(?!train/)", item)
            ):
                raise PointsElsewhere(message)
            else:
                raise CannotRun(message)
    return os.path.abspath(root), entries, notes


def _posix(path: str) -> str:
    return os.path.expanduser(path.strip().replace("\\", "/"))


def _is_absolute(path: str) -> bool:
    return bool(PureWindowsPath(_posix(path)).anchor)


def _resolve(root: Path, item: str) -> str | None:
    """Roboflow writes ../train/images for a folder that lies beside the yaml, so that reading comes first."""
    candidates = (os.path.abspath(root / path) for path in (_posix(item).removeprefix("../"), _posix(item)))
    return next((path for path in candidates if os.path.exists(path)), None)


def _listed(listing: Path, root: Path, split: Split) -> list[Entry]:
    by_folder: dict[str, set[str]] = {}
    for line in filter(str.strip, read_text(listing).splitlines()):
        folder, file = os.path.split(_posix(line))
        by_folder.setdefault(folder, set()).add(file)
    entries, any_found = [], False
    for folder, files in by_folder.items():
        # CVAT's lists start with a `data/` that its export does not have.
        candidates = [base / folder for base in (listing.parent, root, Path.cwd())] + [
            root / folder.removeprefix("data/")
        ]
        found = next((path for path in candidates if path.is_dir()), None)
        any_found |= found is not None
        entries.append(Entry(os.path.abspath(found or candidates[0]), split, frozenset(files)))
    if entries and not any_found:
        first = entries[0]
        raise PointsElsewhere(f"{listing} lists {first.folder}/{min(first.files or [''])}, which does not exist")
    return entries


def is_ours(path: Path) -> bool:
    """Return whether a file starts with the line that this tool writes."""
    return path.is_file() and path.read_text("utf-8-sig", "replace").startswith(HEADER)


def render(splits: Mapping[Split, list[str]], classes: Classes, class_count: int) -> str:
    """The output's data.yaml. It has no `path:`, so the folder can be moved, and nothing else of the source's."""
    document: dict[str, Any] = {
        str(split): paths[0] if len(paths) == 1 else paths for split in SPLITS if (paths := splits.get(split))
    }
    document["names"] = {number: classes.name(number) for number in range(max(class_count, len(classes.names), 1))}
    document |= {key: list(value) for key in ("kpt_shape", "flip_idx") if (value := getattr(classes, key))}
    return HEADER + yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
