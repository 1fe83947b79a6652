"""Choose the photos that each source's mosaics and pasted objects come from, and keep all that left train out of it.

A source's partners go on record before its copies are made, and none comes off while any copy exists.
"""

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property

from yolo_augment.common.text import count
from yolo_augment.datasets.source import Source
from yolo_augment.job.absent import Absence
from yolo_augment.job.keeper import Keeper
from yolo_augment.job.notes import Notes
from yolo_augment.output.record import Record, Status

PARTNERS = 8  # for each source; its copies share them, so that each is decoded once


class Candidates:
    """A photo with a mask goes only with others that have one, or part of a copy's mask would be unknown."""

    def __init__(self, sources: Iterable[Source], seed: int) -> None:
        self._seed = seed
        self._by_mask: dict[bool, list[Source]] = {False: [], True: []}
        for source in sorted(sources, key=lambda source: source.name):
            self._by_mask[bool(source.mask)].append(source)

    def for_host(self, host: Source, kept: Sequence[Source] = ()) -> list[Source]:
        """Return `kept`, and others up to the full number."""
        others, taken = self._by_mask[bool(host.mask)], {source.name for source in (host, *kept)}
        rng = random.Random(f"{self._seed}/partners/{host.name}".encode(errors="surrogateescape"))
        drawn = rng.sample(others, min(len(others), PARTNERS + len(taken)))
        return [*kept, *(source for source in drawn if source.name not in taken)][:PARTNERS]


class Partners:
    """One pass's view. `list_train` returns the sources that are in train once this pass's splits hold."""

    def __init__(self, keeper: Keeper, list_train: Callable[[], Mapping[str, Source]], seed: int) -> None:
        self._keeper, self._records = keeper, keeper.journal.records
        self._list_train = list_train
        self._seed = seed

    def withdraw_stale(self, sources: Mapping[str, Source], absence: Absence, notes: Notes) -> list[str]:
        """Remove the copies of each source with a partner that has changed or left train, and return those names."""
        stale = [
            record
            for record in self._records.having(lambda traits: traits.has_partners)
            if record.output_count > record.originals
            and not all(self._stands(*each, sources.get(record.name), absence) for each in record.partners.items())
        ]
        self._keeper.inspect(stale)
        for record in (self._records[each.name] for each in stale):
            record = self._keeper.withdraw(record, delete=True, numbers=range(record.originals, record.output_count))
            status = Status.PENDING if record.status is Status.DONE else record.status
            self._keeper.journal.save([record._replace(status=status)])
        if stale:
            notes.report(f"Removed the copies of {count(len(stale), 'source')}, as a partner changed or left train.")
        return [record.name for record in stale]

    def assign(self, source: Source, claim: Record, are_needed: bool) -> tuple[Record, tuple[Source, ...]]:
        """Return the claim with its partners on record, and those to use. Copies that stand keep the same ones."""
        copies = claim.outputs[claim.originals :] if are_needed or claim.partners_json else []
        on_record = claim.partners if copies else {}
        if not (are_needed and claim.copies):
            return claim.with_partners(on_record), ()
        partners = [self._train[name] for name in claim.partners if self._goes_with(name, source)]
        if not any(copy.current for copy in copies):
            partners = self._candidates.for_host(source, partners)
        return claim.with_partners({each.name: each.stamp for each in partners} | on_record), tuple(partners)

    def _stands(self, name: str, stamp: int, host: Source | None, absence: Absence) -> bool:
        if name in absence.names and absence.unmounted:
            return name in self._records and self._records[name].output_count > 0
        return self._goes_with(name, host) and self._train[name].stamp == stamp

    def _goes_with(self, name: str, host: Source | None) -> bool:
        return name in self._train and (host is None or bool(host.mask) == bool(self._train[name].mask))

    @cached_property
    def _train(self) -> Mapping[str, Source]:
        return self._list_train()

    @cached_property
    def _candidates(self) -> Candidates:
        rejected = {each.name: each.stamp for each in self._records.having(lambda it: it.status is Status.REJECTED)}
        return Candidates((each for each in self._train.values() if rejected.get(each.name) != each.stamp), self._seed)
