"""What `check` found, as data."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from yolo_augment.commands.summary import left_out_lines
from yolo_augment.common.geometry import Size
from yolo_augment.common.text import count
from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import ReadLimits, Source
from yolo_augment.workers.task import Result


@dataclass(kw_only=True)
class CheckedSource(Result):
    """What is kept of a source that a run would accept. Its digest is the image's alone."""

    size: Size
    kind: str
    class_ids: np.ndarray
    boxes: np.ndarray


@dataclass
class Findings:
    dataset: Dataset
    limits: ReadLimits
    accepted: list[CheckedSource]
    rejected: list[str]
    twins: dict[str, str]  # each training photo that is the same picture as a held-out one
    near_copies: dict[str, str]  # and each other one that is near one

    def source(self, name: str) -> Source:
        return self.dataset.listing.sources[name]

    @cached_property
    def unlabelled(self) -> list[str]:
        return [source.name for source in self.dataset.unlabelled if not (self.dataset.has_only_masks and source.mask)]

    @cached_property
    def class_counts(self) -> Counter[int]:
        return Counter(number for image in self.accepted for number in image.class_ids.tolist())

    @cached_property
    def identical(self) -> list[list[Source]]:
        """Groups of byte-identical images."""
        groups: dict[str, list[Source]] = {}
        for image in self.accepted:
            groups.setdefault(image.digest, []).append(self.source(image.name))
        return [group for group in groups.values() if len(group) > 1]

    def summary(self) -> list[str]:
        listing = self.dataset.listing
        return [
            f"{count(len(listing.sources), 'image')}, {count(self.class_counts.total(), 'label')} "
            f"in {count(len(self.class_counts), 'class', 'classes')}",
            f"{len(self.rejected):,} rejected, {len(self.unlabelled):,} unlabelled, "
            f"{count(len(self.dataset.orphans), 'orphan label')}",
            f"{count(len(self.identical), 'group')} of identical images",
            f"Across splits: {count(len(self.twins), 'twin')} (the same picture), "
            f"{count(len(self.near_copies), 'near copy', 'near copies')}",
            f"A run would clip {count(sum(image.clipped for image in self.accepted), 'label')} "
            f"and drop {sum(image.dropped for image in self.accepted):,} as empty or repeated",
            *left_out_lines(sum((Counter(image.left_out) for image in self.accepted), Counter[str]())),
        ]
