"""A training photo that is the same picture as a held-out one is left out of train."""

from collections.abc import Collection, Mapping

from yolo_augment.common.text import count, some
from yolo_augment.datasets.source import Source
from yolo_augment.formats.splits import HELD_OUT, Split
from yolo_augment.output.journal import Journal
from yolo_augment.run.notes import Notes
from yolo_augment.run.pictures import ImageFile, Pictures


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
        changed = {source.name for source in unsettled if source not in self._compared and source.name in sources}
        known: dict[str, str] = self._journal.recall("twins", {})
        twins = {name: twin for name, twin in known.items() if self._still_holds(name, twin, sources, changed)}
        changed |= (known.keys() - twins.keys()) & sources.keys()
        if changed:
            train = [source for source in sources.values() if source.split not in HELD_OUT and source.name not in twins]
            held_out = self._held_out_files(sources)
            if train and held_out:
                train_album = self._pictures.album(map(ImageFile.of_source, train))
                held_out_album = self._pictures.album(held_out)
                twins |= self._pictures.twins_across(train_album, held_out_album, changed)
        self._journal.remember("twins", twins)
        self._compared = set(unsettled)
        return self._choose(twins, sources, waiting) if twins else set()

    def _held_out_files(self, sources: Mapping[str, Source]) -> list[ImageFile]:
        """A deleted source's outputs are still held out."""
        files = [ImageFile.of_source(source) for source in sources.values() if source.split in HELD_OUT]
        for name, record in self._journal.records.items():
            if record.split in HELD_OUT and record.output_count and name not in sources:
                files.append(ImageFile.of_output(record, self._journal.output))
        return files

    def _still_holds(self, name: str, twin: str, sources: Mapping[str, Source], changed: Collection[str]) -> bool:
        if name in changed or twin in changed or name not in sources or sources[name].split in HELD_OUT:
            return False
        if twin in sources:
            return sources[twin].split in HELD_OUT
        record = self._journal.records.get(twin)
        return bool(record and record.output_count)

    def _choose(self, twins: Mapping[str, str], sources: Mapping[str, Source], waiting: Collection[str]) -> set[str]:
        train = {name for name, source in sources.items() if source.split not in HELD_OUT and name not in waiting}
        splits: set[Split] = {sources[twin].split for twin in twins.values() if twin in sources}
        if splits and train <= twins.keys():
            names = " and ".join(sorted(splits, reverse=True))
            self._notes.state([f"Every training photo is also a held-out one, so the output leaves out {names}."])
            return {name for name, source in sources.items() if source.split in splits}
        pairs = [f"{name} = {twin}" for name, twin in sorted(twins.items())]
        self._notes.state(
            [f"Left out of train, as the same picture is held out: {count(len(pairs), 'photo')} ({some(pairs, 20)})"]
        )
        return set(twins)
