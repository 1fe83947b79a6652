"""--split: share new sources among train, val and test, before anything is augmented."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Collection, Sequence

from yolo_augment import stop
from yolo_augment.data_yaml import SIDES
from yolo_augment.journal import Record
from yolo_augment.naming import Names, fallback_stem, output_folder, own_stem
from yolo_augment.scan import Source

SAMPLE_BYTES = 16_384


def assign_sides(
    new: Sequence[Source], placed: Collection[Record], split: str, pattern: str | None, seed: int, names: Names
) -> dict[str, tuple[str, str]]:
    """Each new source's side and family. A family stays together; a new one goes where the shortfall is largest."""
    shares = {side: int(share) / 100 for side, share in zip(SIDES, split.split("/")) if int(share)}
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
    found = {name: side for members in families.values() for name in members if (side := _side_on_disk(name, names))}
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
    places = ((side, stem) for stem in (fallback_stem(name), own_stem(name)) for side in SIDES)
    return next((side for side, stem in places if names.has_original(name, output_folder(name, side), stem)), None)
