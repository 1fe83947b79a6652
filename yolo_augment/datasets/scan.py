"""List a layout's sources. No file is opened."""

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.mapper import Mapper
from yolo_augment.datasets.catalogue import Listed
from yolo_augment.datasets.layout import Layout
from yolo_augment.datasets.lists import Entry
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.datasets.source import Source
from yolo_augment.datasets.stamps import Files, stamp_all
from yolo_augment.datasets.tree import Folder, Place, stem_of
from yolo_augment.datasets.words import parts_below, says_only_images
from yolo_augment.formats.splits import Split
from yolo_augment.labels.masks import MaskKind
from yolo_augment.labels.model import LabelFormat

MOST_PENDING = 32_000
_Unstamped = tuple[str, str | None, str, Split, bytes, str]  # a Source less its name, size and stamp
_ORDER = (Split.VAL, Split.TEST, Split.TRAIN, Split.NONE)  # a held-out split keeps a photo that train has too


@dataclass
class Listing:
    sources: dict[str, Source] = field(default_factory=dict)
    taken: dict[Folder, Collection[str]] = field(default_factory=dict)  # the images of each folder that were looked at
    unreadable: list[str] = field(default_factory=list)  # each a path and a cause
    in_two_splits: list[str] = field(default_factory=list)
    empty_folders: dict[str, str] = field(default_factory=dict)  # by what the names of its sources would start with
    complete: bool = True  # False: some of the source may be missing, so absence proves nothing


class _Companions(NamedTuple):
    """Where a folder's images have their labels and masks."""

    labels: list[tuple[str, dict[str, str]]]
    listed: Mapping[str, Listed]
    masks: Place | None


def scan(
    layout: Layout, entries: list[Entry], options: DatasetOptions, cancel: CancelToken, pool: Mapper | None
) -> Listing:
    scanner = _Scanner(layout, options, cancel, pool)
    for entry in sorted(entries, key=lambda entry: _ORDER.index(entry.split)):
        scanner.add(entry)
    scanner.stamp_pending()
    scanner.find_empty_folders(entries)
    scanner.listing.unreadable += layout.catalogue.missing if layout.catalogue else []
    return scanner.listing


class _Scanner:
    def __init__(self, layout: Layout, options: DatasetOptions, cancel: CancelToken, pool: Mapper | None) -> None:
        self._reads_masks = options.masks != MaskKind.IGNORE
        self._mask_settings = options.masks == MaskKind.SOFT, options.mask_fill
        self._layout = layout
        self._tree = layout.tree
        self._cancel, self._pool = cancel, pool
        self._pending: dict[str, _Unstamped] = {}
        self._files: list[Files] = []  # of the same sources
        self.listing = Listing()
        self._prefixes: dict[Folder, str] = {}  # so that a folder reached twice gives the same names
        self._used_prefixes: set[str] = set()

    def add(self, entry: Entry) -> None:
        listing, folder = self.listing, self._tree.folder(entry.folder)
        label_paths = self._layout.pairer.pairing(entry.folder).label_folders
        label_folders = [(path, self._tree.folder(path)) for path in label_paths]
        files = folder.images if entry.files is None else sorted(entry.files.intersection(folder.images))
        for missing in sorted(set(entry.files or ()).difference(files)):
            self._unreadable(f"{entry.folder}/{missing}: listed for {entry.split}, but no such image")
        listing.taken[folder] = {*listing.taken[folder], *files} if folder in listing.taken else files
        listing.complete &= not folder.has_dead_link
        # Without its labels, a folder's images must not pass for backgrounds.
        masks = self._tree.masks_for(entry.folder) if files and self._reads_masks else None
        others = [folder, *dict(label_folders).values(), *([masks.folder] if masks else [])]
        errors = [other.error for other in others if other.error]
        if errors:
            self._unreadable(errors[0])
        elif files:
            if folder in self._prefixes:
                files = self._unclaimed(self._prefixes[folder], files, entry.split)
            prefix = self._prefix(entry.folder, folder)
            labels = [(path, found) for path, other in label_folders if (found := self._tree.labels(other))]
            listed = self._layout.catalogue.listed.get(folder, {}) if self._layout.catalogue else {}
            companions = _Companions(labels, listed, masks)
            for file in files:
                self._find_source(prefix + file, entry, file, companions)

    def find_empty_folders(self, entries: list[Entry]) -> None:
        holding: set[str] = set()
        for entry in entries:
            path = entry.folder
            while self._tree.folder(entry.folder).images and path not in holding:
                holding.add(path)
                path = os.path.dirname(path)
        for entry in entries:
            prefix = self._natural_prefix(entry.folder)
            # labels/ beside images/ is empty of images too, and gives the same prefix.
            is_empty = entry.folder not in holding and not self._tree.mask_folders.holds_masks(entry.folder)
            if is_empty and not any(used.startswith(prefix) for used in self._used_prefixes):
                self.listing.empty_folders.setdefault(prefix, entry.folder)

    def stamp_pending(self) -> None:
        """Turn what has been found into sources."""
        self._cancel.check()
        sources, stamps = self.listing.sources, stamp_all(self._files, self._mask_settings, self._pool)
        for (name, (folder, label_folder, suffix, split, listed, mask)), stamped in zip(self._pending.items(), stamps):
            if isinstance(stamped, OSError):
                self.listing.complete = False
                if os.path.lexists(stamped.filename):  # or it was deleted just now
                    self._unreadable(f"{stamped.filename}: cannot be read: {stamped.strerror}")
            else:
                size, stamp = stamped
                sources[name] = Source(name, folder, label_folder, suffix, split, size, stamp, listed, mask)
        self._pending, self._files = {}, []

    def _find_source(self, name: str, entry: Entry, file: str, companions: _Companions) -> None:
        stem, label_folder, suffix, label_file = stem_of(file), None, "", ""
        listed, entry_stamp, mask = b"", None, ""
        for candidate, suffixes in companions.labels:
            if suffix := suffixes.get(stem, ""):
                label_folder, label_file = candidate, stem + suffix
                break
        if found := companions.listed.get(file):
            label_folder, suffix = found.json, LabelFormat.COCO.suffix
            listed, entry_stamp = found.image.entry, found.stamp
        if companions.masks and stem in companions.masks.folder.masks:
            mask = f"{companions.masks.path}/{stem}{companions.masks.folder.masks[stem]}"
        self._pending[name] = entry.folder, label_folder, suffix, entry.split, listed, mask
        self._files.append((entry.folder, file, label_folder, label_file, entry_stamp, mask))
        if len(self._files) == MOST_PENDING:
            self.stamp_pending()

    def _unclaimed(self, prefix: str, files: list[str], split: Split) -> list[str]:
        """Of a folder that has been added before."""
        self.stamp_pending()
        sources = self.listing.sources
        known = [sources[prefix + file] for file in files if prefix + file in sources]
        self.listing.in_two_splits += [source.name for source in known if split and source.split is not split]
        return [file for file in files if prefix + file not in sources]

    def _unreadable(self, error: str) -> None:
        self.listing.complete = False
        self.listing.unreadable.append(error)

    def _prefix(self, path: str, folder: Folder) -> str:
        if folder not in self._prefixes:
            prefix = self._natural_prefix(path)
            while prefix in self._used_prefixes:  # there are images both in a/ and in a/images/
                prefix += "images/"
            self._prefixes[folder] = prefix
            self._used_prefixes.add(prefix)
        return self._prefixes[folder]

    def _natural_prefix(self, path: str) -> str:
        """The folder's part of a source's name: the same whether the dataset is given by yaml, root or image folder."""
        is_loose = self._layout.pairer.pairing(path).is_loose
        parts = parts_below(path, self._layout.root)
        return "".join(f"{part}/" for part in parts if part != "images" and not (is_loose and says_only_images(part)))
