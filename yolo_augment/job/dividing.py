"""--split: give new sources their splits, keeping near copies together and the same picture in one split."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from yolo_augment.common.groups import Groups
from yolo_augment.common.text import count
from yolo_augment.datasets.source import Source
from yolo_augment.formats.splits import SPLITS, Split
from yolo_augment.images import search
from yolo_augment.job import quotas
from yolo_augment.job.earlier_splits import split_by_name, splits_by_content
from yolo_augment.job.notes import Notes
from yolo_augment.job.pictures import Album, ImageFile, Pictures
from yolo_augment.job.splits import Assignment, SplitRule, group_by_name
from yolo_augment.output.journal import Journal
from yolo_augment.output.names import Names
from yolo_augment.output.record import Record, Status, Traits

BY_PICTURE = "picture"  # the group on record for a source that no name binds
_PRECEDENCE = (Split.VAL, Split.TEST, Split.TRAIN)  # what is near two splits is held out
Anchors = dict[int, Split]  # by the number of a new source


def is_unplaced(traits: Traits | None) -> bool:
    """One that was only ever rejected counts too: it may have been half copied when its picture was looked at."""
    return traits is None or not traits.is_divided or (traits.status is Status.REJECTED and not traits.was_read)


class Divider:
    """Units cannot be parted: a name's group, and twins. Groups are units that are near copies, and can be cut."""

    def __init__(
        self, new: Sequence[Source], rule: SplitRule, journal: Journal, pictures: Pictures, notes: Notes
    ) -> None:
        self._new = sorted(new, key=lambda source: _natural_order(source.name))
        self._rule = rule
        self._journal = journal
        self._pictures = pictures
        self._notes = notes
        self._number = {source.name: number for number, source in enumerate(self._new)}
        self._album = pictures.album(map(ImageFile.of_source, self._new))
        self._units, self._groups = Groups(len(new)), Groups(len(new))
        self._name_groups = [group_by_name(source.name, rule.pattern) for source in self._new]

    def divide(
        self, sources: Mapping[str, Source], predecessors: Mapping[str, Record], names: Names, seed: int
    ) -> dict[str, Assignment]:
        replaced = {record.name for record in predecessors.values()}
        placed = [r for r in self._journal.records.each() if r.split_group and r.name not in self._number]
        self._link_new_sources()
        forced, near = self._anchors(placed, sources)
        splits = self._follow_anchors(forced | self._kept_splits(predecessors, names), near)
        counts = Counter(record.split for record in placed if record.name not in replaced)
        self._deal_the_rest(splits, counts, seed)
        return {
            source.name: Assignment(splits[number], self._name_groups[number] or BY_PICTURE)
            for number, source in enumerate(self._new)
        }

    def _link_new_sources(self) -> None:
        first_of: dict[str, int] = {}
        digests = dict(zip((file.name for file in self._album.files), self._album.digests))
        for number, source in enumerate(self._new):
            for key in filter(None, (self._name_groups[number], digests.get(source.name))):
                self._join_units(first_of.setdefault(key, number), number)
        if self._rule.pattern:
            self._join_twins(self._album, dict(enumerate(self._units.all())))
        else:
            numbers = [self._number[file.name] for file in self._album.files]
            for number, root in zip(numbers, search.near_groups(self._album.index).tolist()):
                self._groups.join(number, numbers[root])

    def _join_units(self, one: int, other: int) -> None:
        self._units.join(one, other)
        self._groups.join(one, other)

    def _join_twins(self, album: Album, apart: Mapping[int, object]) -> bool:
        """A close look is costly, so only sources that `apart` tells apart get one. Returns whether any were twins."""

        def would_part(one: str, other: str) -> bool:
            return apart[self._number[one]] != apart[self._number[other]]

        pairs = self._pictures.twin_pairs(album, album, would_part)
        for name, twin in pairs:
            self._join_units(self._number[name], self._number[twin])
        return bool(pairs)

    def _kept_splits(self, predecessors: Mapping[str, Record], names: Names) -> Anchors:
        """A renamed source keeps its split, and so does one that the output has after a lost journal."""
        journal, kept = self._journal, {}
        is_rebuilding = names.is_divided and not journal.recall("swept")
        by_content = splits_by_content(self._new, self._album, journal.output) if is_rebuilding else {}
        for number, source in enumerate(self._new):
            if (earlier := predecessors.get(source.name)) and earlier.split_group:
                kept[number] = earlier.split
            elif names.is_divided and source.name not in journal.records:
                split = by_content.get(source.name) or split_by_name(source, names)
                if split:
                    kept[number] = split
        return kept

    def _anchors(self, placed: list[Record], sources: Mapping[str, Source]) -> tuple[Anchors, Anchors]:
        """Return the splits that placed sources force on new ones, as twins or by name, and those of near copies."""
        files = []
        for record in placed:
            source = sources.get(record.name)
            files.append(ImageFile.of_source(source) if source else ImageFile.of_output(record, self._journal.output))
        others = self._pictures.album(files)
        split_of = {record.name: record.split for record in placed}
        near, doubtful = ({}, self._album) if self._rule.pattern else self._near_splits(others, split_of)

        forced = {}
        split_of_group = {group_by_name(record.name, self._rule.pattern): record.split for record in placed}
        for number, group in enumerate(self._name_groups):
            if group and group in split_of_group:
                forced[number] = split_of_group[group]
        for name, twin in self._pictures.twins(doubtful, others).items():
            forced[self._number[name]] = split_of[twin]
        return forced, near

    def _near_splits(self, others: Album, split_of: Mapping[str, Split]) -> tuple[Anchors, Album]:
        """Return the split that each new source is near, and those that are near two, where a twin must decide."""
        near: Anchors = {}
        doubtful = set()
        for split in _PRECEDENCE:
            part = others.only({name for name in split_of if split_of[name] is split})
            for row in np.flatnonzero(search.nearest(self._album.index, part.index) >= 0).tolist():
                name = self._album.files[row].name
                if near.setdefault(self._number[name], split) is not split:
                    doubtful.add(name)
        return near, self._album.only(doubtful)

    def _follow_anchors(self, fixed: Anchors, near: Anchors) -> dict[int, Split]:
        """Spread the anchors' splits over their units, and then over their groups."""
        splits = _spread(near, self._units) | _spread(fixed, self._units) | fixed
        return _spread(splits, self._groups) | splits

    def _deal_the_rest(self, splits: dict[int, Split], counts: Counter[Split], seed: int) -> None:
        """Add the groups that have no anchor to `splits`. The largest are cut while some split is starved."""
        counts.update(splits.values())
        members: dict[int, list[int]] = {}
        for number, root in enumerate(self._groups.all()):
            if number not in splits:
                members.setdefault(root, []).append(number)

        def largest_first_then_shuffled(group: list[int]) -> tuple[int, bytes]:
            return -len(group), hashlib.sha256(os.fsencode(f"{seed}/{self._new[group[0]].name}")).digest()

        whole = sorted(members.values(), key=largest_first_then_shuffled)
        total = counts.total() + sum(map(len, whole))
        wanted = {split: fraction * total for split, fraction in self._rule.fractions.items()}
        units = self._units.all()

        def has_several_units(group: list[int]) -> bool:
            return any(units[number] != units[group[0]] for number in group)

        cuttable = list(filter(has_several_units, whole))
        cut: list[list[int]] = []
        while True:
            dealt = self._deal(whole, cut, counts, wanted)
            reached = counts + Counter(dealt.values())
            if not cuttable or not any(quotas.is_starved(reached[split], quota) for split, quota in wanted.items()):
                break
            cut.append(cuttable.pop(0))
            whole.remove(cut[-1])
        for group in cut:
            self._find_parted_twins(group, dealt)
        dealt = self._deal(whole, cut, counts, wanted) if cut else dealt
        for group in cut:
            if len({dealt[number] for number in group}) > 1:
                what = f"{count(len(group), 'photo')} from {self._new[group[0]].name} on are near copies"
                self._notes.report(f"{what}, too many for one split, so they were cut into runs of consecutive names.")
        splits |= dealt

    def _deal(
        self, whole: list[list[int]], cut: list[list[int]], counts: Counter[Split], wanted: Mapping[Split, float]
    ) -> dict[int, Split]:
        dealt: dict[int, Split] = {}
        deal = quotas.deal if cut else quotas.deal_and_top_up  # the runs of a cut group fill what is lacking
        for group, split in zip(whole, deal(list(map(len, whole)), counts, wanted)):
            dealt |= dict.fromkeys(group, split)
        units = self._units.all()
        for group in cut:
            lengths = quotas.run_lengths(len(group), counts + Counter(dealt.values()), wanted)
            runs = sorted(lengths.elements(), key=SPLITS.index)
            split_of_unit: dict[int, Split] = {}
            for number, split in zip(sorted(group, key=units.__getitem__), runs):  # a unit lies where its first does
                dealt[number] = split_of_unit.setdefault(units[number], split)
        return dealt

    def _find_parted_twins(self, group: list[int], dealt: Mapping[int, Split]) -> None:
        """Most groups have none. If this one has, the cut will move, so then all its twins must be known."""
        members = set(group)
        album = self._album.part(
            [row for row, file in enumerate(self._album.files) if self._number[file.name] in members]
        )
        if self._join_twins(album, dealt):
            self._join_twins(album, dict(enumerate(self._units.all())))


def _spread(anchors: Anchors, sets: Groups) -> dict[int, Split]:
    """Give every member of a set the split of the set's anchors."""
    roots = sets.all()
    of_root: dict[int, Split] = {}
    for split in reversed(_PRECEDENCE):
        of_root |= {roots[number]: split for number in anchors if anchors[number] is split}
    return {number: of_root[root] for number, root in enumerate(roots) if root in of_root}


def _natural_order(name: str) -> list[tuple[str, int]]:
    """frame9 comes before frame10."""
    return [(text, int(digits or -1)) for text, digits in re.findall(r"(\D*)(\d{0,30})", name)]
