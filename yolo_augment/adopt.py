"""Take over outputs that the journal does not know: the Albumentations script's, or ours after a lost journal."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bbox_utils import LabelError, Rules, parse
from yolo_augment.outputs import UNWRITTEN, Pair, Target
from yolo_augment.settings import MAX_COPIES
from yolo_augment.tasks import Loaded, Task


def adopt(task: Task, loaded: Loaded, planned_labels: Sequence[bytes], rules: Rules) -> list[Pair]:
    """What lies in the output for this source. Pairs that are not current get made again."""
    target = task.target
    source_time = max(os.stat(path).st_mtime_ns for path in (task.source.image, task.source.label) if path)
    trusted = _stem_from_source(target, loaded, rules)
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


def _stem_from_source(target: Target, loaded: Loaded, rules: Rules) -> bool:
    """Judged by the original, as a source can be replaced by a file with an older time."""
    image, label, labels = target.find_image(0), Path(target.label(0)), loaded.parsed.labels
    # The script re-encodes the original, ignores EXIF rotation, and knows only boxes.
    script_is_right = not loaded.photo.upright.moves and labels.kind == "box"
    if not (script_is_right or (image and Path(image).read_bytes() == loaded.data)):
        return False
    if not (label.is_file() and (text := label.read_bytes())):
        return True
    try:
        theirs = parse(text, loaded.photo.size, replace(rules, kind=labels.kind)).labels
    except LabelError:
        return False
    return np.array_equal(theirs.classes, labels.classes) and np.allclose(theirs.boxes, labels.boxes, atol=1e-3)


def _ends_as_jpeg(path: str) -> bool:
    with open(path, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - 2))
        return file.read() == b"\xff\xd9"
