"""Effects that lay patches over a copy. They run after all others, when its frame is final."""

import math
from random import Random
from typing import Protocol

import cv2
import numpy as np

from yolo_augment.common.geometry import Rect, Size
from yolo_augment.effects.registry import Between, Range, effect
from yolo_augment.labels.details import outlines_of
from yolo_augment.labels.layers import Cover, hidden_shares, silhouette
from yolo_augment.photo import Photo
from yolo_augment.plan import Copy, Patch, Plan

NEED_PARTNERS = ("mosaic", "copy_paste")
MOSAIC_CENTRE = (0.3, 0.7)
PARTNER_TRIES = 4  # to find one that has an object
SMALLEST_PASTE, LARGEST_PASTE = 4, 0.6  # pixels, and a fraction of each side of the frame
SLIVER = 0.2  # of its frame; a thinner object at the edge may be a mere corner of one
CARRIED_ALONG = 0.5  # another object that lies this far within a pasted outline is pasted with its label


class Partners(Protocol):
    def photo(self, rng: Random, with_objects: bool = False) -> Photo:
        """Return a training photo, no larger than the one that is being copied."""
        ...

    def plan(self, photo: Photo, rng: Random) -> Plan:
        """Return a plan for it with the recipe's own geometry and colours."""
        ...


@effect(composes=True, count=Between(1, 64, default=(1, 4)), side=Between(0.01, 1, default=(0.05, 0.2)))
def cutout(plan: Plan, rng: Random, partners: Partners, count: Range, side: Range) -> None:
    for _ in range(rng.randint(*map(round, count))):
        width, height = (max(1, round(rng.uniform(*side) * pixels)) for pixels in plan.size)
        plan.patches += (Patch(_somewhere(plan, rng, (width, height))),)


@effect(composes=True, scale=Between(0.3, 2, default=(0.5, 1.0)))
def mosaic(plan: Plan, rng: Random, partners: Partners, scale: Range) -> None:
    if plan.window or min(plan.size) < 8:
        return
    width, height = frame = plan.size
    x, y = (2 * round(rng.uniform(*MOSAIC_CENTRE) * pixels / 2) for pixels in frame)
    cells = [
        Rect(left, top, right - left, bottom - top)
        for top, bottom in ((0, y), (y, height))
        for left, right in ((0, x), (x, width))
    ]
    own = cells.pop(rng.randrange(len(cells)))
    _show_in(plan, rng, own.size, rng.uniform(*scale))
    plan.transform(1, 0, 0, 1, (own.left + (own.width - width) / 2, own.top + (own.height - height) / 2), frame)
    plan.window = own
    for cell in cells:
        photo = partners.photo(rng)
        inner = partners.plan(photo, rng)
        _show_in(inner, rng, cell.size, rng.uniform(*scale) * max(frame) / max(inner.size))
        plan.patches += (Patch(cell, Copy(photo, inner)),)


def _show_in(plan: Plan, rng: Random, cell: Size, scale: float) -> None:
    """Scale a copy, at least so that it covers the cell, and crop it to that at random."""
    scale = max(scale, cell[0] / plan.size[0], cell[1] / plan.size[1])
    right, down = (rng.uniform(-0.5, 0.5) * (side * scale - room) for side, room in zip(plan.size, cell))
    plan.transform(scale, 0, 0, scale, (right, down), cell)


@effect(composes=True, count=Between(1, 64, default=(1, 4)), scale=Between(0.3, 3, default=(0.7, 1.3)))
def copy_paste(plan: Plan, rng: Random, partners: Partners, count: Range, scale: Range) -> None:
    for _ in range(rng.randint(*map(round, count))):
        for _ in range(PARTNER_TRIES):
            photo = partners.photo(rng, with_objects=True)
            if rows := _pastable(photo):
                plan.patches += (_pasted(plan, rng, photo, rng.choice(rows), rng.uniform(*scale)),)
                break


def _pastable(photo: Photo) -> list[int]:
    labels = photo.labels
    is_sliver = (np.abs(labels.boxes - 0.5) > 0.499).any(1) & (labels.extents.min(1) < SLIVER)
    rows = np.flatnonzero(((labels.extents * photo.image.size).min(1) >= SMALLEST_PASTE) & ~is_sliver).tolist()
    return [row for row in rows if not (labels.details and labels.details[row].is_crowd)]


def _pasted(plan: Plan, rng: Random, photo: Photo, row: int, scale: float) -> Patch:
    """An object with an outline is cut out along it, and any other with its whole box."""
    size, labels = photo.image.size, photo.labels
    box = labels.boxes[row].reshape(2, 2) * size
    extent = box[1] - box[0]
    scale = min(scale, *(LARGEST_PASTE * np.array(plan.size) / extent))
    place = _somewhere(plan, rng, (math.ceil(extent[0] * scale), math.ceil(extent[1] * scale)))
    across = -scale if plan.mirrors else scale  # the recipe's flip holds for the whole copy
    inner = Plan(size, size)
    inner.transform(across, 0, 0, scale, tuple((np.divide(size, 2) - box.mean(0)) * (across, scale)), place.size)
    rings = [ring * size for ring in outlines_of(labels)[row]]
    if not rings:
        return Patch(place, Copy(photo, inner))
    left, top = box[0].astype(int).tolist()
    around = Rect(left, top, math.ceil(extent[0]) + 1, math.ceil(extent[1]) + 1)
    cover = Cover(around, silhouette([ring - (left, top) for ring in rings], around.size))
    is_pasted = (hidden_shares(labels, size, [cover]) >= CARRIED_ALONG) | (np.arange(len(labels.classes)) == row)
    moved = [(ring - box.mean(0)) * (across, scale) + np.divide(place.size, 2) for ring in rings]
    return Patch(place, Copy(photo._replace(labels=labels.keep(is_pasted)), inner), _without_halo(moved, place.size))


def _without_halo(rings: list[np.ndarray], size: Size) -> np.ndarray:
    """An outline's last pixels hold some of the old background, so the edge fades out inside it."""
    opacity = silhouette(rings, size)
    eroded = cv2.erode(opacity, None, borderValue=0)
    if 2 * np.count_nonzero(eroded) < np.count_nonzero(opacity):  # too thin to lose a pixel
        return opacity
    return cv2.GaussianBlur(eroded, (3, 3), 0)


def _somewhere(plan: Plan, rng: Random, size: Size) -> Rect:
    left, top = (rng.randrange(0, room - side + 1, 2) for room, side in zip(plan.size, size))
    return Rect(left, top, *size)
