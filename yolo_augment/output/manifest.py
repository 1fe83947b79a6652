"""What the files at the top of the output say: data.yaml, lists of classes and of images, and rejected.txt."""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from yolo_augment.common.text import printable
from yolo_augment.formats import yolo_yaml
from yolo_augment.formats.description import Classes
from yolo_augment.formats.splits import Split
from yolo_augment.labels.model import LabelFormat
from yolo_augment.output.record import Record, Traits
from yolo_augment.output.records import Records

DATA_YAML = "data.yaml"
CLASS_LIST = "classes.txt"  # in place of data.yaml, beside COCO or Pascal VOC labels
REJECTED_FILE = "rejected.txt"


def rejected_list(errors: Iterable[str]) -> bytes:
    return "".join(printable(error) + "\n" for error in sorted(errors)).encode()


def training_files(
    records: Records, is_listed: Callable[[Traits], object], classes: Classes, output: str
) -> dict[str, bytes]:
    """Return data.yaml, and a list for each split that has no folders of its own, by file name."""
    files: dict[str, bytes] = {}
    paths: dict[Split, list[str]] = {}
    listed = list(filter(is_listed, records.distinct_traits))
    for split, folders in _own_folders(listed).items():
        if folders is None:
            files[f"{split}.txt"] = _image_list(in_split(records, is_listed, split), output)
            paths[split] = [f"{split}.txt"]
        else:
            paths[split] = sorted(f"images/{folder}".rstrip("/") for folder in folders)
    return files | {DATA_YAML: yolo_yaml.render(paths, classes, class_count(listed)).encode()}


def in_split(records: Records, is_listed: Callable[[Traits], object], split: Split) -> Iterator[Record]:
    return map(records.__getitem__, records.names_with(lambda each: is_listed(each) and each.split.role is split))


def class_count(traits: Iterable[Traits]) -> int:
    return 1 + max((each.top_class for each in traits), default=-1)


def class_list(traits: Iterable[Traits], classes: Classes) -> bytes:
    names = map(classes.name, range(max(class_count(traits), len(classes.names))))
    return "".join(" ".join(name.split()) + "\n" for name in names).encode()


def image_set(records: Iterable[Record], output: str) -> bytes:
    """Return Pascal VOC's list: each image's path below images/, without its suffix."""
    paths = (path.removeprefix(f"{output}/images/") for path in _images(records, output))
    return os.fsencode("".join(os.path.splitext(path)[0] + "\n" for path in sorted(paths)))


def _own_folders(traits: Iterable[Traits]) -> dict[Split, set[str] | None]:
    """Return each split's topmost folders that hold no other split, or None if some of its images lie in none."""
    folders_of: dict[Split, set[str]] = defaultdict(set)
    splits_below: dict[str, set[Split]] = defaultdict(set)
    for folder, split in sorted({(each.folder, each.split.role) for each in traits}):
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
