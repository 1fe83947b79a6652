"""Take over outputs that the journal does not know: the Albumentations script's, or ours after a lost journal."""

import os
from collections.abc import Sequence
from pathlib import Path

from yolo_augment.outputs import UNWRITTEN, Pair
from yolo_augment.settings import MAX_COPIES
from yolo_augment.tasks import Loaded, Task


def adopt(task: Task, loaded: Loaded, planned_labels: Sequence[bytes]) -> list[Pair]:
    """What lies in the output for this source. Pairs that are not current get made again."""
    target = task.target
    source_time = max(os.stat(path).st_mtime_ns for path in (task.source.image, task.source.label) if path)
    original = target.find_image(0)
    # That script ignores EXIF rotation and knows only boxes, so on other sources its labels are wrong.
    script_is_right = not loaded.photo.upright.moves and loaded.parsed.labels.kind == "box"
    trusted = script_is_right or (original is not None and Path(original).read_bytes() == loaded.data)
    pairs = []
    for number in range(MAX_COPIES + 1):
        image, label = target.find_image(number), target.label(number)
        if image is None or not os.path.isfile(label):
            if number > task.copies:
                break
            pairs.append(UNWRITTEN)
            continue
        image_stat, label_stat = os.stat(image), os.stat(label)
        newer = min(image_stat.st_mtime_ns, label_stat.st_mtime_ns) >= source_time
        # A crash can leave a label file empty, which would pass for a background.
        label_whole = label_stat.st_size > 0 or not planned_labels[number if number <= task.copies else 0]
        image_whole = (number == 0 and image_stat.st_size == len(loaded.data)) or _ends_as_jpeg(image)
        pairs.append(
            Pair(False, trusted and newer and label_whole and image_whole, image_stat.st_size, label_stat.st_size)
        )
    return pairs


def _ends_as_jpeg(path: str) -> bool:
    with open(path, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - 2))
        return file.read() == b"\xff\xd9"
