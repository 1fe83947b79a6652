"""Take outputs out of training: those known to be wrong at once, and leftovers when --prune asks."""

from collections.abc import Collection, Iterable, Mapping

from yolo_augment.common.text import count, some
from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import ReadLimits, Source, image_part, read_sample
from yolo_augment.job.absent import Absence
from yolo_augment.job.class_changes import mark_failed_sources
from yolo_augment.job.keeper import Keeper
from yolo_augment.job.notes import Notes
from yolo_augment.output.record import Record, Status
from yolo_augment.output.state import MISSING


class Retirer:
    """One pass's removals. Each works on records whose outputs it has just looked at."""

    def __init__(self, keeper: Keeper, dataset: Dataset, absence: Absence, limits: ReadLimits, notes: Notes) -> None:
        self._keeper, self._journal = keeper, keeper.journal
        self._dataset = dataset
        self._absence = absence
        self._limits = limits
        self._notes = notes
        self.awaited: set[str] = set()  # absent sources whose successors wait for a label

    def replaced(self, successors: Mapping[str, Source | None], why: str) -> None:
        """Remove the outputs of sources that go elsewhere. They are set aside unless a successor can remake them."""
        records = [record for record in self._fresh(successors) if record.output_count]
        self._journal.save([self._keeper.withdraw(r, self._can_remake(r, successors[r.name])) for r in records])
        if records:
            self._notes.report(f"Removed the outputs of sources that {why}: {some([r.name for r in records])}")

    def wrong(self) -> None:
        """Set aside marked outputs, images that have lost their label, and deleted photos that live ones contradict."""
        records = self._journal.records
        mark_failed_sources(self._journal)
        marked = records.names_with(lambda traits: traits.status is Status.WRONG and traits.output_count)
        if self._absence.unmounted:
            if marked:
                what = (
                    f"The outputs of {count(len(marked), 'missing or rejected source')} use classes that have changed"
                )
                self._notes.state([f"{what}. Do not train yet: they stay because {self._absence.unmounted}."])
            return
        self.replaced(dict.fromkeys(marked), "are missing or rejected and use classes that have changed")
        for record in records.having(lambda traits: traits.lacks_a_file):
            unlabelled = [n for n, state in enumerate(record.outputs) if state.image.exists and state.label == MISSING]
            if unlabelled:
                self._journal.save([self._keeper.withdraw(record, delete=False, numbers=unlabelled)])
        self.replaced(self._contradicted(), "live on under another name, in another split or with other labels")

    def prune(self, only: Collection[str] | None = None) -> None:
        if self._absence.unmounted:
            self._notes.state([f"Nothing is pruned, because {self._absence.unmounted}."])
            return
        pruned = 0
        names = [record.name for record in self._with_leftovers()]
        for record in self._fresh(name for name in names if only is None or name in only):
            if numbers := self._prunable(record):
                self._journal.save([self._keeper.withdraw(record, delete=True, numbers=numbers)])
                pruned += len(numbers)
        if pruned:
            self._notes.report(f"Pruned {count(pruned, 'leftover image')}, with the labels.")

    def count_leftovers(self) -> None:
        """Say how many there are, and forget the deleted sources that have none."""
        leftovers = prunable = 0
        for record in self._with_leftovers():
            leftovers += len([state for state in record.outputs[self._wanted(record) :] if state.image.exists])
            prunable += len(self._prunable(record))
        if leftovers:
            advice = f"--prune removes {prunable:,}" if prunable else "--prune would remove none"
            what = f"{count(leftovers, 'leftover image')} from deleted or rejected sources, or a higher N"
            self._notes.state([f"{what}; {advice}."])
        # One that --split placed stays on record, so that it keeps its split if it comes back.
        gone = [record.name for record in self._absence.records if not record.output_count and not record.split_group]
        self._journal.save([], forget=gone)

    def _fresh(self, names: Iterable[str]) -> list[Record]:
        names, records = list(names), self._journal.records
        self._keeper.inspect(records[name] for name in names)
        return [records[name] for name in names]

    def _can_remake(self, record: Record, source: Source | None) -> bool:
        if source is None:
            return False
        if source.stamp == record.stamp and record.status is Status.DONE:
            return True
        try:
            sample = read_sample(source, self._limits, self._dataset.rules)
            sample.image.checked()
        except Exception:
            return False
        return source.name == record.name or image_part(sample.digest) == image_part(record.digest)

    def _contradicted(self) -> dict[str, Source | None]:
        """Return the deleted sources whose very image a live one has, in another split or with other labels."""
        absent = {image_part(record.digest): record for record in self._absence.records if record.output_count}
        if not absent:
            return {}
        moved: dict[str, Source | None] = {}
        for live in self._journal.records.each():
            source = self._dataset.listing.sources.get(live.name)
            old = absent.get(image_part(live.digest)) if live.status is Status.DONE else None
            if source and old and (old.digest != live.digest or old.split.role is not live.split.role):
                moved[old.name] = source
        return moved

    def _wanted(self, record: Record) -> int:
        is_present = record.name not in self._absence.names or record.name in self.awaited
        is_live = is_present and record.status is not Status.REJECTED
        return record.wanted_count if is_live else 0

    def _with_leftovers(self) -> list[Record]:
        records = self._journal.records
        names = records.names_with(lambda it: it.output_count > it.wanted_count or it.status is Status.REJECTED)
        found = [records[name] for name in sorted(self._absence.names.union(names)) if name in records]
        return [record for record in found if record.output_count > self._wanted(record)]

    def _prunable(self, record: Record) -> list[int]:
        """Adopted files stay, and so do those of a source that is only rejected: a forgotten flag can cause that."""
        if record.status is Status.REJECTED and record.name not in self._absence.names:
            return []
        wanted = self._wanted(record)
        return [n for n, state in enumerate(record.outputs) if n >= wanted and state.exists and state.ours]
