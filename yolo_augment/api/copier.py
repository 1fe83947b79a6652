"""Make one copy in memory, with the command's own plans, renderer and label code."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from yolo_augment import bbox_utils
from yolo_augment.common.geometry import Size, fit
from yolo_augment.copies import CopyOptions
from yolo_augment.effects.draw import Drawing, Scene, without_flips
from yolo_augment.effects.recipe import Recipe, active
from yolo_augment.labels.masks import MaskOptions
from yolo_augment.labels.model import Labels
from yolo_augment.labels.move import Motion, MoveOptions, move
from yolo_augment.plan import Plan


@dataclass
class Copier:
    options: CopyOptions
    masking: MaskOptions
    flip_idx: Sequence[int] | None

    def plan(
        self, rng: random.Random, size: Size, has_keypoints: bool, scene: Scene, frame: Size | None = None
    ) -> Plan:
        """With `frame`, the copy is letterboxed to that size."""
        may_mirror = bool(self.flip_idx) or not has_keypoints
        steps = self._steps if may_mirror else self._unmirrored_steps
        return Drawing(steps, fit(size, self.options.max_size), may_mirror, scene._replace(frame=frame)).at_random(rng)

    def move(self, motions: Sequence[Motion], options: MoveOptions | None = None) -> list[Labels]:
        return [fitted.labels for fitted in move(motions, options or self.options, self.flip_idx, bbox_utils.in_numpy)]

    @cached_property
    def _steps(self) -> Recipe:
        return active(self.options.recipe)

    @cached_property
    def _unmirrored_steps(self) -> Recipe:
        return without_flips(self._steps)


def centres_and_sizes(labels: Labels) -> np.ndarray:
    """Return the boxes as x, y, w, h."""
    return np.hstack([(labels.boxes[:, :2] + labels.boxes[:, 2:]) / 2, labels.extents]).astype(np.float32)


def keypoint_table(labels: Labels) -> np.ndarray:
    """Return x, y and visibility for each keypoint of each object. An invisible one is 0, 0, 0."""
    visibility = labels.visibility[..., None]
    points = labels.points.reshape(*labels.visibility.shape, 2)
    return np.concatenate([np.where(visibility > 0, points, 0), visibility], 2).astype(np.float32)
