"""What COCO and Pascal VOC have in common: named objects in pixels. Turn them into labels that the output can hold."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from yolo_augment.common.errors import Rejected
from yolo_augment.common.geometry import Size
from yolo_augment.labels import details, polygons, rle
from yolo_augment.labels.clip import SLIVER, fit_to_frame
from yolo_augment.labels.model import Details, Fitted, LabelFormat, LabelKind, LabelRules, Labels

OUTLINES, KEYPOINTS, CROWDS = "outlines", "keypoints", "crowds"
_SAYS_NOTHING: tuple[object, ...] = (0, "", "0", "Unspecified", "Unknown", "False", None, [], {})


class Object(NamedTuple):
    name: str
    box: Sequence[float]  # left, top, right, bottom; or empty, if only its segmentation is given
    attributes: Mapping[str, Any]
    rings: Sequence[Sequence[float]] = ()  # each is x, y, x, y and so on
    rle: Mapping[str, Any] | None = None
    keypoints: Sequence[float] = ()  # x, y and visibility for each
    is_crowd: bool = False
    area: float | None = None


class Annotation(NamedTuple):
    """All that is said about one image."""

    size: tuple[float, float] | None
    objects: list[Object]
    about: Mapping[str, Any]


def class_name(text: object) -> str:
    return " ".join(str(text).split())


def to_labels(annotation: Annotation, size: Size, rules: LabelRules, keep_values: bool) -> Fitted:
    """Raises Rejected with the object and the cause."""
    _check_size(annotation.size, size)
    left_out = _left_out(annotation, rules)
    holds_crowds = rules.written_as is LabelFormat.COCO
    objects = [_unrotated(_boxed(each, size)) for each in annotation.objects if holds_crowds or not each.is_crowd]
    given = _as_labels(objects, size, rules)
    _check_boxes(given, objects, size)
    if any(each.rings for each in given.details) and rules.written_as is not LabelFormat.COCO:
        given = details.with_rings(given, details.ring_points(given.details)[0], np.ones(len(objects)))
    return fit_to_frame(given, size, keep_values)._replace(left_out=left_out, about=annotation.about)


def _check_size(stated: tuple[float, float] | None, size: Size) -> None:
    if stated and all(stated) and stated != size:
        what = f"the annotation is for an image of {stated[0]:g}x{stated[1]:g}, but this one is {size[0]}x{size[1]}"
        if stated == size[::-1]:
            raise Rejected(f"{what}, once upright; was it labelled without its EXIF rotation?")
        raise Rejected(f"{what}; was it resized after labelling?")


def _left_out(annotation: Annotation, rules: LabelRules) -> Counter[str]:
    counts: Counter[str] = Counter()
    is_coco, is_voc = rules.written_as is LabelFormat.COCO, rules.written_as is LabelFormat.VOC
    holds_outlines = (rules.keeps_outlines or rules.kind is LabelKind.OBB) and not is_voc
    for each in annotation.objects:
        if each.is_crowd and not is_coco:
            counts[CROWDS] += 1
            continue
        counts[OUTLINES] += bool(each.rings or each.rle) and not holds_outlines
        counts[KEYPOINTS] += any(each.keypoints[2::3]) and (rules.kind is not LabelKind.POSE or is_voc)
        if not (is_coco or is_voc):
            counts.update(f"`{key}`" for key, value in each.attributes.items() if _says_something(value))
    if not (is_coco or is_voc):
        counts["image attributes"] += _says_something(annotation.about)
    return +counts


def _says_something(value: Any) -> bool:
    return any(map(_says_something, value.values())) if isinstance(value, dict) else value not in _SAYS_NOTHING


def _boxed(each: Object, size: Size) -> Object:
    if each.box:
        return each
    points = np.concatenate(_rings(each, size) or [np.zeros((1, 2))]) * size
    return each._replace(box=[*points.min(0), *points.max(0)])


def _unrotated(each: Object) -> Object:
    """CVAT states a rotated box as an upright one and an angle."""
    more = each.attributes.get("attributes")
    if not isinstance(more, dict) or not (degrees := number(more.get("rotation") or 0, "rotation")) % 360 or each.rings:
        return each
    left, top, right, bottom = each.box
    corners = cv2.boxPoints((((left + right) / 2, (top + bottom) / 2), (right - left, bottom - top), degrees))
    attributes = {**each.attributes, "attributes": more | {"rotation": 0.0}}
    return each._replace(
        box=[*corners.min(0), *corners.max(0)], rings=[corners.ravel().tolist()], attributes=attributes
    )


def number(value: Any, what: str) -> float:
    try:
        result = float(value.replace(",", ".") if isinstance(value, str) else value)
    except (TypeError, ValueError, OverflowError):
        result = np.nan
    if not abs(result) < 1e9:
        raise Rejected(f"{what} is {value!r:.60}, where a number belongs")
    return result


def _as_labels(objects: Sequence[Object], size: Size, rules: LabelRules) -> Labels:
    count, numbers = len(objects), rules.numbers
    if unknown := [each.name for each in objects if each.name not in numbers]:
        raise Rejected(f"the class {unknown[0]!r} was added while the dataset was being read")
    classes = np.array([numbers[each.name] for each in objects], int)
    boxes = np.array([each.box for each in objects], float).reshape(count, 4) / (size * 2)
    kind = rules.kind if rules.kind in (LabelKind.POSE, LabelKind.OBB) else LabelKind.BOX
    labels = Labels(kind, classes, boxes, np.empty((0, 2)), np.empty(0, int), np.empty((count, 0)))
    if rules.keeps_outlines or rules.written_as is not LabelFormat.YOLO:
        labels = labels._replace(details=tuple(_details(each, size, rules) for each in objects))
    if kind is LabelKind.OBB:
        points = np.array([_oriented_box(each, size) for each in objects]).reshape(-1, 2)
        point_rows = np.arange(count).repeat(4)
        return labels._replace(boxes=polygons.bounds(points, point_rows, count), points=points, point_rows=point_rows)
    if kind is LabelKind.POSE and rules.kpt_shape:
        keypoints = _keypoints(objects, rules.kpt_shape[0])
        points, point_rows = keypoints[..., :2].reshape(-1, 2) / size, np.arange(count).repeat(rules.kpt_shape[0])
        return labels._replace(points=points, point_rows=point_rows, visibility=keypoints[..., 2])
    return labels


def _details(each: Object, size: Size, rules: LabelRules) -> Details:
    plain = Details(each.attributes, is_crowd=each.is_crowd, area=each.area, keypoint_count=len(each.keypoints) // 3)
    if not rules.keeps_outlines:
        return plain
    if each.rle and rules.written_as is LabelFormat.COCO:
        return plain._replace(rle=_checked_rle(each.rle, size))
    return plain._replace(rings=_rings(each, size))


def _rings(each: Object, size: Size) -> tuple[np.ndarray, ...]:
    if each.rle:
        return tuple(rle.outlines(rle.decode(_checked_rle(each.rle, size))))
    rings = [np.array(ring, float).reshape(-1, 2) / size for ring in each.rings if len(ring) >= 6]
    return tuple(ring for ring in rings if np.ptp(ring, axis=0).all())


def _checked_rle(code: Mapping[str, Any], size: Size) -> Mapping[str, Any]:
    if code.get("size") != [size[1], size[0]]:
        raise Rejected(f"an RLE segmentation has the size {code.get('size')!r:.40}, not the image's {list(size[::-1])}")
    try:
        rle.runs(code)
    except (KeyError, TypeError, ValueError, OverflowError):
        raise Rejected("an RLE segmentation is damaged: its counts do not fill the image") from None
    return code


def _oriented_box(each: Object, size: Size) -> np.ndarray:
    if not (rings := _rings(each, size)):
        return details.corners_of(np.divide(each.box, size * 2))
    return np.asarray(cv2.boxPoints(cv2.minAreaRect((np.concatenate(rings) * size).astype(np.float32))) / size)


def _keypoints(objects: Sequence[Object], most: int) -> np.ndarray:
    table = np.zeros((len(objects), most * 3))
    for row, each in zip(table, objects):
        if len(each.keypoints) % 3 or len(each.keypoints) > len(row):
            raise Rejected(f"a {each.name} has {len(each.keypoints)} keypoint values, where {len(row)} belong")
        row[: len(each.keypoints)] = each.keypoints
    if ((table[:, 2::3] < 0) | (table[:, 2::3] > 2)).any():
        raise Rejected("a keypoint's visibility is not 0, 1 or 2")
    return table.reshape(len(objects), most, 3)


def _check_boxes(labels: Labels, objects: Sequence[Object], size: Size) -> None:
    def refuse(faulty: np.ndarray | np.bool, cause: str) -> None:
        if faulty.any():
            each = objects[int(faulty.argmax())]
            raise Rejected(f"the {each.name} at {', '.join(f'{value:g}' for value in each.box)} {cause}")

    boxes, has_area = labels.boxes, (labels.extents > 0).all(1)
    refuse((labels.extents < -SLIVER).any(1), "has a negative width or height")
    outside = ((boxes[:, :2] >= 1 + SLIVER) | (boxes[:, 2:] <= -SLIVER)).any(1)
    refuse((outside & has_area) | (np.abs(boxes - 0.5) > 2).any(1), "lies outside the image")
    if (boxes * (size * 2) <= 1.5).all():
        refuse(has_area, "looks normalised; coordinates must be in pixels")
