"""Look after what is already in the output: damaged files, leftovers, and photos on two sides of a split."""

import os
from collections.abc import Collection, Iterator

from yolo_augment import console, stop
from yolo_augment.journal import DONE, REJECTED, Journal, Record


def folder_times(journal: Journal) -> dict[str, int]:
    """These change when someone deletes or replaces an output."""
    folders = {record.folder for record in journal.records.values()}
    paths = (f"{journal.output}/{kind}/{folder}" for folder in folders for kind in ("images", "labels"))
    return {path: os.stat(path).st_mtime_ns for path in paths if os.path.isdir(path)}


def find_damaged(journal: Journal) -> set[str]:
    """The sources with an output that is missing, or has another size than it was written with."""
    damaged = set()
    for record in journal.records.values():
        stop.check()
        if record.state != REJECTED:
            target, pairs = record.target(journal.output), record.read_pairs()
            if any(pair.current and target.sizes(number) != pair[2:] for number, pair in enumerate(pairs)):
                damaged.add(record.name)
    return damaged


def prune(journal: Journal, live: Collection[str]) -> list[str]:
    """Remove the leftovers that this tool wrote. Returns notes."""
    leftovers = [(record, number) for record, number, ours in _leftovers(journal, live) if ours]
    for record, number in leftovers:
        stop.check()
        record.target(journal.output).remove(number)
    return [f"Pruned {console.count(len(leftovers), 'leftover image')}, with the labels."] if leftovers else []


def count_leftovers(journal: Journal, live: Collection[str]) -> list[str]:
    """Returns notes, and forgets what is no longer on the disk."""
    leftovers = list(_leftovers(journal, live))
    ends = {record.name: number + 1 for record, number, _ in leftovers}
    shortened, forgotten = [], []
    for name, record in journal.records.items():
        wanted = _wanted(record, live)
        if not wanted and name not in live and name not in ends and not record.family:  # a family keeps its side
            forgotten.append(name)
        elif record.pair_count > (end := ends.get(name, wanted)):
            shortened.append(record.with_pairs(record.read_pairs()[:end]))
    journal.save(shortened, forgotten)
    ours = sum(ours for _, _, ours in leftovers)
    advice = f"--prune removes the {ours:,} that this tool wrote" if ours else "this tool did not write them"
    what = f"{console.count(len(leftovers), 'leftover image')} from deleted or rejected sources, or a higher N"
    return [f"{what}; {advice}."] if leftovers else []


def _wanted(record: Record, live: Collection[str]) -> int:
    return record.copies + 1 if record.name in live and record.state != REJECTED else 0


def _leftovers(journal: Journal, live: Collection[str]) -> Iterator[tuple[Record, int, bool]]:
    """Each pair on the disk that no live source asks for, and whether it is still as this tool wrote it."""
    for record in journal.records.values():
        wanted = _wanted(record, live)
        if record.pair_count > wanted:
            stop.check()
            for number, pair in list(enumerate(record.read_pairs()))[wanted:]:
                sizes = record.target(journal.output).sizes(number)
                unchanged = not pair.current or all(size in (None, written) for size, written in zip(sizes, pair[2:]))
                if sizes != (None, None):
                    yield record, number, bool(pair.ours) and unchanged


def close_leaks(journal: Journal, live: Collection[str]) -> list[str]:
    """Remove the leftovers of a photo that has moved to another side, and name live ones that are on two."""
    records = [record for record in journal.records.values() if record.side and record.digest]
    homes: dict[str, Record] = {}
    twins = []
    for record in records:
        if record.name in live and record.state == DONE:
            home = homes.setdefault(record.digest.partition("/")[0], record)
            if home.side != record.side:
                twins.append(f"{home.name} = {record.name}")
    moved = []
    for record in records:
        home = homes.get(record.digest.partition("/")[0], record)
        if record.name not in live and home.side != record.side:
            moved.append(record.name)
            for number in range(record.pair_count):
                record.target(journal.output).remove(number)
    journal.save([], forget=moved)
    notes = [f"Identical photos lie on two sides of the source's split: {console.some(twins)}"] if twins else []
    return notes + (
        [f"Removed the outputs of photos that moved to another side: {console.some(moved)}"] if moved else []
    )
