"""Take over outputs that the journal does not know: the Albumentations script's, or ours after a lost journal."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from yolo_augment.datasets.source import Sample, Source
from yolo_augment.formats.yolo_rows import parse
from yolo_augment.formats.yolo_text import LabelError
from yolo_augment.labels.model import LabelKind, LabelRules
from yolo_augment.output.files import MAX_COPIES, UNWRITTEN, OutputPaths, OutputState


def adopt(
    source: Source, target: OutputPaths, sample: Sample, planned_labels: Sequence[bytes], rules: LabelRules
) -> list[OutputState]:
    """What lies in the output for this source. Pairs that are not current get made again."""
    copies = len(planned_labels) - 1
    source_time = max(os.stat(path).st_mtime_ns for path in (source.image, source.label) if path)
    trusted = _stem_from_source(target, sample, rules)
    pairs = []
    for number in range(MAX_COPIES + 1):
        image, label = target.find_image(number), target.label(number)
        if image is None or not os.path.isfile(label):
            if number > copies:
                break
            pairs.append(UNWRITTEN)
            continue
        image_stat, label_stat = os.stat(image), os.stat(label)
        newer = min(image_stat.st_mtime_ns, label_stat.st_mtime_ns) >= source_time
        # A crash can leave a label file empty, which would pass for a background.
        label_whole = label_stat.st_size > 0 or not planned_labels[number if number <= copies else 0]
        image_whole = (number == 0 and image_stat.st_size == len(sample.image_data)) or _ends_as_jpeg(image)
        pairs.append(
            OutputState(
                False, trusted and newer and label_whole and image_whole, image_stat.st_size, label_stat.st_size
            )
        )
    return pairs


def _stem_from_source(target: OutputPaths, sample: Sample, rules: LabelRules) -> bool:
    """Judged by the original, as a source can be replaced by a file with an older time."""
    image, label, labels = target.find_image(0), Path(target.label(0)), sample.parsed.labels
    # The script re-encodes the original, ignores EXIF rotation, and knows only boxes.
    script_is_right = not sample.image.is_turned and labels.kind is LabelKind.BOX
    if not (script_is_right or (image and Path(image).read_bytes() == sample.image_data)):
        return False
    if not (label.is_file() and (text := label.read_bytes())):
        return True
    try:
        theirs = parse(text, sample.image.size, replace(rules, kind=labels.kind)).labels
    except LabelError:
        return False
    return np.array_equal(theirs.classes, labels.classes) and np.allclose(theirs.boxes, labels.boxes, atol=1e-3)


def _ends_as_jpeg(path: str) -> bool:
    with open(path, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - 2))
        return file.read() == b"\xff\xd9"
