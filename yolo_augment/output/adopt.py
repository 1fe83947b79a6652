"""Take over outputs that the journal does not know: the Albumentations script's, or ours after a lost journal."""

import contextlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from yolo_augment.common.errors import Rejected
from yolo_augment.datasets.source import Sample
from yolo_augment.formats.yolo_rows import parse
from yolo_augment.images.compare import same_picture
from yolo_augment.images.decode import open_image
from yolo_augment.labels.model import LabelKind, LabelRules, Labels
from yolo_augment.output.files import MAX_COPIES, OutputPaths
from yolo_augment.output.inspect import ANY_SIZE
from yolo_augment.output.state import UNWANTED, UNWRITTEN, FileState, OutputState, has_zeroed_sector

LONGEST_GAP = 16  # in the numbers of the copies


class Adoption(NamedTuple):
    outputs: list[OutputState]
    obsolete: list[OutputState]  # files under this source's names that stem from another picture or other labels


def adopt(paths: OutputPaths, sample: Sample, planned_labels: Sequence[bytes | None], rules: LabelRules) -> Adoption:
    """Judge the set by its original, and each copy by whether it is whole. `planned_labels` are by copy number."""
    count = count_outputs(paths, len(planned_labels))
    needs_labels = planned_labels[0] is not None

    def read_pair(number: int) -> tuple[bytes | None, bytes | None]:
        return _read(paths.find_image(number)), _read(paths.label(number)) if needs_labels else b""

    def label_state(label: bytes, edited: bool = False) -> FileState:
        return FileState.of(label, edited) if needs_labels else UNWANTED

    image, label = read_pair(0)
    rules = replace(rules, kind=sample.parsed.labels.kind)
    is_as_planned = image == sample.image_data and label == (planned_labels[0] or b"")
    if image is None or label is None or not (is_as_planned or _stems_from(sample, image, label, rules)):
        return Adoption([], [UNWRITTEN] * count)
    is_the_scripts = image != sample.image_data  # which encodes the original again
    outputs = [OutputState(FileState.of(image), label_state(label), ours=False, current=True)]
    for number in range(1, count):
        image, label = read_pair(number)
        planned = planned_labels[number] if number < len(planned_labels) else None
        # A crash can leave a label file empty, which would pass for a background.
        has_objects = bool(planned_labels[0] if planned is None else planned)
        if image is None or label is None or not _is_whole_jpeg(image) or b"\0" in label or (has_objects and not label):
            # On record as an image with no label, so that it leaves training even if it is not made again.
            outputs.append(UNWRITTEN if image is None else OutputState(FileState.of(image, edited=True), ours=False))
        else:
            # Without evidence that it is a copy, it may be someone's own photo, and must never be deleted.
            is_copy = label == planned or (is_the_scripts and _may_be_a_copy(sample, image, label, rules))
            states = FileState.of(image, edited=not is_copy), label_state(label, edited=not is_copy)
            outputs.append(OutputState(*states, ours=False, current=True))
    return Adoption(outputs, [])


def count_outputs(paths: OutputPaths, wanted: int) -> int:
    """Return how many numbers to look at, which takes in the copies from a higher N."""
    count = wanted
    for number in range(wanted, MAX_COPIES + 1):
        if number > count + LONGEST_GAP:
            break
        if os.path.lexists(paths.find_image(number)):
            count = number + 1
    return count


def same_objects(one: Labels, other: Labels) -> bool:
    if not np.array_equal(one.classes, other.classes) or one.points.shape != other.points.shape:
        return False
    return np.allclose(one.boxes, other.boxes, atol=1e-3) and np.allclose(one.points, other.points, atol=2e-3)


def _stems_from(sample: Sample, image: bytes, label: bytes, rules: LabelRules) -> bool:
    """Return whether an original in the output has the source's picture and labels."""
    with contextlib.suppress(Rejected):
        labels = parse(sample.label_data, sample.image.size, rules).labels  # clipped alike, also if held out
        if not same_objects(parse(label, sample.image.size, rules).labels, labels):
            return False
        if image == sample.image_data:
            return True
        # The script encodes the original again, ignores EXIF orientation, and knows only boxes.
        if sample.image.is_turned or labels.kind is not LabelKind.BOX:
            return False
        theirs = open_image(image, ANY_SIZE)
        return theirs.size == sample.image.size and same_picture(theirs, sample.image)
    return False


def _may_be_a_copy(sample: Sample, image: bytes, label: bytes, rules: LabelRules) -> bool:
    """The script's copies have the source's size, and no object that it lacks."""
    with contextlib.suppress(Rejected):
        classes = Counter(parse(label, sample.image.size, rules).labels.classes.tolist())
        in_source = Counter(sample.parsed.labels.classes.tolist())
        return classes <= in_source and open_image(image, ANY_SIZE).size == sample.image.size
    return False


def _read(path: str) -> bytes | None:
    return Path(path).read_bytes() if os.path.isfile(path) and not os.path.islink(path) else None


def _is_whole_jpeg(data: bytes) -> bool:
    if not (data.startswith(b"\xff\xd8") and data.endswith(b"\xff\xd9")):
        return False
    if has_zeroed_sector(data):  # a plain area can be coded as zeros too
        try:
            open_image(data, ANY_SIZE).checked()
        except Rejected:
            return False
    return True
