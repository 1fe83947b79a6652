"""A source that reappears under another name keeps its split, and has one set of outputs."""

from collections.abc import Collection, Mapping

from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import Source
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.job.absent import Absence, find_successors
from yolo_augment.job.pictures import Pictures
from yolo_augment.job.placement import Placer
from yolo_augment.job.retire import Retirer
from yolo_augment.output.journal import Journal
from yolo_augment.output.record import Record, Status, Traits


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
            new = [source for name, source in sources.items() if _is_new(records.traits.get(name))]
        if absence.names and self._journal.recall("from format 1"):
            # That release trained on folders that are no longer used, and they may hold pictures that are held out.
            new += [s for s in sources.values() if s.split in HELD_OUT and s.name in records and records[s.name].digest]
        compared = (set(absence.names), new)
        if compared != self._compared:
            self._successors = (
                find_successors(absence.records, new, self._pictures, self._journal.output) if new else {}
            )
            self._compared = compared
        if self._journal.recall("from format 1"):
            self._follow_new_names(sources)
        return {successor: records[name] for name, successor in self._successors.items()}

    def _follow_new_names(self, sources: Mapping[str, Source]) -> None:
        """Reading a dataset better can change a source's name. It keeps its draws and its outputs all the same."""
        records, renamed = self._journal.records, {}
        for name, successor in list(self._successors.items()):
            record, source = records[name], sources[successor]
            is_same_split = bool(record.split_group) or record.split.role is source.split.role
            if is_same_split and successor in records:  # only a duplicate
                del self._successors[name]
            elif is_same_split and successor not in renamed and name.rpartition("/")[2] == source.file:
                renamed[successor] = record._replace(name=successor, draw_name=name)
                del self._successors[name]
        self._journal.save(renamed.values(), forget=[record.draw_name for record in renamed.values()])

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
            else:
                retirer.awaited.add(name)
        for name in waiting:
            if name in records and placer.has_moved(sources[name], records[name]):
                moved[name] = None
        retirer.replaced(renamed, "were renamed or moved")
        retirer.replaced(moved, "have changed their split")
        placer.leaving = set(renamed)


def _is_new(traits: Traits | None) -> bool:
    """One that has never been made counts too: it may have been half copied when it was first seen."""
    return traits is None or (not traits.was_read and traits.status is not Status.TWIN)
