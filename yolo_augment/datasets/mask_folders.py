"""Which folders hold masks: `masks/` beside `images/`, and what mirrors the images' folders below it."""

import contextlib
import functools
import os
from pathlib import Path

from yolo_augment.datasets.words import says_only_images

MASK_FOLDERS = ("masks", "mask", "segmentationclass")  # in the order in which they are used
OTHER_MASK_FOLDERS = ("segmentationobject",)  # Pascal VOC's instance masks


class MaskFolders:
    """Made anew for each pass."""

    def __init__(self) -> None:
        self._subfolders = functools.cache(_subfolders)

    def holds_masks(self, path: str) -> bool:
        parts = path.split("/")
        for depth in reversed(range(1, len(parts))):
            if says_only_images(parts[depth]):
                return False
            if parts[depth].lower() in MASK_FOLDERS + OTHER_MASK_FOLDERS:
                parent = "/".join(parts[:depth])
                siblings = filter(says_only_images, self._subfolders(parent))
                return any(os.path.isdir("/".join([parent, name, *parts[depth + 1 :]])) for name in siblings)
        return False

    def for_images(self, path: str) -> str:
        """Return the folder in which these images' masks would lie, or ""."""
        parts = path.split("/")
        for depth in reversed(range(1, len(parts))):
            if says_only_images(parts[depth]):
                beside = {name.lower(): name for name in self._subfolders("/".join(parts[:depth]))}
                name = next((beside[name] for name in MASK_FOLDERS if name in beside), None)
                if name and name.lower() == "segmentationclass" and _has_own_splits("/".join(parts[:depth])):
                    return ""
                return "/".join([*parts[:depth], name, *parts[depth + 1 :]]) if name else ""
        return ""


def _has_own_splits(folder: str) -> bool:
    """Pascal VOC's masks can be split otherwise than its boxes, and then some held-out ones would be trained on."""
    main = Path(folder, "ImageSets/Main")
    for path in main.with_name("Segmentation").glob("*.txt") if main.is_dir() else ():
        boxes = main / path.name
        if not (boxes.is_file() and set(path.read_bytes().split()) <= set(boxes.read_bytes().split())):
            return True
    return False


def _subfolders(path: str) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(path or "/") as items:
        return sorted(item.name for item in items if item.is_dir())
    return []
