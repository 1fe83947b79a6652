"""Read a dataset yaml in the forms that Ultralytics takes, and write one for the output."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from yolo_augment.common.errors import CannotRun
from yolo_augment.formats import safe_yaml
from yolo_augment.formats.description import (
    SPLIT_KEYS,
    Classes,
    Description,
    placeholder_name,
    read_text,
    refuse_undecodable,
)
from yolo_augment.formats.splits import SPLITS, Split
from yolo_augment.labels.model import MAX_CLASS, is_flip_idx, is_kpt_shape

HEADER = "# Written by yolo-augment, which keeps it up to date. Remove this line to keep your own edits.\n"
SUFFIXES = (".yaml", ".yml")
USUAL_NAMES = ("data.yaml", "data.yml", "dataset.yaml")
_MENTIONS_A_DATASET = re.compile(r"""(?:^|[{,] *)["']?(?:train|val|valid|validation|names)["']? *:""", re.I | re.M)
_NOT_PASSED_ON = re.compile(r"path|download|names|kpt_shape|flip_idx|minival|yaml_file|.*_(dir|path|root)")
_RATIO = re.compile(r"0?\.\d+|\d\d%?")  # a script's own settings have `train: 0.8`
_EMPTY: tuple[object, ...] = ("", "null", "~", "None", [], {})


def read(path: Path, must_be: bool = True) -> Description | None:
    """Return None for a yaml that is about something else, unless it must be a dataset's."""
    must_be = must_be or path.name.lower() in USUAL_NAMES
    if not must_be and (path.stat().st_size > safe_yaml.MAX_BYTES or not _MENTIONS_A_DATASET.search(read_text(path))):
        return None
    as_text, typed = safe_yaml.load(path)
    document: dict[str, Any] = {}
    for key, value in as_text.items():
        if value not in _EMPTY and document.setdefault(key.lower(), value) != value:
            raise CannotRun(f"{path} has {key.lower()} twice, in different letter cases; remove one")
    if not (must_be or "names" in document) and _RATIO.fullmatch(str(document.get("train"))):
        return None
    splits: dict[Split, list[str]] = {}
    for key, split in SPLIT_KEYS.items():
        value = document.get(key)
        items = [value] if isinstance(value, str) else value
        if isinstance(items, list) and all(isinstance(item, str) for item in items) and not _is_switch(value):
            splits.setdefault(split, items)
        elif value is not None and (must_be or "names" in document):
            raise CannotRun(f"{path}: {key} must be a path or a list of paths")
    if not (splits or document.keys() & ({"names", "nc"} if must_be else {"names"})):
        return None
    root = document.get("path", "")
    if not isinstance(root, str):
        raise CannotRun(f"{path}: path must be a path")
    other_keys = {key: value for key, value in typed.items() if _is_passed_on(key.lower())}
    classes = _classes(document, path)._replace(other_keys=other_keys)
    stated = [root, *classes.names, *(item for items in splits.values() for item in items)]
    refuse_undecodable("".join(stated), path)
    return Description(splits, classes, root)


def is_ours(path: Path) -> bool:
    """Return whether a file starts with the line that this tool writes."""
    return path.is_file() and read_text(path).startswith(HEADER)


def render(splits: Mapping[Split, list[str]], classes: Classes, class_count: int) -> str:
    """Return the output's data.yaml. It has no `path:`, so the folder can be moved."""
    document: dict[str, Any] = {}
    for split in SPLITS:
        if paths := splits.get(split):
            document[str(split)] = paths[0] if len(paths) == 1 else paths
    document["names"] = {number: classes.name(number) for number in range(max(class_count, len(classes.names), 1))}
    if classes.kpt_shape:
        document["kpt_shape"] = list(classes.kpt_shape)
    if classes.flip_idx:
        document["flip_idx"] = list(classes.flip_idx)
    for key, value in classes.other_keys.items():
        if key.lower() == "nc":  # trainers insist that it agrees with the names
            key, value = "nc", len(document["names"])
        document[key] = value
    return HEADER + yaml.safe_dump(document, sort_keys=False, allow_unicode=True)


def _is_switch(value: Any) -> bool:
    """A trainer's own settings have `val: true`."""
    return isinstance(value, str) and value.lower() in ("true", "false")


def _is_passed_on(key: str) -> bool:
    return key not in SPLIT_KEYS and not _NOT_PASSED_ON.fullmatch(key)


def _classes(document: Mapping[str, Any], path: Path) -> Classes:
    def numbers(key: str, values: Any) -> list[int]:
        if not (
            isinstance(values, list) and all(isinstance(v, str) and re.fullmatch(r"\d{1,6}(\.0)?", v) for v in values)
        ):
            raise CannotRun(f"{path}: {key} must hold whole numbers up to {MAX_CLASS:,}, not {values!r:.100}")
        return [int(float(value)) for value in values]

    (channels,) = numbers("channels", [document.get("channels", "3")])
    if channels not in (1, 3):
        raise CannotRun(f"{path} has channels: {channels}, and copies can hold only 1 or 3 channels")
    names = document.get("names", [])
    if isinstance(names, dict):
        named = dict(zip(numbers("names", list(names)), names.values()))
    else:
        named = dict(enumerate(names))
    if not isinstance(names, list | dict) or not all(isinstance(name, str) for name in named.values()):
        raise CannotRun(f"{path}: names must be a list of names, or a map from class numbers to names")
    total = max(named) + 1 if named else numbers("nc", [document.get("nc", "0")])[0]
    kpt_shape, flip_idx = (numbers(key, document.get(key, [])) or None for key in ("kpt_shape", "flip_idx"))
    if kpt_shape and not is_kpt_shape(kpt_shape):
        raise CannotRun(f"{path}: kpt_shape must be [keypoints, 2 or 3], not {kpt_shape}")
    if flip_idx and not is_flip_idx(flip_idx):
        raise CannotRun(f"{path}: flip_idx must hold each keypoint's index once, not {flip_idx}")
    return Classes([named.get(number, placeholder_name(number)) for number in range(total)], kpt_shape, flip_idx)
