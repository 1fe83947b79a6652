"""YOLO rows of every kind: parse, repair, move, clip, format.

Coordinates are shares of the upright image's width and height throughout. The rows of many copies are moved, clipped
and formatted together, because a NumPy or DALI call costs far more than one more row does.
"""

import functools
import itertools
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from nvidia.dali import fn, pipeline_def

KINDS = ("box", "polygon", "obb", "pose")
OUTLINES = {"squircle": 4.0, "ellipse": 2.0, "corners": np.inf}  # p in |x|^p + |y|^p = 1
MAX_CLASS = 999_999
ROUNDING = 1e-4  # an overhang this small comes from printing few decimals, and is not counted
UNSEEN = -0.001  # trainers take a keypoint with no visibility column as invisible only when it is negative
EDGES = ((0, 0.0, 1.0), (0, 1.0, -1.0), (1, 0.0, 1.0), (1, 1.0, -1.0))  # the frame: axis, position, inward direction


class LabelError(ValueError):
    """A label file that cannot be read with certainty."""


@dataclass(frozen=True)
class Rules:
    """How rows are read and moved."""

    kind: str
    outline: str
    min_visible: float
    min_pixels: float
    max_rows: int
    kpt_shape: Sequence[int] | None = None
    flip_idx: Sequence[int] | None = None
    class_count: int | None = None
    polygons_seen: bool = False  # rows elsewhere in the dataset vary in length, which only polygons do


class Labels(NamedTuple):
    """Rows of one kind."""

    kind: str
    classes: np.ndarray  # (rows,)
    boxes: np.ndarray  # (rows, 4): left, top, right, bottom
    points: np.ndarray  # (points, 2): the vertices, corners or keypoints of all rows, in order
    point_rows: np.ndarray  # (points,): the row that each point belongs to
    visibility: np.ndarray  # (rows, keypoints)

    def keep(self, wanted: np.ndarray) -> "Labels":
        if wanted.all():
            return self
        kept = wanted[self.point_rows]
        point_rows = (np.cumsum(wanted) - 1)[self.point_rows[kept]]
        return Labels(
            self.kind, self.classes[wanted], self.boxes[wanted], self.points[kept], point_rows, self.visibility[wanted]
        )


class Parsed(NamedTuple):
    labels: Labels
    clipped: int
    dropped: int


class Motion(NamedTuple):
    """What happens to one image's labels in one copy."""

    labels: Labels
    matrix: np.ndarray  # (2, 3), from shares of the source to shares of the copy
    size: tuple[int, int]  # the copy's width and height


class Moved(NamedTuple):
    text: bytes
    classes: list[int]
    clipped: int
    dropped: int


# ---- Parse and repair ----

_NOT_NUMERIC = re.compile(r"[^0-9.eE+\-\s]")


def parse(data: bytes, size: tuple[int, int], rules: Rules) -> Parsed:
    """Read the label file of an image of this size. Raises LabelError with the line and the cause."""
    lines = read_numbers(data, rules.max_rows)
    unique: dict[tuple[float, ...], int] = {}
    for line, row in lines.items():
        _check_class(line, row[0], rules)
        unique.setdefault(row, line)
    rows, line_numbers = list(unique), np.array(list(unique.values()), int)
    labels = _arrange(rows, line_numbers, _kind_of(unique, rules), rules)

    def refuse(bad: np.ndarray | np.bool, cause: str) -> None:
        if bad.any():
            raise LabelError(f"line {line_numbers[bad.argmax()]}: {cause}")

    boxes = labels.boxes
    refuse(~(np.abs(boxes - 0.5) <= 2).all(1), "looks like pixel coordinates; values must be shares from 0 to 1")
    extent = boxes[:, 2:] - boxes[:, :2]
    refuse((extent < 0).any(1), "the width or height is negative")
    solid = (extent > 0).all(1)
    refuse(solid & ((boxes[:, :2] >= 1) | (boxes[:, 2:] <= 0)).any(1), "lies wholly outside the image")
    if labels.kind == "pose":
        seen = labels.visibility
        far = (np.abs(labels.points - 0.5) > 2).any(1).reshape(seen.shape)
        refuse((far & (seen > 0)).any(1), "a keypoint looks like pixel coordinates; values must be from 0 to 1")
        refuse(((seen < 0) | (seen > 2)).any(1), "a keypoint's visibility is not 0, 1 or 2")
    overhangs = (np.abs(boxes - 0.5) > 0.5 + ROUNDING).any(1)
    if not (np.abs(boxes - 0.5) <= 0.5).all() or labels.kind == "pose":
        labels, visible = _clip(labels, np.tile(size, (len(rows), 1)))
        solid &= visible > 0
    solid &= (labels.boxes[:, 2:] - labels.boxes[:, :2] > 2e-6).all(1)  # or it would be written as zero
    return Parsed(labels.keep(solid), int((overhangs & solid).sum()), len(lines) - int(solid.sum()))


def read_numbers(data: bytes, max_rows: int) -> dict[int, tuple[float, ...]]:
    """The rows of a label file, by line number."""
    if b"\0" in data:
        raise LabelError("line 1: looks like UTF-16 or binary data; save it as UTF-8 text")
    text = data.decode("utf-8-sig", "replace")
    suspect = _NOT_NUMERIC.search(text.replace(",", "."))
    rows: dict[int, tuple[float, ...]] = {}
    for number, line in enumerate(text.splitlines(), 1):
        numeric = line.replace(",", ".")
        try:
            if suspect and _NOT_NUMERIC.search(numeric):  # float() would take nan, inf and 1_0
                raise ValueError
            row = tuple(map(float, numeric.split()))
        except ValueError:
            raise LabelError(f"line {number}: {_describe_text(line)}: {line[:60]!r}") from None
        if row:
            rows[number] = row
            if len(rows) > max_rows:
                raise LabelError(f"line {number}: more than {max_rows:,} rows (MAX_LABEL_ROWS)")
    return rows


def _describe_text(line: str) -> str:
    if re.search(r"\b(nan|inf|infinity)\b", line, re.IGNORECASE):
        return "holds NaN or infinity"
    if re.match(r"\s*[^\W\d]", line):
        return "starts with a word, like a class name or a header, where a class number belongs"
    if re.search(r";|,\s|,\S*,", line):
        return "values are separated by commas or semicolons, not spaces"
    return "holds something that is not a number"


def _check_class(line: int, value: float, rules: Rules) -> None:
    if not (0 <= value <= MAX_CLASS and value.is_integer()):
        raise LabelError(f"line {line}: the class, {value:g}, is not a whole number from 0 to {MAX_CLASS:,}")
    if rules.class_count is not None and value >= rules.class_count:
        raise LabelError(f"line {line}: class {value:g}, but the data.yaml names only {rules.class_count} classes")


def _kind_of(lines: dict[tuple[float, ...], int], rules: Rules) -> str:
    """The kind that these rows are, after making sure that each row has the columns for it."""
    kind = rules.kind
    long_rows = [row for row in lines if len(row) > 6]
    if kind in ("auto", "polygon"):
        if kind == "auto" and long_rows and not rules.polygons_seen and (doubt := _doubt(long_rows)):
            raise LabelError(f"line {lines[long_rows[0]]}: {doubt}")
        kind = "polygon" if long_rows else "box"
    keypoints, depth = rules.kpt_shape or (0, 0)
    columns = {"box": 5, "polygon": 0, "obb": 9, "pose": 5 + keypoints * depth}[kind]
    for row, line in lines.items():
        if columns and len(row) != columns:
            hint = "; the last looks like a confidence score or a track id" if len(row) == columns + 1 else ""
            raise LabelError(f"line {line}: {len(row)} columns, where {kind} rows have {columns}{hint}")
        if not columns and (len(row) < 5 or len(row) % 2 == 0):
            raise LabelError(f"line {line}: {len(row)} columns, where a polygon has a class and then x y pairs")
    return kind


def _doubt(rows: list[tuple[float, ...]]) -> str | None:
    """Why these rows might be something other than polygons."""
    if len({len(row) for row in rows}) > 1:
        return None
    table = np.array(rows)
    columns = table.shape[1]
    if columns == 9:
        return (
            "9 columns can be a four-point polygon or an oriented box; "
            "settle it with --label-kind polygon or --label-kind obb (LABEL_KIND), or with KPT_SHAPE for keypoints"
        )
    if columns == 7:
        return (
            "7 columns can be a triangle, a box with one keypoint, or a box with a score and a track id; "
            "settle it with --label-kind polygon or --kpt-shape 1 2, or remove the last two columns"
        )
    shapes = [f"--kpt-shape {(columns - 5) // depth} {depth}" for depth in (3, 2) if _fits_keypoints(table, depth)]
    options = " or ".join(shapes + ["--label-kind polygon"] * (columns % 2))
    cause = f"{columns} columns look like a box with keypoints; settle it with {options} (or kpt_shape in data.yaml)"
    return cause if shapes else None


@np.errstate(all="ignore")  # values such as 1e999 are refused afterwards
def _fits_keypoints(table: np.ndarray, depth: int) -> bool:
    """Whether, read as a box and keypoints, these rows have visibility flags or most points in their box."""
    if (table.shape[1] - 5) % depth:
        return False
    points = table[:, 5:].reshape(len(table), -1, depth)
    in_box = (np.abs(points[..., :2] - table[:, None, 1:3]) <= table[:, None, 3:5] * 0.6).all(2)
    flagged = depth == 3 and np.isin(points[..., 2], (0, 1, 2)).all()
    return bool(flagged or (in_box | (points[..., :2] <= 0).all(2)).mean() >= 0.5)


@np.errstate(all="ignore")  # values such as 1e999 are refused afterwards
def _arrange(rows: list[tuple[float, ...]], line_numbers: np.ndarray, kind: str, rules: Rules) -> Labels:
    classes = np.array([row[0] for row in rows], int)
    no_keypoints = np.empty((len(rows), 0))
    if kind in ("polygon", "obb"):
        rings = [row[1:] if len(row) > 5 else _box_as_ring(line, *row[1:]) for row, line in zip(rows, line_numbers)]
        points = np.concatenate([(), *rings]).reshape(-1, 2)
        point_rows = np.repeat(np.arange(len(rows)), [len(ring) // 2 for ring in rings])
        return Labels(kind, classes, _bounds(points, point_rows, len(rows)), points, point_rows, no_keypoints)
    count, depth = rules.kpt_shape if kind == "pose" and rules.kpt_shape else (0, 3)
    table = np.array(rows).reshape(len(rows), 5 + count * depth)
    centres, halves = table[:, 1:3], table[:, 3:5] / 2
    keypoints = table[:, 5:].reshape(len(rows), count, depth)
    visibility = keypoints[..., 2] if depth == 3 else np.where((keypoints > 0).any(2), 2.0, 0.0)
    boxes = np.concatenate([centres - halves, centres + halves], 1)
    return Labels(
        kind, classes, boxes, keypoints[..., :2].reshape(-1, 2), np.arange(len(rows)).repeat(count), visibility
    )


def _box_as_ring(line: int, x: float, y: float, width: float, height: float) -> tuple[float, ...]:
    """Trainers refuse a file that mixes boxes with polygons, so such a box becomes a polygon."""
    if width < 0 or height < 0:
        raise LabelError(f"line {line}: the width or height is negative")
    left, top, right, bottom = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    return left, top, right, top, right, bottom, left, bottom


# ---- Move ----

_DALI_BATCH = 256
_idle_pipelines: dict[int, Any] = {}  # by process id, as a pipeline's threads do not survive a fork


def _label_pipeline() -> Any:
    @pipeline_def(batch_size=_DALI_BATCH, num_threads=1, device_id=None, prefetch_queue_depth=1)
    def graph() -> Any:
        boxes, mirrored, matrix = (fn.external_source(name=name) for name in ("boxes", "mirrored", "matrix"))
        return fn.coord_transform(fn.bb_flip(boxes, ltrb=True, horizontal=mirrored), MT=matrix)

    return graph(exec_async=False, exec_pipelined=False)


def _transform(boxes: list[np.ndarray], matrices: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    """Each box's centre and its two half-sides after the move, as (boxes, 3, 2)."""
    # bb_flip does the mirroring, so take it out of the matrix: x becomes 1 - x.
    x_axis, y_axis, shift = matrices.transpose(2, 0, 1)
    shift = shift + x_axis * mirrored[:, None]
    x_axis = np.where(mirrored[:, None], -x_axis, x_axis)
    weights = np.zeros((len(boxes), 6, 5), np.float32)
    weights[:, 0:2] = np.stack([x_axis / 2, y_axis / 2, x_axis / 2, y_axis / 2, shift], 2)
    weights[:, 2:4, 0], weights[:, 2:4, 2] = -x_axis / 2, x_axis / 2
    weights[:, 4:6, 1], weights[:, 4:6, 3] = -y_axis / 2, y_axis / 2
    results = []
    for start in range(0, len(boxes), _DALI_BATCH):
        part = slice(start, start + _DALI_BATCH)
        pipeline = _idle_pipelines.pop(os.getpid(), None) or _label_pipeline()
        (moved,) = pipeline.run(boxes=boxes[part], mirrored=mirrored[part].astype(np.int32), matrix=weights[part])
        _idle_pipelines[os.getpid()] = pipeline  # not after a failure, which leaves it unusable
        results.append(np.concatenate([moved.at(index) for index in range(len(moved))], dtype=float))
    return np.concatenate(results).reshape(-1, 3, 2)


def move(motions: Sequence[Motion], rules: Rules) -> list[Moved]:
    """The label file of each copy."""
    results = [Moved(b"", [], 0, 0)] * len(motions)
    for kind in KINDS:
        chosen = [i for i, motion in enumerate(motions) if motion.labels.kind == kind and len(motion.labels.classes)]
        if chosen:
            for index, moved in zip(chosen, _move_alike([motions[i] for i in chosen], rules)):
                results[index] = moved
    return results


def _move_alike(motions: list[Motion], rules: Rules) -> list[Moved]:
    parts = [motion.labels for motion in motions]
    kind = parts[0].kind
    row_counts, point_counts = np.array([(len(part.boxes), len(part.points)) for part in parts]).T
    copy_of_row = np.arange(len(parts)).repeat(row_counts)
    matrices = np.array([motion.matrix for motion in motions])
    sizes = np.array([motion.size for motion in motions])[copy_of_row]
    mirrored = matrices[:, 0, 0] * matrices[:, 1, 1] < matrices[:, 0, 1] * matrices[:, 1, 0]

    # A point travels as a box of no size, so every kind takes the same two operators.
    as_boxes = {
        key: np.concatenate([part.boxes, part.points.take([0, 1, 0, 1], 1)]).astype(np.float32, order="C")
        for key, part in {id(part): part for part in parts}.items()
    }
    moved = _transform([as_boxes[id(part)] for part in parts], matrices, mirrored)
    is_box = np.tile([True, False], len(parts)).repeat(np.stack([row_counts, point_counts], 1).ravel())
    frames, points = moved[is_box], moved[:, 0][~is_box]
    first_rows = np.cumsum(row_counts) - row_counts
    point_rows = np.concatenate([part.point_rows for part in parts]) + first_rows.repeat(point_counts)
    visibility = np.concatenate([part.visibility for part in parts])

    if kind == "pose" and rules.flip_idx:
        swap, keypoints = mirrored[copy_of_row], points.reshape(len(frames), -1, 2)
        keypoints[swap] = keypoints[swap][:, rules.flip_idx]
        visibility[swap] = visibility[swap][:, rules.flip_idx]
    if kind == "obb":
        points = _corners(*_rectangles(points, sizes), sizes)
    if kind in ("box", "pose"):
        dual = 1 / (1 - 1 / OUTLINES[rules.outline])  # how far the outline reaches is this norm of its half-sides
        reach = (np.abs(frames[:, 1]) ** dual + np.abs(frames[:, 2]) ** dual) ** (1 / dual)
        boxes = np.concatenate([frames[:, 0] - reach, frames[:, 0] + reach], 1)
    else:
        boxes = _bounds(points, point_rows, len(frames))
    classes = np.concatenate([part.classes for part in parts])
    labels, visible = _clip(Labels(kind, classes, boxes, points, point_rows, visibility), sizes)
    if kind in ("box", "pose"):
        _clip_rotated_boxes(labels.boxes, visible, frames, rules.outline)

    pixels = ((labels.boxes[:, 2:] - labels.boxes[:, :2]) * sizes).min(1)
    kept = (visible > 0) & (visible >= rules.min_visible) & (pixels >= max(rules.min_pixels - 1e-3, 0.1))
    kept_counts = np.bincount(copy_of_row[kept], minlength=len(parts))
    clipped = np.bincount(copy_of_row[kept & (visible < 1 - ROUNDING)], minlength=len(parts)).tolist()
    labels = labels.keep(kept)
    texts, kept_classes = _format(labels, kept_counts, rules), labels.classes.tolist()
    return [
        Moved(text, kept_classes[end - count : end], cut, total - count)
        for text, end, count, cut, total in zip(
            texts, np.cumsum(kept_counts).tolist(), kept_counts.tolist(), clipped, row_counts.tolist()
        )
    ]


# ---- Clip ----


def _clip(labels: Labels, sizes: np.ndarray) -> tuple[Labels, np.ndarray]:
    """The labels cut to the frame, and the share of each row that is left."""
    count, points, point_rows = len(labels.boxes), labels.points, labels.point_rows
    crossing = (np.abs(labels.boxes - 0.5) > 0.5 + 1e-6).any(1)
    cut, visible = crossing[point_rows], np.ones(count)
    if labels.kind in ("box", "pose"):
        boxes = labels.boxes.clip(0, 1)
        visible = _share(*((both[:, 2] - both[:, 0]) * (both[:, 3] - both[:, 1]) for both in (boxes, labels.boxes)))
        in_frame = (np.abs(points - 0.5) <= 0.5 + ROUNDING).all(1).reshape(labels.visibility.shape)
        return labels._replace(boxes=boxes, points=points.clip(0, 1), visibility=labels.visibility * in_frame), visible
    whole = _areas(points[cut], point_rows[cut], count)
    if labels.kind == "obb":
        left, left_rows = _fit_rectangles(points[cut], sizes[crossing]), point_rows[cut]
    else:
        left, left_rows = _drop_spurs(*_clip_rings(points[cut], point_rows[cut]))
    visible[crossing] = _share(_areas(left, left_rows, count), whole)[crossing]
    point_rows = np.concatenate([point_rows[~cut], left_rows])
    order = np.argsort(point_rows, kind="stable")
    points, point_rows = np.concatenate([points[~cut], left]).take(order, 0).clip(0, 1), point_rows[order]
    return labels._replace(boxes=_bounds(points, point_rows, count), points=points, point_rows=point_rows), visible


def _clip_rotated_boxes(boxes: np.ndarray, visible: np.ndarray, frames: np.ndarray, outline: str) -> None:
    """Where the frame cuts a rotated box, clip its outline as a polygon: what is left is often much tighter."""
    rotated = (np.abs(frames[:, 1:]).min(2) > 1e-7).any(1)
    chosen = np.flatnonzero(rotated & (visible > 0) & (visible < 1))
    rings = frames[chosen, :1] + _unit_outline(outline) @ frames[chosen, 1:]
    points, point_rows = rings.reshape(-1, 2), np.arange(len(chosen)).repeat(rings.shape[1])
    left = _clip_rings(points, point_rows)
    boxes[chosen] = _bounds(*left, len(chosen))
    visible[chosen] = _share(_areas(*left, len(chosen)), _areas(points, point_rows, len(chosen)))


@functools.cache
def _unit_outline(outline: str) -> np.ndarray:
    power = OUTLINES[outline]
    angles = np.linspace(0, 2 * np.pi, 8 if outline == "corners" else 64, endpoint=False)
    rays = np.stack([np.cos(angles), np.sin(angles)], 1)
    rays = np.sign(rays) * np.abs(rays) ** (0.5 + 1 / power)  # more vertices where the outline bends most
    return rays / np.linalg.norm(rays, power, axis=1, keepdims=True)


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return part / np.maximum(whole, 1e-30)


def _ring_starts(point_rows: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.concatenate([point_rows[:1] >= 0, point_rows[1:] != point_rows[:-1]]))


def _successors(point_rows: np.ndarray) -> np.ndarray:
    """The index of the next point around each ring."""
    starts, successors = _ring_starts(point_rows), np.arange(1, len(point_rows) + 1)
    successors[np.concatenate([starts[1:], starts[:1]]) - 1] = starts
    return successors


def _bounds(points: np.ndarray, point_rows: np.ndarray, count: int) -> np.ndarray:
    boxes, starts = np.zeros((count, 4)), _ring_starts(point_rows)
    boxes[point_rows[starts]] = np.hstack([np.minimum.reduceat(points, starts), np.maximum.reduceat(points, starts)])
    return boxes


def _areas(points: np.ndarray, point_rows: np.ndarray, count: int) -> np.ndarray:
    after = points.take(_successors(point_rows), 0)
    return np.abs(np.bincount(point_rows, points[:, 0] * after[:, 1] - points[:, 1] * after[:, 0], count)) / 2


def _clip_rings(points: np.ndarray, point_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sutherland-Hodgman clipping, for all rings at once."""
    for axis, position, inward in EDGES:
        depth = (points[:, axis] - position) * inward
        inside = depth >= 0
        if inside.all():
            continue
        successors = _successors(point_rows)
        start = np.flatnonzero(depth * depth[successors] < 0)
        end = successors[start]
        along = depth[start] / (depth[start] - depth[end])
        crossings = points[start] + along[:, None] * (points[end] - points[start])
        crossings[:, axis] = position
        repeats = inside.astype(np.intp)
        repeats[start] += 1
        taken = np.arange(len(points)).repeat(repeats)
        points, point_rows = points.take(taken, 0), point_rows[taken]
        points[np.searchsorted(taken, start, "right") - 1] = crossings
    return points, point_rows


def _drop_spurs(points: np.ndarray, point_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Clipping a concave ring can leave lines of no width along the frame, which would widen its box."""
    for axis, position, _ in EDGES * 2:
        on_edge = points[:, axis] == position
        if np.count_nonzero(on_edge) > 2:
            successors = _successors(point_rows)
            needed = np.ones(len(points), bool)
            needed[successors[on_edge & on_edge[successors] & on_edge[successors[successors]]]] = False
            if not needed.all():
                points, point_rows = points[needed], point_rows[needed]
    return points, point_rows


def _rectangles(points: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Around each four corners, the rectangle along their long sides: its unit axes, and its span on each in pixels."""
    corners = points.reshape(-1, 4, 2) * sizes[:, None]
    a, b, c, d = (corners @ (1, 1j)).T
    first, second = b - a + c - d, d - a + c - b
    turn = np.where((first.conj() * second).imag < 0, -1j, 1j)
    direction = np.exp(1j * np.angle(np.where(abs(first) >= abs(second), first, second / turn)))
    axes = np.stack([direction, direction * turn], 1).view(float).reshape(-1, 2, 2)
    along = axes @ corners.transpose(0, 2, 1)
    return axes, np.stack([along.min(2), along.max(2)], 2)


def _corners(axes: np.ndarray, spans: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    along = np.stack([spans[:, 0, [0, 1, 1, 0]], spans[:, 1, [0, 0, 1, 1]]], 2)
    return (along @ axes / sizes[:, None]).reshape(-1, 2)


def _fit_rectangles(points: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Shorten oriented boxes until they lie in the frame, keeping the angle and as much area as each edge allows."""
    axes, spans = _rectangles(points, sizes)
    for axis, position, inward in EDGES:
        slopes = axes[:, :, axis] * inward
        lengths = spans[..., 1] - spans[..., 0]
        reaches = np.abs(slopes) * lengths  # how far each side runs towards this edge
        deepest = (slopes[..., None] * spans).max(2).sum(1) - position * inward * sizes[:, axis]
        room = deepest.clip(0, reaches.sum(1))
        first = (room / 2).clip(room - reaches[:, 1], reaches[:, 0])
        excess = reaches - np.stack([first, room - first], 1)
        trims = np.minimum(excess / np.maximum(np.abs(slopes), 1e-9), lengths)
        spans[..., 0] += trims * (slopes > 0)
        spans[..., 1] -= trims * (slopes <= 0)
    return _corners(axes, spans, sizes)


# ---- Format ----

_MICRO = 1_000_000
_HEADS = np.array([b" 0.", b" 1.", b" 2.", b" -0."], "S4").view(np.uint32)
_TRIPLES = np.array([b"%03d" % value for value in range(1000)], "S4").view(np.uint32)
_NEWLINE = np.array(b"\n", "S4").view(np.uint32)


def to_text(labels: Labels, rules: Rules) -> bytes:
    """The plain form that every trainer reads: integer class, six decimals, single spaces, LF."""
    return _format(labels, np.array([len(labels.classes)]), rules)[0] if len(labels.classes) else b""


def _format(labels: Labels, rows_per_file: np.ndarray, rules: Rules) -> list[bytes]:
    count = len(labels.classes)
    if not count:
        return [b""] * len(rows_per_file)
    if labels.kind in ("polygon", "obb"):
        values = np.rint(labels.points * _MICRO)
        ends = np.cumsum(np.bincount(labels.point_rows, minlength=count) * 2)
    else:
        low, high = labels.boxes[:, :2] * _MICRO, labels.boxes[:, 2:] * _MICRO
        centres = np.rint((low + high) / 2)
        room = 2 * np.minimum(centres, _MICRO - centres)  # rounding must not push a side over the edge
        columns = [centres, np.minimum(np.rint(high - low), room)]
        if labels.kind == "pose" and rules.kpt_shape:
            depth, seen = rules.kpt_shape[1], labels.visibility[..., None]
            points = np.where(seen > 0, labels.points.reshape(count, -1, 2), 0 if depth == 3 else UNSEEN)
            columns.append(np.rint(np.concatenate([points, seen], 2)[..., :depth] * _MICRO).reshape(count, -1))
        values = np.concatenate(columns, 1)
        ends = np.arange(1, count + 1) * values.shape[1]

    # Printing floats one by one would cost more than all the geometry. Instead each number fills a cell of fixed width
    # from tables, with room for a class before it and a newline after it, and the padding is then deleted.
    micros = values.ravel().astype(np.int32)
    thousandths, rest = np.divmod(np.abs(micros), 1000)
    cells = np.zeros((len(micros), 6), np.uint32)
    cells[:, 2] = _HEADS[np.where(micros < 0, -1, thousandths // 1000)]
    cells[:, 3], cells[:, 4] = _TRIPLES[thousandths % 1000], _TRIPLES[rest]
    starts = np.concatenate([[0], ends])
    classes, which = np.unique(labels.classes, return_inverse=True)
    cells[starts[:-1], :2] = classes.astype("S8").view(np.uint32).reshape(-1, 2)[which]
    cells[ends - 1, 5] = _NEWLINE
    cuts = [0, *starts[np.cumsum(rows_per_file)].tolist()]
    return [cells[start:end].tobytes().translate(None, b"\0") for start, end in itertools.pairwise(cuts)]
