"""--split: find the split that a picture already has, where its record does not say so."""

import os
from collections.abc import Sequence

from yolo_augment.datasets.source import Source, file_digest, image_part
from yolo_augment.formats.splits import SPLITS, Split
from yolo_augment.job.pictures import Album, ImageFile, Pictures
from yolo_augment.output.journal import Journal
from yolo_augment.output.names import Names, fallback_stem, output_folder, own_stem


def follow_pictures(due: Sequence[Source], journal: Journal, pictures: Pictures) -> dict[str, Split]:
    """When files are renumbered, return the split that each one's picture had under its earlier name."""
    split_of = {}
    for source in due:
        record = journal.records.get(source.name)
        if record and record.split_group and record.stamp != source.stamp:
            split_of[image_part(record.digest)] = record.split
    if not split_of:
        return {}
    album = pictures.album(map(ImageFile.of_source, due))
    followed = {}
    for file, digest in zip(album.files, album.digests):
        record = journal.records.get(file.name)
        if digest in split_of and not (record and image_part(record.digest) == digest):
            followed[file.name] = split_of[digest]
    return followed


def splits_by_content(sources: Sequence[Source], album: Album, output: str) -> dict[str, Split]:
    """After a lost journal, return the split in which the output has each source's original, under any name."""
    sizes = {source.size for source in sources}
    split_of = {}
    for split in SPLITS:  # a held-out one comes later, and wins
        for folder, _, files in os.walk(f"{output}/images/{split}"):
            for path in (f"{folder}/{file}" for file in files):
                if os.lstat(path).st_size in sizes:
                    split_of[file_digest(path)] = split
    return {file.name: split_of[digest] for file, digest in zip(album.files, album.digests) if digest in split_of}


def split_by_name(source: Source, names: Names) -> Split | None:
    """Return the split in which the output has files of a source's name: its original, or else its copies."""
    places = []
    for stem in (fallback_stem(source.name), own_stem(source.name)):
        places += [(split, output_folder(source.name, split), stem) for split in SPLITS]
    found = [split for split, folder, stem in places if names.has_original(source, folder, stem)]
    found = found or [split for split, folder, stem in places if names.has_outputs(folder, stem)]
    return next(iter(found), None)
