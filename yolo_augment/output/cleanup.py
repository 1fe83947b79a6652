"""Files in the output that no record names: temporary files, trainers' caches, and strangers' images."""

import contextlib
import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from yolo_augment.datasets.tree import IMAGE_SUFFIXES, OUTPUT_KINDS
from yolo_augment.output.files import TEMPORARY
from yolo_augment.output.finder import SourceFinder
from yolo_augment.output.names import COPY_NUMBER
from yolo_augment.output.records import Records


def folder_times(output: str, folders: Iterable[str]) -> dict[str, int]:
    """Return times that change when someone deletes or replaces an output."""
    times = {}
    for folder in folders:
        for kind in OUTPUT_KINDS:
            if os.path.isdir(path := f"{output}/{kind}/{folder}"):
                times[path] = os.stat(path).st_mtime_ns
    return times


def sweep(output: str, records: Records) -> list[str]:
    """Delete the temporary files of killed processes, and return the images that belong to no record."""
    top_level = Path(output).glob(f"{TEMPORARY}*")
    below = (
        path for kind in ("masks", "annotations", "ImageSets") for path in Path(output, kind).rglob(f"{TEMPORARY}*")
    )
    for temporary in (*top_level, *below):
        temporary.unlink()
    if sum(1 for _ in _swept_files(f"{output}/images")) == records.image_count:  # as all of those are there
        return []
    owned = {record.folder + record.stem + part for record in records.each() for part in record.parts or [""]}
    strays = []
    for path in _swept_files(f"{output}/images"):
        stem, _, suffix = path.rpartition(".")
        if not _is_owned(stem, owned) and f".{suffix.lower()}" in IMAGE_SUFFIXES:
            strays.append(path)
    return sorted(strays)


def _swept_files(top: str) -> Iterator[str]:
    """Yield the paths below a folder, and delete the temporary files among them."""
    prefixes = [""]
    for prefix in prefixes:
        with contextlib.suppress(OSError), os.scandir(f"{top}/{prefix}") as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    prefixes.append(f"{prefix}{entry.name}/")
                elif entry.name.startswith(TEMPORARY):
                    Path(entry).unlink(missing_ok=True)
                else:
                    yield prefix + entry.name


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
