"""Sources that the journal knows and the dataset no longer has: deleted, renamed, or on a disk that is not mounted."""

import itertools
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property

from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import Source, image_part
from yolo_augment.job.pictures import ImageFile, Pictures
from yolo_augment.output.journal import Journal
from yolo_augment.output.record import Record, Traits


class Absence:
    """One pass's view of what is missing."""

    def __init__(self, dataset: Dataset, journal: Journal) -> None:
        self._dataset, self._journal = dataset, journal
        self.names = set(itertools.filterfalse(dataset.listing.sources.__contains__, journal.records))

    @property
    def records(self) -> list[Record]:
        records = self._journal.records
        return [records[name] for name in sorted(self.names) if name in records]

    @cached_property
    def unmounted(self) -> str:
        """Why absence proves nothing in this pass, or "" if it does."""
        listing = self._dataset.listing
        if not listing.sources:
            return "the source has no images"
        if not listing.complete:
            return "part of the source cannot be listed"
        made = [record for record in self.records if record.output_count]
        for folder in {record.name.rpartition("/")[0] + "/" for record in made}:
            for prefix, empty in listing.empty_folders.items():
                if folder.startswith(prefix):
                    return f"{empty} is empty, like a disk that is not mounted; delete that folder if it is meant to be"
        live_splits = {each.split for name, each in self._journal.records.traits.items() if name not in self.names}
        for record in made:
            if record.split and not record.split_group and record.split not in live_splits:
                return f"the whole {record.split} split is missing"
        if lost := folders_without_labels(self._dataset, self._journal.records.traits):
            return f"all labels are missing for {min(lost)}"
        return ""


def folders_without_labels(dataset: Dataset, traits: Mapping[str, Traits]) -> set[str]:
    """Return the image folders that had label files and now have none."""
    lost = {each.image_folder for each in dataset.unlabelled if each.name in traits and traits[each.name].labelled}
    return lost and lost - {source.image_folder for source in dataset.listing.sources.values() if source.label_folder}


def find_successors(
    absent: Iterable[Record], new: Collection[Source], pictures: Pictures, output: str
) -> dict[str, str]:
    """Return, by name, the new source that shows the same picture as each absent one that has reappeared."""
    arrivals = pictures.album(map(ImageFile.of_source, new))
    by_digest: dict[str, list[str]] = {}
    for digest, file in zip(arrivals.digests, arrivals.files):
        by_digest.setdefault(digest, []).append(file.name)
    successors, unmatched = {}, []
    for record in absent:
        if names := by_digest.get(image_part(record.digest)):
            file_name = record.name.rpartition("/")[2]
            successors[record.name] = next((name for name in names if name.rpartition("/")[2] == file_name), names[0])
        elif record.output_count:
            unmatched.append(ImageFile.of_output(record, output))
    return successors | pictures.twins(pictures.album(unmatched), arrivals)
