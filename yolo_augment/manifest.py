"""The files at the top of the output: data.yaml for the trainer, and the list of rejected sources."""

import os
from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

from yolo_augment import console, data_yaml
from yolo_augment.data_yaml import Classes
from yolo_augment.journal import Journal, Record
from yolo_augment.outputs import write_whole

REJECTED_FILE = "rejected.txt"


def write_rejected(output: str, causes: Collection[str]) -> None:
    path = Path(output, REJECTED_FILE)
    if causes:
        write_whole(path, "".join(console.printable(cause) + "\n" for cause in sorted(causes)).encode())
    else:
        path.unlink(missing_ok=True)


def write_data_yaml(journal: Journal, classes: Classes) -> list[str]:
    """Only a dataset with sides gets one. Returns notes."""
    records = [record for record in journal.records.values() if record.side and record.digest and record.pair_count]
    path = Path(journal.output, "data.yaml")
    if not records:
        return []
    if path.exists() and path.stat().st_size and not path.read_bytes().startswith(data_yaml.HEADER.encode()):
        return [f"{path} is not this tool's, and is left as it is."]
    sides = _side_paths(records, journal.output)
    class_count = 1 + max((number for record in records for number in record.read_classes()), default=0)
    write_whole(path, data_yaml.render(sides, classes, class_count).encode())
    return [] if "val" in sides else [f"{path} has no val side, which training needs; --split makes one."]


def _side_paths(records: list[Record], output: str) -> dict[str, list[str]]:
    """For each side, the topmost folders that hold nothing else, or a list of files where there are none such."""
    places = {(record.folder, record.side) for record in records}
    sides_below = defaultdict(set)
    for folder, side in places:
        for ancestor in _ancestors(folder):
            sides_below[ancestor].add(side)
    tops: dict[str, set[str | None]] = defaultdict(set)
    for folder, side in places:
        tops[side].add(next((top for top in _ancestors(folder)[bool(folder) :] if sides_below[top] == {side}), None))
    paths = {side: sorted(f"images/{top}".rstrip("/") for top in tops[side]) for side in tops}
    for side in (side for side in tops if None in tops[side]):
        targets = [(record.target("."), record.pair_count) for record in records if record.side == side]
        listed = (path for target, count in targets for number in range(count) for path in target.images(number))
        lines = sorted(f"{path}\n" for path in listed if os.path.isfile(f"{output}/{path}"))
        write_whole(Path(output, f"{side}.txt"), os.fsencode("".join(lines)))
        paths[side] = [f"{side}.txt"]
    return paths


def _ancestors(folder: str) -> list[str]:
    """For "a/b/": "", "a/" and "a/b/"."""
    return ["", *(folder[: index + 1] for index, char in enumerate(folder) if char == "/")]
