"""Read and write one image's COCO entry: its size, and its annotations with class names in place of ids."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
import numpy as np

from yolo_augment.common.errors import Rejected
from yolo_augment.common.geometry import Size
from yolo_augment.formats.coco_file import NAME_KEY
from yolo_augment.formats.objects import Annotation, Object, number
from yolo_augment.formats.yolo_text import MAX_POINTS
from yolo_augment.labels import details, polygons, rle
from yolo_augment.labels.model import Details, LabelKind, Labels

DECIMALS = 3


class Entry(msgspec.Struct):
    image: dict[str, Any]
    annotations: list[dict[str, Any]]


def read(data: bytes) -> Annotation:
    """Raises Rejected with the annotation and the cause."""
    try:
        entry = msgspec.json.decode(data, type=Entry)
    except msgspec.DecodeError as error:
        raise Rejected(f"not a COCO entry: {error}") from None
    width, height = (number(entry.image.pop(key, 0) or 0, key) for key in ("width", "height"))
    objects = []
    for place, annotation in enumerate(entry.annotations, 1):
        try:
            objects.append(_object(annotation))
        except (Rejected, msgspec.ValidationError) as error:
            raise Rejected(f"its annotation {place}: {error}") from None
    return Annotation((width, height), objects, entry.image)


def _object(annotation: dict[str, Any]) -> Object:
    if NAME_KEY not in annotation:
        raise Rejected(f"category_id {annotation.get('category_id')!r:.40} is not among the categories")
    name, segmentation = annotation.pop(NAME_KEY), annotation.pop("segmentation", None) or []
    code = segmentation if isinstance(segmentation, dict) else None
    rings = [] if code else _rings(segmentation)
    keypoints = _numbers(annotation.pop("keypoints", None) or [], "keypoints")
    annotation.pop("num_keypoints", None)
    is_crowd = bool(number(annotation.pop("iscrowd", 0) or 0, "iscrowd"))
    area = annotation.pop("area", None)
    box = _box(_numbers(annotation.pop("bbox", None) or [], "bbox"), rings, code)
    return Object(name, box, annotation, rings, code, keypoints, is_crowd, area if type(area) in (int, float) else None)


def _numbers(values: Any, what: str) -> list[float]:
    try:
        return msgspec.convert(values, list[float])
    except msgspec.ValidationError:
        if not isinstance(values, list):
            raise Rejected(f"{what} is {values!r:.60}, where a list of numbers belongs") from None
        return [number(value, f"a value of {what}") for value in values]


def _rings(segmentation: Any) -> list[list[float]]:
    is_nested = isinstance(segmentation, list) and all(isinstance(ring, list) for ring in segmentation)
    rings = [_numbers(ring, "segmentation") for ring in (segmentation if is_nested else [segmentation]) if ring]
    if any(len(ring) % 2 or len(ring) > 2 * MAX_POINTS for ring in rings):
        raise Rejected(f"a polygon must be x, y pairs, and at most {MAX_POINTS:,} of them")
    return rings


def _box(bbox: Sequence[float], rings: Sequence[Sequence[float]], code: Mapping[str, Any] | None) -> Sequence[float]:
    if len(bbox) == 4 and (any(bbox) or not (rings or code)):
        left, top, width, height = bbox
        return left, top, left + width, top + height
    if len(bbox) not in (0, 4) or not (rings or code):
        raise Rejected(f"bbox has {len(bbox)} values, where x, y, width and height belong")
    return ()


def write(labels: Labels, names: Sequence[str], size: Size, about: Mapping[str, Any]) -> bytes:
    """`names` has each row's class."""
    corners = labels.boxes * (size * 2)
    boxes = np.hstack([corners[:, :2], corners[:, 2:] - corners[:, :2]]).round(DECIMALS).tolist()
    keypoints = _keypoints(labels, size) if labels.kind is LabelKind.POSE else None
    annotations = []
    for row, rings in enumerate(details.outlines_of(labels)):
        each = labels.details[row] if labels.details else Details({}, keypoint_count=labels.visibility.shape[1])
        rings = tuple(ring * size for ring in rings)
        annotation = {
            **each.attributes,
            NAME_KEY: names[row],
            "bbox": boxes[row],
            "area": _area(each, rings, boxes[row]),
            "iscrowd": int(each.is_crowd),
            "segmentation": each.rle or [ring.round(DECIMALS).ravel().tolist() for ring in rings],
        }
        if keypoints is not None and each.keypoint_count:
            own = keypoints[row, : each.keypoint_count].tolist()
            annotation["keypoints"] = [value for x, y, seen in own for value in (x, y, round(seen))]
            annotation["num_keypoints"] = sum(seen > 0 for *_, seen in own)
        annotations.append(annotation)
    return msgspec.json.encode(Entry({**about, "width": size[0], "height": size[1]}, annotations)) + b"\n"


def _keypoints(labels: Labels, size: Size) -> np.ndarray:
    visibility = np.ceil(labels.visibility[..., None])
    points = (labels.points * size).round(DECIMALS).reshape(*labels.visibility.shape, 2)
    return np.concatenate([np.where(visibility > 0, points, 0), visibility], 2)


def _area(each: Details, rings: Sequence[np.ndarray], box: Sequence[float]) -> float:
    if each.area is not None:
        return each.area
    if each.rle:
        return rle.area(each.rle)
    return round(sum(map(polygons.area, rings)) if rings else box[2] * box[3], DECIMALS)
