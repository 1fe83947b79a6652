"""--split: share new sources among train, val and test, before anything is augmented."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun
from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import Source
from yolo_augment.formats.splits import SPLITS, Split
from yolo_augment.output.journal import Journal
from yolo_augment.output.names import Names, fallback_stem, output_folder, own_stem
from yolo_augment.output.record import Record, Status
from yolo_augment.settings.model import Settings

SPLIT_SIGNS = ("data.yaml", "images/val")
SAMPLE_BYTES = 16_384


class SplitRule(NamedTuple):
    shares: str
    pattern: str | None


class Assignment(NamedTuple):
    split: Split
    group: str


def choose_split(settings: Settings, dataset: Dataset, journal: Journal) -> tuple[SplitRule | None, list[str]]:
    """The split in force, and notes. It outlasts its flags, as forgetting one must not put val into train."""
    remembered = journal.recall("split")
    earlier = SplitRule(*remembered) if remembered else None
    shares = settings.split or (earlier and earlier.shares)
    if not shares:
        was_split = not journal.records and all(os.path.exists(f"{journal.output}/{name}") for name in SPLIT_SIGNS)
        if was_split and not dataset.has_held_out:
            raise CannotRun(f"{journal.output} has a val split and has lost its journal; give --split again")
        return None, []
    if dataset.has_held_out:
        given = "SPLIT is set" if settings.split else "this output was made with --split"
        raise CannotRun(f"{given}, but the source has a val or test split of its own")
    rule = SplitRule(shares, settings.split_group or (earlier.pattern if earlier else None))
    if earlier and rule.pattern != earlier.pattern:
        _refuse_parted_groups(journal.records.values(), rule.pattern)
    journal.remember("split", list(rule))
    if earlier and rule.shares != earlier.shares:
        return rule, [f"Sources keep their splits, so only new ones move the split towards {rule.shares}."]
    return rule, [] if settings.split else [f"This output keeps the {shares} split that it was made with."]


def _refuse_parted_groups(records: Iterable[Record], pattern: str | None) -> None:
    homes: dict[str, Record] = {}
    for record in records:
        family = _family_by_name(record.name, pattern)
        if family and (home := homes.setdefault(family, record)).split != record.split:
            raise CannotRun(
                f"SPLIT_GROUP joins {home.name} and {record.name}, which this output has in two splits"
                "; use a new OUTPUT"
            )


def assign_splits(
    due: Sequence[Source],
    records: Mapping[str, Record],
    predecessors: Mapping[str, Record],
    rule: SplitRule,
    seed: int,
    names: Names,
    cancel: CancelToken,
) -> dict[str, Assignment]:
    """Each new source's split and family. A family stays together; a new one goes where the shortfall is largest."""
    # One that was only ever rejected is new again: it may have been half copied when its family was read.
    new = [
        s
        for s in due
        if not (r := records.get(s.name)) or not r.split_group or (r.status is Status.REJECTED and not r.digest)
    ]
    new_names, pattern = {source.name for source in new}, rule.pattern
    placed = [record for record in records.values() if record.split_group and record.name not in new_names]
    shares: dict[str, float] = {
        split: int(share) / 100 for split, share in zip(SPLITS, rule.shares.split("/")) if int(share)
    }
    counts: Counter[str] = Counter(record.split for record in placed)
    split_of: dict[str, str] = {record.split_group: record.split for record in placed}
    split_of |= {family: record.split for record in placed if (family := _family_by_name(record.name, pattern))}
    families: dict[str, list[str]] = {}
    for source in new:
        cancel.check()
        family = _family_by_name(source.name, pattern) or _family_by_content(source)
        families.setdefault(family, []).append(source.name)

    def shuffled_largest_first(family: str) -> tuple[int, bytes]:
        return -len(families[family]), hashlib.sha256(os.fsencode(f"{seed}/{family}")).digest()

    result: dict[str, Assignment] = {}
    found = {s.name: split for s in new if s.name not in records and (split := _split_on_disk(s, names))}
    found |= {name: record.split for name, record in predecessors.items() if record.split_group}
    for family, members in families.items():
        if split := split_of.get(family) or next(filter(None, map(found.get, members)), None):
            split_of[family] = split
            counts[split] += len(members)
    total = len(placed) + len(new)
    for family in sorted(families, key=shuffled_largest_first):
        if family not in split_of:
            # By the share of its own quota that a split lacks, so that a small val is not left empty.
            split_of[family] = min(shares, key=lambda split: counts[split] / (shares[split] * total))
            counts[split_of[family]] += len(families[family])
        result |= {name: Assignment(Split(found.get(name, split_of[family])), family) for name in families[family]}
    return result


def _family_by_name(name: str, pattern: str | None) -> str | None:
    # Roboflow names its own variants of one photo `photo_jpg.rf.<hash>.jpg`.
    match = (pattern and re.search(pattern, name)) or re.match(r"(.*)\.rf\.", name)
    return f"name:{match[1 if match.re.groups else 0]}" if match else None


def _family_by_content(source: Source) -> str:
    """Identical files are one family, whatever their names. The size and a piece from the middle tell them apart."""
    try:
        with open(source.image, "rb") as file:
            file.seek(max(0, source.size - SAMPLE_BYTES) // 2)
            return f"bytes:{source.size}:{hashlib.sha256(file.read(SAMPLE_BYTES)).hexdigest()[:12]}"
    except OSError:
        return f"name:{source.name}"


def _split_on_disk(source: Source, names: Names) -> str | None:
    """Where the output already has this source, as it does after a journal is lost."""
    if not names.is_divided:
        return None
    name = source.name
    places = ((split, stem) for stem in (fallback_stem(name), own_stem(name)) for split in SPLITS)
    return next((split for split, stem in places if names.has_outputs(output_folder(name, split), stem)), None)
