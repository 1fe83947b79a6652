"""A training photo that is the same picture as a held-out one is left out of train."""

import itertools
import os
from collections.abc import Collection, Mapping

from yolo_augment.common.errors import CannotRun
from yolo_augment.common.text import count, some
from yolo_augment.datasets.source import Source
from yolo_augment.datasets.words import split_named
from yolo_augment.formats.splits import HELD_OUT, Split
from yolo_augment.job.notes import Notes
from yolo_augment.job.pictures import ImageFile, Pictures
from yolo_augment.output.journal import Journal


class Twins:
    """Only sources that are new or have changed are compared. The pairs that were found are kept in the journal."""

    def __init__(self, journal: Journal, pictures: Pictures, notes: Notes) -> None:
        self._journal = journal
        self._pictures = pictures
        self._notes = notes
        self._compared: set[Source] = set()  # one that waits or fails is unsettled at every poll, but not changed

    def left_out(
        self, sources: Mapping[str, Source], unsettled: Collection[Source], waiting: Collection[str]
    ) -> set[str]:
        """Return the names to leave out. `sources` are those that have a split."""
        known: dict[str, str] = self._journal.recall("twins", {})
        splits = {traits.split for traits in self._journal.records.distinct_traits}
        if not (known or (unsettled and (splits.intersection(HELD_OUT) or _has_held_out(sources)))):
            self._compared = set()
            return set()
        changed = {source.name for source in unsettled if source not in self._compared and source.name in sources}
        twins = {name: twin for name, twin in known.items() if self._still_holds(name, twin, sources, changed)}
        changed |= (known.keys() - twins.keys()) & sources.keys()
        if changed:
            twins |= self._compare(sources, changed, twins)
        self._journal.remember("twins", twins)
        self._compared = set(unsettled)
        return self._choose(twins, sources, waiting) if twins else set()

    def _compare(self, sources: Mapping[str, Source], changed: set[str], known: Mapping[str, str]) -> dict[str, str]:
        """A twin in test is preferred, because val is dropped if it is a copy of train."""
        train = [source for source in sources.values() if source.split not in HELD_OUT]
        val, test = (self._held_out_files(sources, split) for split in (Split.VAL, Split.TEST))
        if not (train and (val or test)):
            return {}
        album = self._pictures.album(map(ImageFile.of_source, train))
        in_test = self._pictures.twins_across(album, self._pictures.album(test), changed)
        return in_test | self._pictures.twins_across(
            album.without({*known, *in_test}), self._pictures.album(val), changed
        )

    def _held_out_files(self, sources: Mapping[str, Source], split: Split) -> list[ImageFile]:
        """A deleted source's outputs are still held out."""
        files = [ImageFile.of_source(source) for source in sources.values() if source.split is split]
        records = self._journal.records
        for name in records.names_with(lambda traits: traits.split is split and traits.output_count):
            if name not in sources:
                files.append(ImageFile.of_output(records[name], self._journal.output))
        return files

    def _still_holds(self, name: str, twin: str, sources: Mapping[str, Source], changed: Collection[str]) -> bool:
        if name in changed or twin in changed or name not in sources or sources[name].split in HELD_OUT:
            return False
        if twin in sources:
            return sources[twin].split in HELD_OUT
        traits = self._journal.records.traits.get(twin)
        return bool(traits and traits.output_count)

    def _choose(self, twins: Mapping[str, str], sources: Mapping[str, Source], waiting: Collection[str]) -> set[str]:
        """Leave out the twins; but if no training photo would be left, leave out val, and if need be test too."""
        train = {name for name, source in sources.items() if source.split not in HELD_OUT and name not in waiting}
        left_out: set[str] = set()
        for split in (Split.VAL, Split.TEST):
            held_out = {name for name, source in sources.items() if source.split is split}
            if train <= twins.keys() and not held_out.isdisjoint(twins.values()):
                _refuse_folds(train, held_out)
                self._notes.state([f"Every training photo is also a held-out one, so the output leaves out {split}."])
                twins = {name: twin for name, twin in twins.items() if twin not in held_out}
                left_out |= held_out
        if pairs := [f"{name} = {twin}" for name, twin in sorted(twins.items())]:
            what = f"{count(len(pairs), 'photo')} ({some(pairs, 20)})"
            self._notes.state([f"Left out of train, as the same picture is held out: {what}"])
        return left_out | twins.keys()


def _has_held_out(sources: Mapping[str, Source]) -> bool:
    return any(source.split in HELD_OUT for source in sources.values())


def _refuse_folds(train: Collection[str], held_out: Collection[str]) -> None:
    """In cross-validation too, every photo is held out somewhere."""
    folds = _split_folders(held_out)
    if len(folds) > 1 and len(_split_folders(train)) > 1:
        raise CannotRun(
            f"{some(sorted(folds))} look like the folds of a cross-validation, as each training photo is in one "
            "of them; give --source one fold's folder or yaml"
        )


def _split_folders(names: Collection[str]) -> set[str]:
    """Return the folders that are named for a split and hold these sources."""
    found: set[str] = set()
    for folder in {name.rpartition("/")[0] for name in names}:
        paths = itertools.accumulate(folder.split("/"), os.path.join)
        found.update(itertools.islice((path for path in paths if split_named(os.path.basename(path))), 1))
    return found
