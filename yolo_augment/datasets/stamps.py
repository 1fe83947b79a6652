"""Stamps: a number for each source that changes whenever one of its files does. This is most of an idle poll."""

import functools
import itertools
import os
from collections.abc import Iterator, Sequence

from yolo_augment.common.mapper import Mapper

CHUNK = 1000  # sources
# The image's folder and file, the label's folder and file, the COCO entry's stamp, and the mask's path.
Files = tuple[str, str, str | None, str, int | None, str]
Stamped = tuple[int, int] | OSError  # the image's size, and the stamp


def stamp_all(sources: Sequence[Files], mask_settings: tuple[int, ...], pool: Mapper | None) -> Iterator[Stamped]:
    stamp = functools.partial(_stamp_each, mask_settings)
    if pool is None or len(sources) <= CHUNK:
        yield from stamp(sources)
        return
    chunks = list(itertools.batched(sources, CHUNK))
    for chunk, stamped in zip(chunks, pool.map(stamp, chunks)):
        yield from stamp(chunk) if isinstance(stamped, Exception) else stamped


def _stamp_each(mask_settings: tuple[int, ...], sources: Sequence[Files]) -> list[Stamped]:
    stamped: list[Stamped] = []
    for image_folder, image_file, label_folder, label_file, entry_stamp, mask in sources:
        try:
            image = os.stat(f"{image_folder}/{image_file}")
            stamp: tuple[int, ...] = (image.st_size, image.st_mtime_ns, image.st_ctime_ns)
            if label_file:
                label = os.stat(f"{label_folder}/{label_file}")
                stamp += (label.st_size, label.st_mtime_ns, label.st_ctime_ns)
            if entry_stamp is not None:
                stamp += (entry_stamp,)
            if mask:
                status = os.stat(mask)
                stamp += (status.st_size, status.st_mtime_ns, status.st_ctime_ns, *mask_settings)
            stamped.append((image.st_size, hash(stamp)))
        except OSError as error:
            stamped.append(error)
    return stamped
