"""Combine the settings with what a dataset says about itself."""

import hashlib
import json
from typing import Any

from yolo_augment import copies
from yolo_augment.copies import CopyOptions
from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import ReadLimits
from yolo_augment.effects import recipe
from yolo_augment.effects.draw import check_variety, mirror_rate
from yolo_augment.labels.masks import MaskOptions
from yolo_augment.parts import PartOptions
from yolo_augment.settings.model import Change, Settings
from yolo_augment.workers.task import Context


def make_context(settings: Settings, dataset: Dataset) -> tuple[Context, list[str]]:
    """Return what the workers need for this dataset, and notes for the user."""
    rules = dataset.rules
    copying, notes = copies.for_dataset(settings.options(CopyOptions), rules)
    if not rules.may_mirror:
        check_variety(copying.recipe, copying.seed, copying.max_size, settings.num_augmentations, may_mirror=False)
    limits, masking = settings.options(ReadLimits), settings.options(MaskOptions)
    masks = dataset.has_masks, dataset.has_only_masks
    return Context(limits, rules, copying, settings.jpeg_quality, masking, settings.options(PartOptions), *masks), notes


class Fingerprints:
    """The settings as the journal compares them, to tell what must be made again."""

    def __init__(self, settings: Settings, context: Context) -> None:
        self._context = context
        self.rules = rules = context.rules
        values = settings.with_change(Change.REMAKES) | {
            "RECIPE": recipe.describe(context.copying.recipe),
            "LABEL_KIND": str(rules.kind or "auto") + (" with outlines" if rules.keeps_outlines else ""),
            "KPT_SHAPE": list(rules.kpt_shape or ()),
            "FLIP_IDX": list(rules.flip_idx or ()),
        }
        values.pop("CLASS_MAP", None)  # only the numbers count, as new names are dealt with class by class
        self.values: dict[str, Any] = json.loads(
            json.dumps(values | ({"CLASS_MAP": rules.class_map} if rules.class_map else {}))
        )
        limits = list(settings.with_change(Change.RETRIES).values())
        self.made_with = digest(self.values)
        self.rejected_with = digest(
            [self.values, limits, rules.class_count, rules.polygons_seen, rules.boxes_seen, rules.keypoint_columns]
        )

    def changed_since(self, earlier: dict[str, Any]) -> list[str]:
        """Return the names of the settings that mean something else than these earlier `values`."""
        steps = self._context.copying.recipe
        # Outputs that recorded an own effect by its source text may hold mirrored keypoints, and must then go.
        if self._context.rules.may_mirror or not any(map(mirror_rate, steps)):
            earlier = earlier | {"RECIPE": recipe.with_fingerprints(earlier["RECIPE"], steps)}
        return [name for name in self.values | earlier if earlier.get(name) != self.values.get(name)]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:12]
