"""What the files at the top of the output say: data.yaml, lists of classes and of images, and rejected.txt."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from yolo_augment.common.text import printable
from yolo_augment.formats import yolo_yaml
from yolo_augment.formats.description import Classes
from yolo_augment.formats.splits import Split
from yolo_augment.labels.model import LabelFormat
from yolo_augment.output.record import Record

DATA_YAML = "data.yaml"
CLASS_LIST = "classes.txt"  # in place of data.yaml, beside COCO or Pascal VOC labels
REJECTED_FILE = "rejected.txt"


def rejected_list(errors: Iterable[str]) -> bytes:
    return "".join(printable(error) + "\n" for error in sorted(errors)).encode()


def training_files(records: Collection[Record], classes: Classes, output: str) -> dict[str, bytes]:
    """Return data.yaml, and a list for each split that has no folders of its own, by file name."""
    files: dict[str, bytes] = {}
    paths: dict[Split, list[str]] = {}
    for split, folders in _own_folders(records).items():
        if folders is None:
            files[f"{split}.txt"] = _image_list([record for record in records if record.split.role is split], output)
            paths[split] = [f"{split}.txt"]
        else:
            paths[split] = sorted(f"images/{folder}".rstrip("/") for folder in folders)
    return files | {DATA_YAML: yolo_yaml.render(paths, classes, class_count(records)).encode()}


def class_count(records: Iterable[Record]) -> int:
    return 1 + max((max(record.classes, default=-1) for record in records), default=-1)


def class_list(records: Iterable[Record], classes: Classes) -> bytes:
    names = map(classes.name, range(max(class_count(records), len(classes.names))))
    return "".join(" ".join(name.split()) + "\n" for name in names).encode()


def image_set(records: Iterable[Record], output: str) -> bytes:
    """Return Pascal VOC's list: each image's path below images/, without its suffix."""
    paths = (path.removeprefix(f"{output}/images/") for path in _images(records, output))
    return os.fsencode("".join(os.path.splitext(path)[0] + "\n" for path in sorted(paths)))


def _own_folders(records: Iterable[Record]) -> dict[Split, set[str] | None]:
    """Return each split's topmost folders that hold no other split, or None if some of its images lie in none."""
    folders_of: dict[Split, set[str]] = defaultdict(set)
    splits_below: dict[str, set[Split]] = defaultdict(set)
    for folder, split in {(record.folder, record.split.role) for record in records}:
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
    return os.fsencode("".join(sorted(f".{path.removeprefix(output)}\n" for path in _images(records, output))))


def _images(records: Iterable[Record], output: str) -> Iterator[str]:
    for record in records:
        paths = record.paths(output, LabelFormat.YOLO)
        yield from (paths.find_image(number) for number, state in enumerate(record.outputs) if state.image.exists)


def _ancestors(folder: str) -> list[str]:
    """For "a/b/": "", "a/" and "a/b/"."""
    return ["", *(folder[: index + 1] for index, char in enumerate(folder) if char == "/")]
