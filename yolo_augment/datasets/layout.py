"""How a source is laid out: which folders hold its images, and which split each belongs to."""

from dataclasses import dataclass, field

from yolo_augment.datasets.catalogue import Catalogue
from yolo_augment.datasets.lists import Entry
from yolo_augment.datasets.pairing import Pairer
from yolo_augment.datasets.statements import Statement
from yolo_augment.datasets.tree import Place, Tree
from yolo_augment.formats.splits import Split


@dataclass
class Layout:
    root: str  # sources are named from here
    tree: Tree
    pairer: Pairer
    places: list[Place]  # every folder of the source, used or not
    entries: list[Entry] = field(default_factory=list)
    stated_by: list[Statement] = field(default_factory=list)  # the files that decide the splits
    described_by: list[Statement] = field(default_factory=list)  # those, or else the files that give only classes
    catalogue: Catalogue | None = None  # for COCO
    notes: list[str] = field(default_factory=list)

    @property
    def has_yaml(self) -> bool:
        """Whether a yaml decides the splits, so that the dataset is read as a trainer would read it."""
        return any(statement.is_yaml and statement.has(Split.TRAIN) for statement in self.stated_by)
