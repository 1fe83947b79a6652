"""Look after what is already in the output: damaged files, leftovers, and photos on two splits of a split."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from yolo_augment.common import text
from yolo_augment.common.cancel import CancelToken
from yolo_augment.datasets.scan import IMAGE_SUFFIXES
from yolo_augment.datasets.source import digest_of, image_part
from yolo_augment.output.journal import DONE, REJECTED, Journal, Record
from yolo_augment.output.names import COPY_NUMBER


def folder_times(journal: Journal) -> dict[str, int]:
    """These change when someone deletes or replaces an output."""
    folders = {record.folder for record in journal.records.values()}
    paths = (f"{journal.output}/{kind}/{folder}" for folder in folders for kind in ("images", "labels"))
    return {path: os.stat(path).st_mtime_ns for path in paths if os.path.isdir(path)}


def find_damaged(journal: Journal, cancel: CancelToken) -> set[str]:
    """The sources with an output that is missing, or has another size than it was written with."""
    damaged = set()
    for record in journal.records.values():
        cancel.check()
        if record.state != REJECTED:
            target, pairs = record.target(journal.output), record.read_pairs()
            if any(pair.current and target.sizes(number) != pair[2:] for number, pair in enumerate(pairs)):
                damaged.add(record.name)
    return damaged


def name_strays(journal: Journal) -> list[str]:
    """Notes on images that the trainer will read, but that belong to no source the journal knows."""
    owned = {record.folder + record.stem for record in journal.records.values()}
    top, strays = f"{journal.output}/images/", []
    for folder, _, files in os.walk(top):
        prefix = os.path.join(folder, "").removeprefix(top)
        for stem, suffix in map(os.path.splitext, files):
            copy_of = COPY_NUMBER.fullmatch(key := prefix + stem)
            if suffix.lower() in IMAGE_SUFFIXES and key not in owned and not (copy_of and copy_of[1] in owned):
                strays.append(key + suffix)
    what = f"{text.count(len(strays), 'image')} of no known source ({text.some(sorted(strays))})"
    return [f"The output also holds {what}; they are left for you to remove."] if strays else []


def drop_label_caches(journal: Journal) -> None:
    """Older Ultralytics trusts its cache while file sizes stay the same, as a changed label's often does."""
    for folder in {record.folder for record in journal.records.values()}:
        Path(journal.output, "labels", folder).with_suffix(".cache").unlink(missing_ok=True)


def prune(journal: Journal, live: Collection[str]) -> list[str]:
    """Remove the leftovers that this tool wrote. Returns notes."""
    leftovers = [(record, number) for record, number, ours in _leftovers(journal, live) if ours]
    for record, number in leftovers:
        record.target(journal.output).remove(number)
    return [f"Pruned {text.count(len(leftovers), 'leftover image')}, with the labels."] if leftovers else []


def count_leftovers(journal: Journal, live: Collection[str]) -> list[str]:
    """Returns notes, and forgets what is no longer on the disk."""
    leftovers = list(_leftovers(journal, live))
    ends = {record.name: number + 1 for record, number, _ in leftovers}
    shortened, forgotten = [], []
    for name, record in journal.records.items():
        wanted = _wanted(record, live)
        if not wanted and name not in live and name not in ends and not record.family:  # a family keeps its split
            forgotten.append(name)
        elif record.pair_count > (end := ends.get(name, wanted)):
            shortened.append(record.with_pairs(record.read_pairs()[:end]))
    journal.save(shortened, forgotten)
    ours = sum(ours for _, _, ours in leftovers)
    advice = f"--prune removes {ours:,}" if ours else "--prune would remove none"
    what = f"{text.count(len(leftovers), 'leftover image')} from deleted or rejected sources, or a higher N"
    return [f"{what}; {advice}."] if leftovers else []


def lacks_a_split(journal: Journal, live: Collection[str]) -> bool:
    """Whether a whole split of the source's own split is gone, as when its disk is not mounted."""
    records = [record for record in journal.records.values() if not record.family]
    return {record.split for record in records} != {record.split for record in records if record.name in live}


def _wanted(record: Record, live: Collection[str]) -> int:
    return record.copies + 1 if record.name in live and record.state != REJECTED else 0


def _leftovers(journal: Journal, live: Collection[str]) -> Iterator[tuple[Record, int, bool]]:
    """Each pair on the disk that no live source asks for, and whether it may be pruned.

    It may not if it is another's, or if its source is only rejected: a forgotten flag can cause that.
    """
    for record in journal.records.values():
        wanted = _wanted(record, live)
        if record.pair_count > wanted:
            for number, pair in list(enumerate(record.read_pairs()))[wanted:]:
                sizes = record.target(journal.output).sizes(number)
                unchanged = not pair.current or all(size in (None, written) for size, written in zip(sizes, pair[2:]))
                if sizes != (None, None):
                    yield record, number, bool(pair.ours) and unchanged and (wanted > 0 or record.name not in live)


def close_leaks(journal: Journal, live: Collection[str]) -> list[str]:
    """Remove the leftovers of a photo that has moved to another split, and name live ones that are on two."""
    records = [record for record in journal.records.values() if record.split]
    homes: dict[str, Record] = {}
    twins = []
    for record in records:
        if record.name in live and record.state == DONE:
            home = homes.setdefault(image_part(record.digest), record)
            if home.split != record.split:
                twins.append(f"{home.name} = {record.name}")
    moved = []
    for record in records:
        if record.name not in live and homes.get(_image_digest(record, journal.output), record).split != record.split:
            moved.append(record.name)
            record.remove_outputs(journal.output)
    journal.save([], forget=moved)
    notes = [f"Identical photos lie on two splits of the source's split: {text.some(twins)}"] if twins else []
    return notes + ([f"Removed the outputs of photos that moved to another split: {text.some(moved)}"] if moved else [])


def _image_digest(record: Record, output: str) -> str:
    """An interrupted source has none on record, but its original is written first."""
    original = None if record.digest else record.target(output).find_image(0)
    return digest_of(Path(original).read_bytes()) if original else image_part(record.digest)
