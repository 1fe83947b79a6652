"""Give each source its split, and its folder and stem in the output."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.text import some
from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import Source
from yolo_augment.formats.splits import Split
from yolo_augment.job.keeper import Keeper
from yolo_augment.job.notes import Notes
from yolo_augment.job.retire import Retirer
from yolo_augment.job.splits import Assignment
from yolo_augment.output.adopt import LONGEST_GAP
from yolo_augment.output.names import Names, output_folder, own_stem
from yolo_augment.output.record import Record, Traits


def in_naming_order(sources: Iterable[Source]) -> list[Source]:
    """Longest first: of a.jpg and a_1.jpg to a_99.jpg, only a.jpg then needs another name."""
    by_name = sorted(sources, key=lambda source: source.name)
    return sorted(by_name, key=lambda source: len(own_stem(source.name)), reverse=True)


class Placer:
    """`dividing` says that --split decides the splits, and not the dataset."""

    def __init__(self, dataset: Dataset, keeper: Keeper, retirer: Retirer, dividing: bool, notes: Notes) -> None:
        self._dataset = dataset
        self._keeper = keeper
        self._retirer = retirer
        self._dividing = dividing
        self._notes = notes
        self._journal = keeper.journal
        self.leaving: set[str] = set()  # records that are about to be forgotten, so their names are free
        has_splits = dataset.has_held_out or any(traits.split for traits in self._journal.records.distinct_traits)
        self._default_split = Split.TRAIN if has_splits else Split.NONE

    @cached_property
    def names(self) -> Names:
        records = self._journal.records.each()
        return Names(self._journal.output, (record for record in records if record.name not in self.leaving))

    def stated_split(self, source: Source) -> Split:
        return source.split or self._default_split

    def is_placed(self, split: Split, traits: Traits) -> bool:
        """`split` is what the dataset states."""
        return traits.is_divided if self._dividing else traits.split is (split or self._default_split)

    def has_moved(self, source: Source, record: Record) -> bool:
        """Return whether the dataset now puts a source in another split than its outputs are in."""
        return not self._dividing and record.split.role is not source.split.role

    def place(
        self, due: Sequence[Source], assigned: Mapping[str, Assignment], cancel: CancelToken
    ) -> dict[str, Record]:
        """Return each source's row. Outputs that are now in the wrong place are removed first."""
        records = self._journal.records
        moving = {source.name: source for source in due if self._must_move(source, assigned)}
        self._retirer.replaced(moving, "have changed their split")
        self._correct_suffixes(due)
        placed, renamed = {}, []
        for source in in_naming_order(due):
            cancel.check()
            name, record = source.name, records.get(source.name)
            if self._dividing and name not in assigned:
                placed[name] = records[name]
                continue
            split, group = assigned.get(name, Assignment(self.stated_split(source), ""))
            if record is None or name in moving:
                folder = self._folder(source, split)
                stem = record.stem if record and record.folder == folder else self.names.assign(source, folder)
                record = (record or Record(name, folder, stem))._replace(folder=folder, stem=stem, suffix=source.suffix)
                if stem != own_stem(name):
                    renamed.append(f"{name} as {stem}")
            placed[name] = record._replace(split=split, split_group=group)
        if renamed:
            self._notes.report(f"Renamed, as another source's outputs have the name: {some(renamed, 20)}")
        self._keeper.clear_the_way({record.folder for record in placed.values()}, self._dataset.layout.root)
        return placed

    def finds_files(self, record: Record) -> bool:
        """Return whether the output has images under a record's names, which may be worth adopting.

        One with another suffix would share a label file with ours, so it is set aside here.
        """
        paths, found = self._journal.paths(record), False
        for number, path in self.names.existing_images(paths, max(record.copies, LONGEST_GAP)):
            if path in paths.images(number):
                found = True
            elif number <= record.copies:
                self._keeper.guard.clear(path)
        return found and record.name not in self.names.contested

    def clear_names(self, record: Record) -> None:
        """Set aside whatever has the names of a source that must not be in the output."""
        paths = self._journal.paths(record)._replace(parts=())
        for number, path in self.names.existing_images(paths, LONGEST_GAP):
            self._keeper.guard.clear(path)
            self._keeper.guard.clear(paths.label(number))
            self._keeper.guard.clear(paths.mask(number))

    def _correct_suffixes(self, due: Sequence[Source]) -> None:
        output, corrected = self._journal.output, []
        for source in due:
            record = self._journal.records.get(source.name)
            if record and record.suffix != source.suffix:
                corrected.append(record._replace(suffix=source.suffix))
                old, new = record.original(output), corrected[-1].original(output)
                if record.output_count and old != new and os.path.lexists(old):
                    self._keeper.guard.clear(new)
                    os.rename(old, new)
        self._journal.save(corrected)
        if corrected:
            names = [record.name for record in corrected]
            self._notes.report(f"Gave a suffix that trainers read to the originals of {some(names)}")

    def _folder(self, source: Source, split: Split) -> str:
        return output_folder(source.name, split if self._dividing or self._dataset.layout.stated_by else "")

    def _must_move(self, source: Source, assigned: Mapping[str, Assignment]) -> bool:
        record = self._journal.records.get(source.name)
        if record is None:
            return False
        if source.name in assigned:
            return record.folder != self._folder(source, assigned[source.name].split)
        return self.has_moved(source, record)
