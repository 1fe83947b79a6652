"""Keep annotations/SPLIT.json equal to its images' entries. It follows the rules of every other output."""

import contextlib
import itertools
import json
import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import xxhash

from yolo_augment.common.text import some
from yolo_augment.datasets.dataset import Dataset
from yolo_augment.formats import coco_join
from yolo_augment.formats.coco_join import Part
from yolo_augment.formats.splits import SPLITS
from yolo_augment.job.keeper import Keeper
from yolo_augment.labels.model import LabelFormat
from yolo_augment.output import manifest
from yolo_augment.output.files import temporary_beside
from yolo_augment.output.journal import Journal
from yolo_augment.output.record import Record
from yolo_augment.output.state import FileState


def update(keeper: Keeper, dataset: Dataset, without: Collection[str] = ()) -> list[str]:
    """Join each split whose entries or categories have changed. Returns notes for the user."""
    journal, catalogue = keeper.journal, dataset.layout.catalogue
    if journal.label_format is not LabelFormat.COCO or not dataset.listing.sources:
        return []
    records = sorted(record for record in journal.records.each() if record.output_count and record.name not in without)
    first = next(iter(catalogue.files.values())) if catalogue else None
    count = 0 if dataset.classes.names and catalogue else manifest.class_count(record.traits for record in records)
    categories = coco_join.categories_for(
        dataset.classes, count, catalogue.categories if catalogue else {}, first.headings if first else ()
    )
    other_keys, ids = first.other_keys if first else {}, _stated_ids(dataset)
    faulty: list[str] = []
    for split in SPLITS:
        own = [record for record in records if record.split.role is split]
        made_from = xxhash.xxh3_64(json.dumps([categories, other_keys]).encode())
        for record in own:
            made_from.update(os.fsencode(f"{record.folder}{record.stem} {record.outputs_json} {ids.get(record.name)}"))
        pieces = coco_join.join(_parts(own, ids, journal), categories, other_keys, faulty) if own else None
        _replace(keeper, f"annotations/{split}.json", made_from.intdigest(), pieces)
    return [f"Left out of annotations/, as their files in labels/ are not valid: {some(faulty)}"] if faulty else []


def _stated_ids(dataset: Dataset) -> dict[str, Any]:
    catalogue, tree, ids = dataset.layout.catalogue, dataset.layout.tree, {}
    for name, source in dataset.listing.sources.items():
        if catalogue and source.entry:
            ids[name] = catalogue.listed[tree.folder(source.image_folder)][source.file].image.id
    return ids


def _parts(records: Collection[Record], ids: Mapping[str, Any], journal: Journal) -> Iterator[Part]:
    """An original keeps its source's id, where that is a whole number and free."""
    owners = {number: record.name for record in records if type(number := ids.get(record.name)) is int}
    free = itertools.count(max(owners, default=0) + 1)
    for record in records:
        paths = journal.paths(record)
        for number, state in enumerate(record.outputs):
            if state.image.exists and state.label.exists:
                is_whole_original = number == 0 and not any(record.parts)
                keeps_id = (
                    is_whole_original and type(ids.get(record.name)) is int and owners[ids[record.name]] == record.name
                )
                file_name = paths.find_image(number).removeprefix(f"{journal.output}/images/")
                with contextlib.suppress(FileNotFoundError), open(paths.label(number), "rb") as file:
                    yield Part(file_name, file.read(), ids[record.name] if keeps_id else next(free))


def _replace(keeper: Keeper, name: str, made_from: int, pieces: Iterable[bytes] | None) -> None:
    """An edit stays until what the file is made from changes. The file can be too large to hold in memory."""
    journal, path, key = keeper.journal, Path(keeper.journal.output, name), f"joined {name}"
    before = journal.recall(key, {})
    ours = [FileState(*values) for values in before.get("ours", [])]
    if pieces is None:
        keeper.guard.clear(str(path), ours)
        return
    if before.get("made from") == made_from and path.is_file() and path.stat().st_size:
        return
    temporary, digest = Path(temporary_beside(str(path))), xxhash.xxh3_64()
    path.parent.mkdir(exist_ok=True)
    temporary.unlink(missing_ok=True)
    try:
        with temporary.open("xb") as file:
            for piece in pieces:
                file.write(piece)
                digest.update(piece)
            file.flush()
            os.fsync(file.fileno())  # so that a power cut cannot damage it
            new = FileState(file.tell(), digest.intdigest())
        journal.remember(key, {"ours": [*ours, new]})  # both, until the new one is in place
        if not keeper.guard.is_deletable(str(path), [*ours, new]):
            keeper.guard.clear(str(path))
        temporary.rename(path)
    finally:
        temporary.unlink(missing_ok=True)
    journal.remember(key, {"ours": [new], "made from": made_from})
