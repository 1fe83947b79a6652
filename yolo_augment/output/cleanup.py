"""Files in the output that no record names: temporary files, trainers' caches, and strangers' images."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from yolo_augment.datasets.tree import IMAGE_SUFFIXES, OUTPUT_KINDS
from yolo_augment.output.files import TEMPORARY
from yolo_augment.output.finder import SourceFinder
from yolo_augment.output.names import COPY_NUMBER
from yolo_augment.output.record import Record


def folder_times(output: str, folders: Iterable[str]) -> dict[str, int]:
    """Return times that change when someone deletes or replaces an output."""
    times = {}
    for folder in folders:
        for kind in OUTPUT_KINDS:
            if os.path.isdir(path := f"{output}/{kind}/{folder}"):
                times[path] = os.stat(path).st_mtime_ns
    return times


def sweep(output: str, records: Collection[Record]) -> list[str]:
    """Delete the temporary files of killed processes, and return the images that belong to no record."""
    top_level = Path(output).glob(f"{TEMPORARY}*")
    below = (
        path for kind in ("masks", "annotations", "ImageSets") for path in Path(output, kind).rglob(f"{TEMPORARY}*")
    )
    for path in (*top_level, *below):
        path.unlink()
    owned = {record.folder + record.stem + part for record in records for part in record.parts or [""]}
    top, strays = f"{output}/images/", []
    for folder, _, files in os.walk(top):
        prefix = os.path.join(folder, "").removeprefix(top)
        for file in files:
            stem, _, suffix = file.rpartition(".")
            if file.startswith(TEMPORARY):
                Path(folder, file).unlink(missing_ok=True)
            elif not _is_owned(prefix + stem, owned) and f".{suffix.lower()}" in IMAGE_SUFFIXES:
                strays.append(prefix + file)
    return sorted(strays)


def made_from(sources: SourceFinder, strays: Collection[str], output: str) -> list[str]:
    """Return the strays that show one of the sources, and the copies that go with them."""
    originals = {os.path.splitext(stray)[0] for stray in strays if sources.has_picture(f"{output}/images/{stray}")}
    return [stray for stray in strays if _is_owned(os.path.splitext(stray)[0], originals)]


def _is_owned(stem: str, originals: Collection[str]) -> bool:
    copy_of = COPY_NUMBER.fullmatch(stem)
    return stem in originals or bool(copy_of and copy_of[1] in originals)


def drop_label_caches(output: str, folders: Iterable[str]) -> None:
    """Older Ultralytics trusts its cache while file sizes stay the same, as a changed label's often does."""
    for folder in folders:
        cache = Path(output, "labels", folder).with_suffix(".cache")
        if cache.is_file():
            cache.unlink()
