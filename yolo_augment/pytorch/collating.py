"""Join items into a batch, and copy their pixels as seldom as can be."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import torch
from torch.utils.data import default_collate, get_worker_info

Item = dict[str, Any]
_FOR_EACH_OBJECT = ("boxes", "classes", "oriented_boxes", "keypoints")


def collate(items: Sequence[Item]) -> Item:
    """Join items into a batch. Their objects become one table, and `image_indices` says whose each one is."""
    keys = items[0].keys()
    if differing := {key for item in items for key in item.keys() ^ keys}:
        raise ValueError(f"only some items have {', '.join(sorted(differing))}; give their datasets one label kind")
    counts = torch.tensor([len(item["classes"]) for item in items])
    batch: Item = {"names": [item["name"] for item in items], "image_indices": torch.repeat_interleave(counts)}
    for key in keys - {"name", "polygons", "image", "mask", *_FOR_EACH_OBJECT}:  # a subclass's own
        batch[key] = [item[key] for item in items]
    for key in keys & _FOR_EACH_OBJECT:
        batch[key] = torch.cat([item[key] for item in items])
    if "polygons" in keys:
        batch["polygons"] = [polygon for item in items for polygon in item["polygons"]]
    for key, stack in (("image", _stacked_images), ("mask", default_collate)):
        if key not in keys:
            continue
        tensors = [item[key] for item in items]
        forms = {None if tensor is None else (tensor.shape, tensor.dtype) for tensor in tensors}
        batch[f"{key}s"] = tensors if len(forms) > 1 or None in forms else stack(tensors)
    return batch


def in_one_tensor(images: Iterable[np.ndarray], count: int) -> list[torch.Tensor]:
    """Return RGB images of one size as the rows of their batch, which in a worker is in shared memory."""
    batch = torch.empty(0, dtype=torch.uint8)
    for row, pixels in enumerate(images):
        if row == 0:
            new_storage = (
                torch.UntypedStorage._new_shared if get_worker_info() else torch.UntypedStorage
            )  # as default_collate does
            batch.set_(new_storage(count * pixels.size), 0, (count, *pixels.shape))
        batch.numpy()[row] = pixels
    return [image.permute(2, 0, 1) for image in batch]


def _stacked_images(images: list[torch.Tensor]) -> torch.Tensor:
    """They stay channels-last in memory, which spares reordering them."""
    rows = [image.permute(1, 2, 0) for image in images]
    first, storage = rows[0], rows[0].untyped_storage()
    starts = [storage.data_ptr() + place * first.nbytes for place in range(len(rows))]
    is_one_tensor = storage.nbytes() == len(rows) * first.nbytes and [row.data_ptr() for row in rows] == starts
    if is_one_tensor and all(row.is_contiguous() for row in rows):
        return first.new_empty(0).set_(storage, 0, (len(rows), *first.shape)).permute(0, 3, 1, 2)
    return default_collate(rows).permute(0, 3, 1, 2)
