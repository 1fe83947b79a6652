"""Draw labelled tiles, and lay them out on a sheet. Everything here is RGB."""

import colorsys
import functools
import itertools
import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import cv2
import numpy as np

from yolo_augment.common.geometry import Rect, Size
from yolo_augment.common.text import printable
from yolo_augment.labels import details
from yolo_augment.labels.masks import has_idle_alpha
from yolo_augment.labels.model import Labels

Colour = tuple[int, int, int]
TILE = 420  # the long side
GAP, LINE = 8, 19
PAPER, INK, FAINT = (24, 26, 31), (236, 238, 242), (160, 166, 178)
SMALL_OBJECT = 16  # pixels on a tile, below which the smallest object gets a close-up
SMALLEST_MARK = 6  # pixels; a smaller object gets a box of this size around it
NAME_SIZE = 11
MASK_OPACITY = 0.5
_PALETTE = ("ff3b5c", "18d7f5", "ffd21f", "7dff4d", "ff6bf1", "ff922b", "7c8cff", "2ef2b4")


class Cell(NamedTuple):
    tile: np.ndarray
    heading: str
    caption: str


def class_colour(number: int) -> Colour:
    if number < len(_PALETTE):
        red, green, blue = bytes.fromhex(_PALETTE[number])
        return red, green, blue
    hue, saturation = number * 0.618034 % 1, 0.55 + 0.15 * (number % 3)  # golden steps keep hues apart
    red, green, blue = (round(255 * level) for level in colorsys.hsv_to_rgb(hue, saturation, 1))
    return red, green, blue


def with_mask(image: np.ndarray, mask: np.ndarray, is_soft: bool) -> np.ndarray:
    """Tint the pixels where a mask is not 0: a colour for each value, or for a soft one as strongly as its value."""
    mask = mask[..., :-1] if has_idle_alpha(mask) else mask
    if is_soft:
        levels = mask if mask.ndim == 2 else mask[..., -1]
        tint, weight = np.array(class_colour(0)), levels / (np.iinfo(levels.dtype).max if levels.dtype != bool else 1)
    else:
        values = mask.astype(np.int64) if mask.ndim == 2 else mask @ 256 ** np.arange(mask.shape[2])
        distinct, which = np.unique(values, return_inverse=True)
        tint, weight = np.array([class_colour(value) for value in distinct.tolist()], np.uint8)[which], values > 0
    return np.asarray(image + (tint.astype(np.float32) - image) * (MASK_OPACITY * weight[..., None])).astype(np.uint8)


def tile(
    image: np.ndarray,
    labels: Labels,
    long_side: int = TILE,
    close_up: bool = False,
    names: Mapping[int, str] | None = None,
) -> np.ndarray:
    """Draw the image at tile size with its labels, and a close-up of the smallest object if it is hard to see."""
    size = np.array(image.shape[1::-1])
    scale = long_side / size.max()
    result = _view(image, labels, np.zeros(2, int), size, np.maximum(np.rint(size * scale), 1).astype(int))
    if names:
        _name_objects(result, labels, names)
    extents = (labels.extents * size).max(1)
    side = min(min(result.shape[:2]) * 4 // 9, long_side * 3 // 10)
    if len(extents) and side >= 24 and (close_up or extents.min() * scale < SMALL_OBJECT):
        centre = labels.boxes[extents.argmin()].reshape(2, 2).mean(0)
        span = int(np.clip(extents.min() * 2.5, min(32, size.min()), min(size.min(), side / scale / 2)))
        corner = np.clip(centre * size - span / 2, 0, size - span).astype(int)
        inset = _view(image, labels, corner, np.array([span, span]), np.array([side, side]))
        cv2.rectangle(result, (corner * scale).astype(int), ((corner + span) * scale).astype(int), INK, 1)
        cv2.rectangle(inset, (0, 0), (side - 1, side - 1), INK, 2)
        left, top = np.where(centre > 0.5, 0, np.array(result.shape[1::-1]) - side)  # away from the object
        result[top : top + side, left : left + side] = inset
    return result


def draw_grid(tile: np.ndarray, cuts: Sequence[Rect], size: Size) -> None:
    """Outline these parts of a photo of this size on its tile."""
    scale = tile.shape[1] / size[0]
    lines = tile.copy()
    for cut in cuts:
        cv2.rectangle(lines, [round(value * scale) for value in cut], INK, 1)
    cv2.addWeighted(tile, 0.5, lines, 0.5, 0, dst=tile)


def _name_objects(view: np.ndarray, labels: Labels, names: Mapping[int, str]) -> None:
    """Name the largest object of each class. More names would hide small objects."""
    largest = {int(labels.classes[row]): row for row in np.argsort(labels.extents.prod(1)).tolist()}
    for number, row in largest.items():
        name = printable(names[number][:24]) or " "
        _, _, width, _ = cv2.getTextSize((0, 0), name, (0, 0), _font(), NAME_SIZE)
        left, top = (labels.boxes[row, :2] * view.shape[1::-1]).astype(int).tolist()
        left, top = max(0, min(left, view.shape[1] - width - 4)), max(0, top - NAME_SIZE - 5)
        cv2.rectangle(view, (left, top, width + 4, NAME_SIZE + 3), class_colour(number), -1)
        _text(view, name, left + 2, top + NAME_SIZE - 1, PAPER, NAME_SIZE)


def _view(image: np.ndarray, labels: Labels, corner: np.ndarray, span: np.ndarray, size: np.ndarray) -> np.ndarray:
    crop = image[corner[1] : corner[1] + span[1], corner[0] : corner[0] + span[0]]
    view = cv2.resize(crop, size.tolist(), interpolation=cv2.INTER_AREA if size[0] < span[0] else cv2.INTER_CUBIC)

    def sixteenths(points: np.ndarray) -> np.ndarray:
        return np.rint(((points * image.shape[1::-1] - corner) * size / span - 0.5) * 16).astype(np.int32)

    for row, (number, rings) in enumerate(zip(labels.classes.tolist(), details.outlines_of(labels))):
        box = sixteenths(details.corners_of(labels.boxes[row]))
        thickness = 2 if np.ptp(box, axis=0).min() > 16 * 64 else 1
        outlines = list(map(sixteenths, rings)) or [box]
        if np.ptp(box, axis=0).max() < 16 * SMALLEST_MARK:
            outlines = [
                box.mean(0).astype(np.int32) + details.corners_of(np.array([-8, -8, 8, 8], np.int32) * SMALLEST_MARK)
            ]
        cv2.polylines(view, outlines, True, class_colour(number), thickness, cv2.LINE_AA, shift=4)
        for index in np.flatnonzero(labels.visibility[row]).tolist():
            # A colour for each keypoint shows whether left and right have swapped.
            point = sixteenths(labels.points[row * labels.visibility.shape[1] + index])
            cv2.circle(view, point.tolist(), 40, class_colour(index), -1, cv2.LINE_AA, shift=4)
    return view


def sheet(title: str, legend: Mapping[int, str], rows: Sequence[Sequence[Cell]]) -> np.ndarray:
    """Lay out rows of cells below a title and each class's colour."""
    tile_widths = [cell.tile.shape[1] for cell in itertools.chain(*rows)]
    cell_width = max(TILE * 2 // 3, *tile_widths) + GAP
    width = max(2, *map(len, rows)) * cell_width + GAP
    return np.vstack([_header(title, legend, width), *(_row(cells, cell_width, width) for cells in rows)])


def _row(cells: Sequence[Cell], cell_width: int, width: int) -> np.ndarray:
    captions = [textwrap.wrap(cell.caption, cell_width * 2 // 15) for cell in cells]
    height = max(len(cell.tile) for cell in cells) + LINE * (1 + max(map(len, captions))) + 2 * GAP
    strip = np.full((height, width, 3), PAPER, np.uint8)
    most_letters = cell_width // 9
    for column, (cell, caption) in enumerate(zip(cells, captions)):
        left = GAP + column * cell_width
        bottom, tile_width, _ = cell.tile.shape
        strip[:bottom, left : left + tile_width] = cell.tile
        heading = cell.heading if len(cell.heading) <= most_letters else f"…{cell.heading[1 - most_letters :]}"
        _text(strip, heading, left, bottom + LINE, INK, 15)
        for index, line in enumerate(caption):
            _text(strip, line, left, bottom + LINE * (2 + index), FAINT, 14)
    return strip


def _header(title: str, legend: Mapping[int, str], width: int) -> np.ndarray:
    strip = np.full((90 + 26 * len(legend), width, 3), PAPER, np.uint8)
    _text(strip, title, GAP, 34, INK, 22)
    left, baseline = GAP, 62
    for number, name in sorted(legend.items()):
        if left > width - 220:
            left, baseline = GAP, baseline + 26
        cv2.rectangle(strip, (left, baseline - 12), (left + 12, baseline), class_colour(number), -1)
        left = _text(strip, name[:24], left + 19, baseline, FAINT, 15) + 20
    return strip[: baseline + 2 * GAP]


@functools.cache
def _font() -> cv2.FontFace:
    return cv2.FontFace("sans")


def _text(image: np.ndarray, text: str, left: int, baseline: int, colour: Colour, size: int) -> int:
    """Draw one line of text, and return where it ends."""
    (right, _), _ = cv2.putText(image, printable(text) or " ", (left, baseline), colour, _font(), size)
    return right
