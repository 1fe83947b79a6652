"""Move boxes and points through fn.bb_flip and fn.coord_transform: arrays in, arrays out.

Coordinates are normalised. This runs on DALI's CPU back end whatever renders the pixels, so labels are the same on
every device. Parsing, clipping and writing labels are in yolo_augment/labels and yolo_augment/formats.
"""

import functools
import os
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from nvidia.dali import fn, pipeline_def

OUTLINES = {"squircle": 4.0, "ellipse": 2.0, "corners": np.inf}  # p in |x|^p + |y|^p = 1
Operators = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]  # in_dali or in_numpy
_BATCH = 256
_idle_pipelines: dict[int, Any] = {}  # by process id, as a pipeline's threads do not survive a fork


class MovedBoxes(NamedTuple):
    """Boxes after a move, which has made them parallelograms."""

    centres: np.ndarray  # (boxes, 2)
    half_sides: np.ndarray  # (boxes, 2, 2): the vectors from the centre to the middle of the right and bottom sides

    def enclosing(self, outline: str) -> np.ndarray:
        """Return the upright box around the outline that is inscribed in each, as left, top, right, bottom."""
        dual = 1 / (1 - 1 / OUTLINES[outline])  # how far the outline reaches is this norm of the half-sides
        reach = (np.abs(self.half_sides[:, 0]) ** dual + np.abs(self.half_sides[:, 1]) ** dual) ** (1 / dual)
        return np.concatenate([self.centres - reach, self.centres + reach], 1)

    def outlines(self, outline: str, rows: np.ndarray) -> np.ndarray:
        """Return the inscribed outline of these boxes as polygons: (rows, vertices, 2)."""
        return self.centres[rows, None] + _unit_outline(outline) @ self.half_sides[rows]

    @property
    def is_rotated(self) -> np.ndarray:
        return (np.abs(self.half_sides).min(2) > 1e-7).any(1)


@pipeline_def(batch_size=_BATCH, num_threads=1, device_id=None, prefetch_queue_depth=1)
def box_graph() -> Any:
    boxes = fn.external_source(name="boxes")
    boxes = fn.bb_flip(boxes, ltrb=True, horizontal=fn.external_source(name="mirrored"))
    return fn.coord_transform(boxes, MT=fn.external_source(name="weights"))


def is_mirrored(matrices: np.ndarray) -> np.ndarray:
    """Return whether each 2x3 matrix swaps left and right: its determinant is negative."""
    return matrices[:, 0, 0] * matrices[:, 1, 1] < matrices[:, 0, 1] * matrices[:, 1, 0]


def in_dali(boxes: np.ndarray, counts: np.ndarray, mirrored: np.ndarray, weights: np.ndarray) -> np.ndarray:
    ends = np.cumsum(counts).tolist()
    samples = [boxes[start:end] for start, end in zip([0, *ends], ends)]
    moved = []
    for start in range(0, len(samples), _BATCH):
        batch = slice(start, start + _BATCH)
        moved += _run(samples[batch], mirrored[batch], weights[batch])
    return np.concatenate(moved)


def in_numpy(boxes: np.ndarray, counts: np.ndarray, mirrored: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The same two operators for a data loader's workers, which are forked from a process that has used CUDA."""
    boxes = np.where(mirrored.repeat(counts)[:, None], boxes[:, [2, 1, 0, 3]] * (-1, 1, -1, 1) + (1, 0, 1, 0), boxes)
    weights = weights.repeat(counts, 0)
    return np.einsum("nij,nj->ni", weights[..., :4], boxes) + weights[..., 4]


def move_boxes(
    boxes: np.ndarray, counts: np.ndarray, matrices: np.ndarray, operators: Operators = in_dali
) -> MovedBoxes:
    """Move the boxes of many images. Image `i` has the next `counts[i]` boxes, at least one, and `matrices[i]`."""
    mirrored = is_mirrored(matrices)
    moved = operators(boxes.astype(np.float32, order="C"), counts, mirrored, _weights(matrices, mirrored))
    vectors = moved.astype(float).reshape(-1, 3, 2)
    return MovedBoxes(centres=vectors[:, 0], half_sides=vectors[:, 1:])


def move_points(
    points: np.ndarray, counts: np.ndarray, matrices: np.ndarray, operators: Operators = in_dali
) -> np.ndarray:
    """Move the points of many images. Each travels as a box of no size, through the same two operators."""
    return move_boxes(np.concatenate([points, points], 1), counts, matrices, operators).centres


def _weights(matrices: np.ndarray, mirrored: np.ndarray) -> np.ndarray:
    """Return the 6x5 matrices that take (left, top, right, bottom, 1) to a moved centre and two half-sides."""
    x_axis, y_axis, shift = matrices.transpose(2, 0, 1)
    # bb_flip does the mirroring, so take it out of the matrix: x becomes 1 - x.
    shift = np.where(mirrored[:, None], shift + x_axis, shift)
    x_axis = np.where(mirrored[:, None], -x_axis, x_axis)
    zero = np.zeros_like(shift)
    centre = np.stack([x_axis / 2, y_axis / 2, x_axis / 2, y_axis / 2, shift], 2)
    half_width = np.stack([-x_axis / 2, zero, x_axis / 2, zero, zero], 2)
    half_height = np.stack([zero, -y_axis / 2, zero, y_axis / 2, zero], 2)
    return np.concatenate([centre, half_width, half_height], 1).astype(np.float32, order="C")


def _run(boxes: Sequence[np.ndarray], mirrored: np.ndarray, weights: np.ndarray) -> list[np.ndarray]:
    pipeline = _idle_pipelines.pop(os.getpid(), None) or box_graph(exec_async=False, exec_pipelined=False)
    (moved,) = pipeline.run(boxes=boxes, mirrored=mirrored.astype(np.int32), weights=weights)
    results = [moved.at(index).copy() for index in range(len(moved))]  # the next run overwrites its output
    _idle_pipelines[os.getpid()] = pipeline  # not after a failure, which leaves it unusable
    return results


@functools.cache
def _unit_outline(outline: str) -> np.ndarray:
    power = OUTLINES[outline]
    angles = np.linspace(0, 2 * np.pi, 8 if outline == "corners" else 64, endpoint=False)
    rays = np.stack([np.cos(angles), np.sin(angles)], 1)
    rays = np.sign(rays) * np.abs(rays) ** (0.5 + 1 / power)  # more vertices where the outline bends most
    return rays / np.linalg.norm(rays, power, axis=1, keepdims=True)
