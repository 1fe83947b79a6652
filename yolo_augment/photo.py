"""A picture with its labels, from which copies are made."""

from typing import NamedTuple

from yolo_augment.images.decode import SourceImage
from yolo_augment.labels.masks import Mask
from yolo_augment.labels.model import Labels


class Photo(NamedTuple):
    """A whole source, or a tile or a resized version of one."""

    name: str  # seeds its copies
    image: SourceImage
    labels: Labels
    mask: Mask | None = None
    shrunk_by: float = 1.0  # this many of the source's pixels have become one
