"""The files at the top of the output: data.yaml for the trainer, and the list of rejected sources."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from yolo_augment.common import text
from yolo_augment.formats import yolo_yaml
from yolo_augment.formats.yolo_yaml import Classes
from yolo_augment.output.files import write_whole
from yolo_augment.output.journal import Journal, Record

REJECTED_FILE = "rejected.txt"


def write_rejected(output: str, causes: Collection[str]) -> None:
    path = Path(output, REJECTED_FILE)
    if causes:
        write_whole(path, "".join(text.printable(cause) + "\n" for cause in sorted(causes)).encode())
    else:
        path.unlink(missing_ok=True)


def write_data_yaml(journal: Journal, classes: Classes) -> list[str]:
    """Only a dataset with splits gets one. Returns notes."""
    records = [record for record in journal.records.values() if record.split and record.digest and record.pair_count]
    path = Path(journal.output, "data.yaml")
    if not records:
        return []
    if path.exists() and path.stat().st_size and not path.read_bytes().startswith(yolo_yaml.HEADER.encode()):
        return [f"{path} is not this tool's, and is left as it is."]
    splits = _split_paths(records, journal.output)
    class_count = 1 + max((number for record in records for number in record.read_classes()), default=0)
    write_whole(path, yolo_yaml.render(splits, classes, class_count).encode())
    return [] if "val" in splits else [f"{path} has no val split, which training needs; --split makes one."]


def _split_paths(records: list[Record], output: str) -> dict[str, list[str]]:
    """For each split, the topmost folders that hold nothing else, or a list of files where there are none such."""
    places: set[tuple[str, str]] = {(record.folder, record.split) for record in records}
    splits_below = defaultdict(set)
    for folder, split in places:
        for ancestor in _ancestors(folder):
            splits_below[ancestor].add(split)
    tops: dict[str, set[str | None]] = defaultdict(set)
    for folder, split in places:
        tops[split].add(next((top for top in _ancestors(folder)[bool(folder) :] if splits_below[top] == {split}), None))
    paths = {split: sorted(f"images/{top}".rstrip("/") for top in tops[split]) for split in tops}
    for split in (split for split in tops if None in tops[split]):
        targets = [(record.target("."), record.pair_count) for record in records if record.split == split]
        listed = (path for target, count in targets for number in range(count) for path in target.images(number))
        lines = sorted(f"{path}\n" for path in listed if os.path.isfile(f"{output}/{path}"))
        write_whole(Path(output, f"{split}.txt"), os.fsencode("".join(lines)))
        paths[split] = [f"{split}.txt"]
    return paths


def _ancestors(folder: str) -> list[str]:
    """For "a/b/": "", "a/" and "a/b/"."""
    return ["", *(folder[: index + 1] for index, char in enumerate(folder) if char == "/")]
