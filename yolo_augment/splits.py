"""--split: share new sources among train, val and test, before anything is augmented."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from yolo_augment import stop
from yolo_augment.common.errors import CannotRun
from yolo_augment.data_yaml import SIDES
from yolo_augment.dataset import Dataset
from yolo_augment.journal import REJECTED, Journal, Record
from yolo_augment.naming import Names, fallback_stem, output_folder, own_stem
from yolo_augment.scan import Source

SPLIT_SIGNS = ("data.yaml", "images/val")
SAMPLE_BYTES = 16_384


class Split(NamedTuple):
    shares: str
    pattern: str | None


def choose_split(dataset: Dataset, journal: Journal) -> tuple[Split | None, list[str]]:
    """The split in force, and notes. It outlasts its flags, as forgetting one must not put val into train."""
    settings, remembered = dataset.context.settings, journal.recall("split")
    earlier = Split(*remembered) if remembered else None
    shares = settings.split or (earlier and earlier.shares)
    if not shares:
        was_split = not journal.records and all(os.path.exists(f"{journal.output}/{name}") for name in SPLIT_SIGNS)
        if was_split and not dataset.has_held_out:
            raise CannotRun(f"{journal.output} has a val side and has lost its journal; give --split again")
        return None, []
    if dataset.has_held_out:
        given = "SPLIT is set" if settings.split else "this output was made with --split"
        raise CannotRun(f"{given}, but the source has a val or test side of its own")
    split = Split(shares, settings.split_group or (earlier.pattern if earlier else None))
    if earlier and split.pattern != earlier.pattern:
        _refuse_parted_groups(journal.records.values(), split.pattern)
    journal.remember("split", list(split))
    if earlier and split.shares != earlier.shares:
        return split, [f"Sources keep their sides, so only new ones move the split towards {split.shares}."]
    return split, [] if settings.split else [f"This output keeps the {shares} split that it was made with."]


def _refuse_parted_groups(records: Iterable[Record], pattern: str | None) -> None:
    homes: dict[str, Record] = {}
    for record in records:
        family = _family_by_name(record.name, pattern)
        if family and (home := homes.setdefault(family, record)).side != record.side:
            raise CannotRun(
                f"SPLIT_GROUP joins {home.name} and {record.name}, which this output has on two sides; use a new OUTPUT"
            )


def assign_sides(
    due: Sequence[Source], records: Mapping[str, Record], split: Split, seed: int, names: Names
) -> dict[str, tuple[str, str]]:
    """Each new source's side and family. A family stays together; a new one goes where the shortfall is largest."""
    # One that was only ever rejected is new again: it may have been half copied when its family was read.
    new = [s for s in due if not (r := records.get(s.name)) or not r.family or (r.state == REJECTED and not r.digest)]
    new_names, pattern = {source.name for source in new}, split.pattern
    placed = [record for record in records.values() if record.family and record.name not in new_names]
    shares = {side: int(share) / 100 for side, share in zip(SIDES, split.shares.split("/")) if int(share)}
    counts = Counter(record.side for record in placed)
    side_of = {record.family: record.side for record in placed}
    side_of |= {family: record.side for record in placed if (family := _family_by_name(record.name, pattern))}
    families: dict[str, list[str]] = {}
    for source in new:
        stop.check()
        family = _family_by_name(source.name, pattern) or _family_by_content(source)
        families.setdefault(family, []).append(source.name)

    def shuffled_largest_first(family: str) -> tuple[int, bytes]:
        return -len(families[family]), hashlib.sha256(os.fsencode(f"{seed}/{family}")).digest()

    result: dict[str, tuple[str, str]] = {}
    found = {name: side for name in new_names - records.keys() if (side := _side_on_disk(name, names))}
    for family, members in families.items():
        if side := side_of.get(family) or next(filter(None, map(found.get, members)), None):
            side_of[family] = side
            counts[side] += len(members)
    total = len(placed) + len(new)
    for family in sorted(families, key=shuffled_largest_first):
        if family not in side_of:
            # By the share of its own quota that a side lacks, so that a small val is not left empty.
            side_of[family] = min(shares, key=lambda side: counts[side] / (shares[side] * total))
            counts[side_of[family]] += len(families[family])
        result |= {name: (found.get(name, side_of[family]), family) for name in families[family]}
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


def _side_on_disk(name: str, names: Names) -> str | None:
    """Where the output already has this source, as it does after a journal is lost."""
    if not names.listing("val/"):  # the output was never split
        return None
    places = ((side, stem) for stem in (fallback_stem(name), own_stem(name)) for side in SIDES)
    return next((side for side, stem in places if names.has_original(name, output_folder(name, side), stem)), None)
