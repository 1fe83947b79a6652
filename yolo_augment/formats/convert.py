"""The one place that tells the label formats apart: any of them to labels, and labels to any of them."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from yolo_augment.common.errors import Rejected
from yolo_augment.common.geometry import Size
from yolo_augment.formats import coco_entry, objects, voc, yolo_rows, yolo_writer
from yolo_augment.formats.description import Classes
from yolo_augment.formats.yolo_text import read_rows
from yolo_augment.labels.details import as_polygons
from yolo_augment.labels.model import Fitted, LabelFormat, LabelKind, LabelRules, Labels

_READERS = {LabelFormat.COCO: coco_entry.read, LabelFormat.VOC: voc.read}


class Labelled(NamedTuple):
    """One image of the output."""

    labels: Labels
    size: Size
    file_name: str
    about: Mapping[str, Any]


def read_labels(
    data: bytes, label_format: LabelFormat, size: Size, rules: LabelRules, max_rows: int, keep_values: bool
) -> Fitted:
    """Read the labels of an image of this size. Raises Rejected with the place and the cause."""
    if label_format is not LabelFormat.YOLO:
        annotation = _READERS[label_format](data)
        if len(annotation.objects) > max_rows:
            raise Rejected(f"more than {max_rows:,} objects (MAX_LABEL_ROWS)")
        return objects.to_labels(annotation, size, rules, keep_values)
    fitted = yolo_rows.parse(data, size, rules, max_rows, keep_values)
    kind, count = fitted.labels.kind, len(fitted.labels.classes)
    if rules.written_as is LabelFormat.VOC and kind is not LabelKind.BOX and count:
        return fitted._replace(left_out={objects.OUTLINES if kind.is_outline else objects.KEYPOINTS: count})
    return fitted


def class_names_in(data: bytes, label_format: LabelFormat) -> set[str]:
    """For a format that goes by names. Raises Rejected."""
    return {each.name for each in _READERS[label_format](data).objects}


def classes_in(data: bytes, label_format: LabelFormat, rules: LabelRules, max_rows: int) -> set[float]:
    """Return the numbers of the classes that labels use. Raises Rejected."""
    if label_format is LabelFormat.YOLO:
        return {row[0] for row in read_rows(data, max_rows).values()}
    found = _READERS[label_format](data).objects
    return {
        rules.numbers.get(each.name, -1) for each in found if rules.written_as is LabelFormat.COCO or not each.is_crowd
    }


def write_labels(images: Sequence[Labelled], rules: LabelRules) -> list[bytes]:
    """Return each image's label file. Give it many at once."""
    if rules.written_as is LabelFormat.YOLO:
        labels = [as_polygons(image.labels) if rules.keeps_outlines else image.labels for image in images]
        return yolo_writer.to_texts(labels, rules)
    files, classes = [], Classes(rules.written_names)
    for labels_of_one, size, file_name, about in images:
        names = list(map(classes.name, labels_of_one.classes.tolist()))
        if rules.written_as is LabelFormat.COCO:
            files.append(coco_entry.write(labels_of_one, names, size, about))
        else:
            files.append(voc.write(labels_of_one, names, size, about, file_name))
    return files
