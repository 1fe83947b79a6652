"""Augment one image at a time, in memory."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from yolo_augment.api import arrays
from yolo_augment.api.arrays import Augmented
from yolo_augment.api.copier import Copier, centres_and_sizes, keypoint_table
from yolo_augment.api.draws import Draws
from yolo_augment.api.keywords import COPY_KEYWORDS, PathLike, settings_from
from yolo_augment.common.geometry import Size
from yolo_augment.copies import CopyOptions, motion
from yolo_augment.effects.draw import Scene
from yolo_augment.effects.recipe import needs_partners
from yolo_augment.images.decode import SourceImage
from yolo_augment.labels.details import outlines_of
from yolo_augment.labels.masks import MaskOptions, move_mask
from yolo_augment.labels.model import Labels
from yolo_augment.labels.move import MoveOptions
from yolo_augment.plan import Plan
from yolo_augment.render.rgb import render_rgb

_KEEP_ALL = MoveOptions("corners", min_visible=0, min_box_pixels=0)


class Augmenter:
    """Draws a fresh copy at each call. It can be pickled, and shared by threads and by a data loader's workers.

    `recipe` is as RECIPE in config.py, `config` is a settings file, and `settings` are others, in small letters.

        augment = Augmenter(seed=3)
        out = augment(image, boxes=[[0.5, 0.5, 0.2, 0.3]], classes=[7])
    """

    def __init__(
        self, recipe: Any = None, *, seed: int | None = None, config: PathLike | None = None, **settings: Any
    ) -> None:
        loaded = settings_from({**settings, "recipe": recipe}, config, COPY_KEYWORDS, copies=0)
        if settings.get("preset") and recipe is None:
            loaded = replace(loaded, recipe=tuple(step for step in loaded.recipe if not needs_partners([step])))
        if needs_partners(loaded.recipe):
            raise ValueError("mosaic and copy_paste need other photos, which only AugmentedDataset and run have")
        self._copier = Copier(loaded.options(CopyOptions), loaded.options(MaskOptions), loaded.flip_idx)
        self._draws = Draws(loaded.seed if config and seed is None else seed)

    def __call__(
        self,
        image: ArrayLike,
        *,
        boxes: ArrayLike | None = None,
        classes: ArrayLike | None = None,
        polygons: Iterable[ArrayLike] | None = None,
        oriented_boxes: ArrayLike | None = None,
        keypoints: ArrayLike | None = None,
        mask: ArrayLike | None = None,
    ) -> Augmented:
        """Return a copy of an RGB image with its labels, which are normalised and have a row for each object."""
        pixels, copier = arrays.read_image(image), self._copier
        size = pixels.shape[1], pixels.shape[0]
        given = {
            "polygons": None if polygons is None else arrays.read_polygons(polygons),
            "oriented_boxes": None if oriented_boxes is None else arrays.read_oriented_boxes(oriented_boxes),
            "boxes": None if boxes is None else arrays.read_boxes(boxes),
        }
        given["keypoints"], depth = (
            (None, 0) if keypoints is None else arrays.read_keypoints(keypoints, copier.flip_idx)
        )
        labels = {name: value for name, value in given.items() if value is not None} or {"boxes": arrays.read_boxes([])}
        all_classes = arrays.read_classes(classes, _object_count(labels))
        values = None if mask is None else arrays.read_mask(mask, pixels, copier.masking.mask_fill)

        plan = copier.plan(self._draws.next(), size, keypoints is not None, Scene(next(iter(labels.values())).boxes))
        moved = self._move(labels, size, plan)
        first = next(iter(moved.values()))
        rendered = render_rgb(SourceImage(size, pixels), plan)
        copy = Augmented(
            image=rendered.copy() if rendered is pixels else rendered,
            boxes=np.empty((0, 4), np.float32) if list(moved) == ["keypoints"] else centres_and_sizes(first),
            classes=all_classes[first.classes],
            indices=first.classes,
        )
        if "polygons" in moved:
            copy.polygons = [ring.astype(np.float32) for (ring,) in outlines_of(moved["polygons"])]
        if "oriented_boxes" in moved:
            copy.oriented_boxes = moved["oriented_boxes"].points.reshape(-1, 4, 2).astype(np.float32)
        if "keypoints" in moved:
            copy.keypoints = keypoint_table(moved["keypoints"])[..., :depth]
        if values is not None:
            copy.mask = move_mask(
                values, plan.label_matrix(), plan.size, copier.masking.mask_fill, copier.masking.is_soft
            )
            for hole in plan.patches:
                copy.mask[hole.place.slices] = copier.masking.mask_fill
        return copy

    def _move(self, labels: dict[str, Labels], size: Size, plan: Plan) -> dict[str, Labels]:
        """An object stays only if it does in each of its forms. Outlines take the place of boxes."""
        moved: dict[str, Labels] = {}
        for name, each in labels.items():
            if name != "boxes" or not moved:
                (moved[name],) = self._copier.move(
                    [motion(each, size, plan)], _KEEP_ALL if name == "keypoints" else None
                )
        if len(moved) == 1:
            return moved
        kept = list(set.intersection(*(set(each.classes.tolist()) for each in moved.values())))
        return {name: each.keep(np.isin(each.classes, kept)) for name, each in moved.items()}


def _object_count(labels: dict[str, Labels]) -> int:
    counts = {name: len(each.classes) for name, each in labels.items()}
    if len(set(counts.values())) > 1:
        found = " and ".join(f"{count} {name}" for name, count in counts.items())
        raise ValueError(f"each kind of label must have one row for each object, but there are {found}")
    return next(iter(counts.values()))
