"""List a layout's sources. No file is opened."""

import os
import sys
from dataclasses import dataclass, field

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import Fatal
from yolo_augment.datasets.layout import Layout, split_named
from yolo_augment.datasets.source import Source
from yolo_augment.formats.splits import HELD_OUT, Split
from yolo_augment.formats.yolo_yaml import Entry

# The last five cannot be used, but are listed so that they get a rejection and not silence.
IMAGE_SUFFIXES = frozenset(".jpg .jpeg .jpe .jfif .mpo .png .webp .bmp .tif .tiff .gif .heic .heif .avif .jp2".split())  # noqa: SIM905
NOT_LABELS = frozenset(("classes", "labels", "train", "val", "valid", "test", "readme", "license", "source"))
HIDDEN = (".", "@eaDir", "__MACOSX")
Suffixes = dict[str, str]  # by stem: ".txt" as that file spells it


@dataclass
class Listing:
    sources: dict[str, Source] = field(default_factory=dict)
    orphans: list[str] = field(default_factory=list)  # label files with no image
    unreadable: list[str] = field(default_factory=list)  # each a path and a cause
    on_two_splits: list[str] = field(default_factory=list)
    empty_folders: dict[str, str] = field(default_factory=dict)  # the start of names in it: its path
    complete: bool = True  # False: some of the source may be missing, so absence proves nothing


def scan(layout: Layout, entries: list[Entry], output: str, cancel: CancelToken) -> Listing:
    scanner = _Scanner(layout, output, cancel)
    # Held-out splits go first, and so keep a photo that train lists too.
    for entry in sorted(entries, key=lambda entry: (*HELD_OUT, "train", "").index(entry.split)):
        if not scanner.visit(entry, ()) and entry.split:
            scanner.listing.complete = False
    return scanner.listing


class _Scanner:
    def __init__(self, layout: Layout, output: str, cancel: CancelToken) -> None:
        self.layout, self.cancel = layout, cancel
        self.output = os.path.realpath(output) + "/"
        self.written = tuple(os.path.realpath(f"{output}/{kind}") + "/" for kind in ("images", "labels"))
        self.listing = Listing()
        self.prefixes: dict[str, str] = {}  # by real path, so that a folder reached twice gives the same names
        self.taken: set[str] = set()

    def visit(self, entry: Entry, ancestors: tuple[str, ...]) -> int:
        """Add a folder's sources, and return how many images it has."""
        real = os.path.realpath(entry.folder)
        if real in ancestors or (ancestors and (real + "/").startswith((self.output, *self.written))):
            return 0
        images, texts, folders = self._list(entry.folder)
        first_visit = real not in self.prefixes
        prefix = self.prefixes[real] = self._prefix(entry.folder, bool(images)) if first_visit else self.prefixes[real]
        label_sets = [
            (folder, texts if folder == entry.folder else self._list(folder, optional=True)[1])
            for folder in self.layout.label_folders(entry.folder)
        ]
        if first_visit and (images or label_sets[0][0] != entry.folder):
            folder, labels = label_sets[0 if label_sets[0][1] else -1]
            orphans = labels.keys() - (name.rpartition(".")[0] for name in images)
            self.listing.orphans += sorted(f"{folder}/{stem}{labels[stem]}" for stem in orphans if _is_label_name(stem))
        for missing in sorted(entry.files.difference(images)) if entry.files else ():
            self.listing.unreadable.append(f"{entry.folder}/{missing}: listed for {entry.split}, but no such image")
            self.listing.complete = False
        splits = set(map(split_named, prefix.split("/")))
        split = entry.split or next((split for split in HELD_OUT if split in splits), Split.NONE)
        wanted = sorted(images if entry.files is None else entry.files.intersection(images))
        for file in wanted:
            self._add(prefix + file, entry.folder, file, label_sets, split)
        below = [] if entry.files is not None else [Entry(folder, entry.split) for folder in sorted(folders)]
        found = len(wanted) + sum(self.visit(child, (*ancestors, real)) for child in below)
        if not found and prefix:
            self.listing.empty_folders[prefix] = entry.folder
        return found

    def _add(self, name: str, folder: str, file: str, label_sets: list[tuple[str, Suffixes]], split: Split) -> None:
        self.cancel.check()
        if known := self.listing.sources.get(name):
            if known.split != split:
                self.listing.on_two_splits.append(name)
            return
        stem = file.rpartition(".")[0]
        label_folder, suffix = None, ""
        try:
            stat = os.stat(f"{folder}/{file}")
            stamp: tuple[int, ...] = (stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)
            for candidate, labels in label_sets:
                if suffix := labels.get(stem, ""):
                    label_folder, text = candidate, os.stat(f"{candidate}/{stem}{suffix}")
                    stamp += (text.st_size, text.st_mtime_ns, text.st_ctime_ns)
                    break
        except OSError as error:
            self._unreadable(error)
        else:
            self.listing.sources[name] = Source(name, folder, label_folder, suffix, split, stat.st_size, hash(stamp))

    def _list(self, folder: str, optional: bool = False) -> tuple[list[str], Suffixes, list[str]]:
        """A folder's images, text files and subfolders."""
        images, texts, folders = [], {}, []
        try:
            with os.scandir(folder) as items:
                for item in items:
                    name = item.name
                    if name.startswith(HIDDEN):
                        continue
                    if item.is_symlink() and item.is_file() and os.path.realpath(item).startswith(self.written):
                        raise Fatal(
                            f"{item.path} is a link that leads into the output, which is written; copy the file"
                        )
                    if not item.is_file():
                        if item.is_dir():
                            folders.append(item.path)
                        if os.path.exists(item):  # a folder, a pipe or a device
                            continue
                        self.listing.complete = False  # a link that leads nowhere, perhaps to a missing disk
                    suffix = name[name.rfind(".") :]
                    if suffix.lower() == ".txt":
                        texts[name[:-4]] = sys.intern(suffix)
                    elif suffix.lower() in IMAGE_SUFFIXES:
                        images.append(name)
        except OSError as error:
            if not (optional and not os.path.lexists(folder)):
                self._unreadable(error)
        return images, texts, folders

    def _unreadable(self, error: OSError) -> None:
        self.listing.complete = False
        if os.path.lexists(error.filename):
            self.listing.unreadable.append(f"{error.filename}: cannot be read: {error.strerror}")

    def _prefix(self, folder: str, has_images: bool) -> str:
        """The folder's part of a source's name: the same whether the dataset is given by yaml, root or image folder."""
        parts = os.path.relpath(folder, self.layout.root).split("/")
        prefix = "".join(f"{part}/" for part in parts if part not in (".", "images"))
        while has_images and prefix in self.taken:  # there are images both in a/ and in a/images/
            prefix += "images/"
        if has_images:
            self.taken.add(prefix)
        return prefix


def _is_label_name(stem: str) -> bool:
    return stem.lower().partition(".")[0] not in NOT_LABELS
