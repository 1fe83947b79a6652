"""A source that reappears under another name keeps its split, and has one set of outputs."""

from collections.abc import Collection

from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import Source
from yolo_augment.output.journal import Journal
from yolo_augment.output.record import Record
from yolo_augment.run.absent import Absence, find_successors
from yolo_augment.run.pictures import Pictures
from yolo_augment.run.placement import Placer
from yolo_augment.run.retire import Retirer


class Renames:
    def __init__(self, journal: Journal, pictures: Pictures) -> None:
        self._journal, self._pictures = journal, pictures
        self._compared: object = None  # an image that waits for its label stays new, and is not compared at every poll
        self._successors: dict[str, str] = {}

    def find(self, dataset: Dataset, absence: Absence) -> dict[str, Record]:
        """Return, by each new source's name, the record of an absent source with the same picture."""
        records, sources = self._journal.records, dataset.listing.sources
        new = []
        if absence.names:
            # One that has never been made counts as new too: it may have been half copied when it was first seen.
            new = [source for name, source in sources.items() if name not in records or not records[name].digest]
        compared = (set(absence.names), new)
        if compared != self._compared:
            self._successors = (
                find_successors(absence.records, new, self._pictures, self._journal.output) if new else {}
            )
            self._compared = compared
        return {successor: records[name] for name, successor in self._successors.items()}

    def retire(self, dataset: Dataset, waiting: Collection[str], placer: Placer, retirer: Retirer) -> None:
        """Remove the outputs that a successor replaces. One that waits for its label replaces none in its split."""
        records, sources = self._journal.records, dataset.listing.sources
        renamed: dict[str, Source | None] = {}
        moved: dict[str, Source | None] = {}
        for name, successor in self._successors.items():
            if successor not in waiting:
                renamed[name] = sources[successor]
            elif placer.has_moved(sources[successor], records[name]):
                moved[name] = None
        for name in waiting:
            if name in records and placer.has_moved(sources[name], records[name]):
                moved[name] = None
        retirer.replaced(renamed, "were renamed or moved")
        retirer.replaced(moved, "changed their split")
        placer.leaving = set(renamed)
