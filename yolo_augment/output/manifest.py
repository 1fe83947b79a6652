"""What the files at the top of the output say: data.yaml and its lists for the trainer, and rejected.txt."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable

from yolo_augment.common.text import printable
from yolo_augment.formats import yolo_yaml
from yolo_augment.formats.description import Classes
from yolo_augment.formats.splits import Split
from yolo_augment.output.record import Record

DATA_YAML = "data.yaml"
REJECTED_FILE = "rejected.txt"


def rejected_list(errors: Iterable[str]) -> bytes:
    return "".join(printable(error) + "\n" for error in sorted(errors)).encode()


def training_files(records: Collection[Record], classes: Classes, output: str) -> dict[str, bytes]:
    """Return data.yaml, and a list for each split that has no folders of its own, by file name."""
    files: dict[str, bytes] = {}
    paths: dict[Split, list[str]] = {}
    for split, folders in _own_folders(records).items():
        if folders is None:
            files[f"{split}.txt"] = _image_list([record for record in records if record.split is split], output)
            paths[split] = [f"{split}.txt"]
        else:
            paths[split] = sorted(f"images/{folder}".rstrip("/") for folder in folders)
    class_count = 1 + max(max(record.classes, default=0) for record in records)
    return files | {DATA_YAML: yolo_yaml.render(paths, classes, class_count).encode()}


def _own_folders(records: Iterable[Record]) -> dict[Split, set[str] | None]:
    """Return each split's topmost folders that hold no other split, or None if some of its images lie in none."""
    folders_of: dict[Split, set[str]] = defaultdict(set)
    splits_below: dict[str, set[Split]] = defaultdict(set)
    for folder, split in {(record.folder, record.split) for record in records}:
        folders_of[split].add(folder)
        for ancestor in _ancestors(folder):
            splits_below[ancestor].add(split)
    unshared = {folder for folder, splits in splits_below.items() if len(splits) == 1}
    return {split: _topmost(folders, unshared) for split, folders in folders_of.items()}


def _topmost(folders: Collection[str], unshared: Collection[str]) -> set[str] | None:
    if "" in folders:  # images/ itself is named only if images lie right in it
        return {""} if "" in unshared else None
    tops = set()
    for folder in folders:
        top = next((ancestor for ancestor in _ancestors(folder) if ancestor and ancestor in unshared), None)
        if top is None:
            return None
        tops.add(top)
    return tops


def _image_list(records: Iterable[Record], output: str) -> bytes:
    lines = []
    for record in records:
        paths = record.paths(output)
        for number, state in enumerate(record.outputs):
            if state.image.exists:
                lines.append(f".{paths.find_image(number).removeprefix(output)}\n")
    return os.fsencode("".join(sorted(lines)))


def _ancestors(folder: str) -> list[str]:
    """For "a/b/": "", "a/" and "a/b/"."""
    return ["", *(folder[: index + 1] for index, char in enumerate(folder) if char == "/")]
