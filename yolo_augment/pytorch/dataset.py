"""A PyTorch dataset over any source that the command reads."""

import os
import random
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.utils.data import Dataset

from yolo_augment import bbox_utils
from yolo_augment.api.copier import Copier, centres_and_sizes, keypoint_table
from yolo_augment.api.draws import Draws
from yolo_augment.api.keywords import COPY_KEYWORDS, PathLike, settings_from
from yolo_augment.api.reading import list_split
from yolo_augment.common.text import count, some
from yolo_augment.copies import CopyOptions, label_copies, mask_of, scene_of
from yolo_augment.datasets.source import ReadLimits, read_sample
from yolo_augment.effects.partners import PartnerPool
from yolo_augment.formats.splits import Split
from yolo_augment.images.decode import MAX_SIDE, SourceImage
from yolo_augment.labels.details import as_polygons, outlines_of
from yolo_augment.labels.masks import MaskOptions
from yolo_augment.labels.model import LabelKind, Labels
from yolo_augment.photo import Photo
from yolo_augment.plan import Copy, Plan
from yolo_augment.pytorch.collating import Item, in_one_tensor
from yolo_augment.render.rgb import render_rgb

_LIMITS = ("max_megapixels", "max_file_mb", "max_label_rows")
KEYWORDS = (
    *COPY_KEYWORDS,
    "images",
    "labels",
    "unlabelled",
    "class_map",
    "label_kind",
    "kpt_shape",
    "workers",
    *_LIMITS,
)
NO_EPOCH = -1


class Planned(NamedTuple):
    """An item that lacks only its pixels."""

    image: SourceImage
    plan: Plan
    item: Item


class AugmentedDataset(Dataset[Item]):
    """Each item is a fresh copy of one training photo, or a held-out photo as it is.

    With `size`, every image is letterboxed to a square of that side, so that a batch is one tensor.

        dataset = AugmentedDataset("data.yaml", split="train", size=640)
        loader = DataLoader(dataset, batch_size=16, shuffle=True, num_workers=8, collate_fn=collate)
    """

    def __init__(
        self,
        source: PathLike | None = None,
        split: str = "train",
        *,
        size: int | None = None,
        seed: int | None = None,
        config: PathLike | None = None,
        **settings: Any,
    ) -> None:
        if size is not None and not (isinstance(size, int | np.integer) and 16 <= size <= MAX_SIDE):
            raise ValueError(f"size must be a whole number of pixels from 16 to {MAX_SIDE:,}, not {size!r}")
        keywords = {**settings, "source": source, "format": "yolo", "output": os.devnull}
        loaded = settings_from(keywords, config, (*KEYWORDS, "source", "format", "output"), copies=0)
        size = size and int(size)
        self.draws = Draws(loaded.seed if config and seed is None else seed)
        self._size, self._limits = size, loaded.options(ReadLimits)
        self._epoch = torch.tensor(NO_EPOCH).share_memory_()  # so that persistent workers see it change
        self._listed = listed = list_split(loaded, split)
        self._by_mask = {
            has_mask: [index for index, (source, _) in enumerate(listed.sources) if bool(source.mask) == has_mask]
            for has_mask in (False, True)
        }
        options = loaded.options(CopyOptions)
        if split != Split.TRAIN:
            options = replace(options, recipe=(), min_visible=0, min_box_pixels=0)
        options = replace(options, max_size=min(filter(None, (size, options.max_size)), default=None))
        self._copier = Copier(options, loaded.options(MaskOptions), listed.rules.flip_idx)
        self.class_names: Sequence[str] = listed.classes.names
        self.rejected: Sequence[str] = listed.rejected
        self.notes: Sequence[str] = listed.notes
        if self.rejected:
            warnings.warn(
                f"Skipped {count(len(self.rejected), 'rejected image')}: {some(self.rejected, 3)}", stacklevel=2
            )

    def __len__(self) -> int:
        return len(self._listed.sources)

    def __getitem__(self, index: int) -> Item:
        return self._items([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[Item]:
        """A DataLoader asks for a whole batch, whose labels move together at little more than the cost of one."""
        if type(self).__getitem__ is not AugmentedDataset.__getitem__:  # a subclass's must not be passed over
            return [self[index] for index in indices]
        return self._items(indices)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state
        self._epoch.share_memory_()

    def _items(self, indices: Sequence[int]) -> list[Item]:
        planned = self.plan(indices, self.epoch)
        rendered = (render_rgb(image, plan) for image, plan, _ in planned)
        if len(planned) > 1 and len({each.plan.size for each in planned}) == 1:
            images = in_one_tensor(rendered, len(planned))
        else:
            images = [torch.from_numpy(pixels).permute(2, 0, 1) for pixels in rendered]
        return [{"image": image, **each.item} for image, each in zip(images, planned)]

    @property
    def epoch(self) -> int | None:
        return None if self._epoch == NO_EPOCH else int(self._epoch)

    def set_epoch(self, epoch: int) -> None:
        """From now on, a copy depends only on the seed, the epoch and its photo's name, whichever worker makes it."""
        if epoch < 0:
            raise ValueError(f"epoch must be 0 or more, not {epoch}")
        self._epoch.fill_(epoch)

    def plan(self, indices: Sequence[int], epoch: int | None) -> list[Planned]:
        """Do all but render the pixels."""
        listed = self._listed
        copies = [self._draw(self._read(index), epoch) for index in indices]
        moved = label_copies(copies, self._copier.options, listed.rules.flip_idx, bbox_utils.in_numpy)
        return [
            Planned(photo.image, plan, self._targets(photo, plan, fitted.labels))
            for (photo, plan), fitted in zip(copies, moved)
        ]

    def _read(self, index: int) -> Photo:
        source, known = self._listed.sources[index]
        return read_sample(source, self._limits, self._listed.rules, known).photo

    def _draw(self, photo: Photo, epoch: int | None) -> Copy:
        seed = os.fsencode(f"{self.draws.seed}/{epoch}/{photo.name}")
        rng = self.draws.next() if epoch is None else random.Random(seed)
        others = self._by_mask[bool(photo.mask)]
        partners = PartnerPool(len(others), lambda index: [self._read(others[index])])
        scene = scene_of(photo, self._copier.options.max_size, partners)
        frame = (self._size, self._size) if self._size else None
        return Copy(photo, self._copier.plan(rng, photo.image.size, self._listed.kind is LabelKind.POSE, scene, frame))

    def _targets(self, photo: Photo, plan: Plan, labels: Labels) -> Item:
        listed = self._listed
        arrays = {"boxes": centres_and_sizes(labels), "classes": labels.classes.astype(np.int64)}
        if listed.kind is LabelKind.OBB:
            arrays["oriented_boxes"] = labels.points.reshape(-1, 4, 2).astype(np.float32)
        if listed.kind is LabelKind.POSE:
            arrays["keypoints"] = keypoint_table(labels)
        item: Item = {"name": photo.name} | {key: torch.from_numpy(values) for key, values in arrays.items()}
        if listed.kind is LabelKind.POLYGON:
            item["polygons"] = [ring.astype(np.float32) for (ring,) in outlines_of(as_polygons(labels))]
        if listed.has_masks:
            mask = mask_of(photo, plan, self._copier.masking) if photo.mask else None
            item["mask"] = (
                None if mask is None else torch.from_numpy(mask.astype(np.int32) if mask.itemsize > 1 else mask)
            )
        return item
