"""The folders of a source. Each is listed once for each pass, however many paths and links lead to it."""

import bisect
import errno
import itertools
import os
import sys
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun, Fatal
from yolo_augment.datasets.mask_folders import MaskFolders
from yolo_augment.labels.model import LabelFormat

OUTPUT_KINDS = ("images", "labels", "masks", "annotations")  # the folders of an output that training reads
MAX_DEPTH = 64
MAX_FOLDER_LINKS = 100_000
# GIF cannot be used, but trainers' users expect it to be, so it gets a rejection.
IMAGE_SUFFIXES = frozenset(
    ".jpg .jpeg .jpe .jfif .mpo .png .webp .bmp .tif .tiff .dng .avif .heic .heif .jp2 .j2k .jpx .gif".split()
)
UNSUPPORTED_SUFFIXES = frozenset(".cr2 .cr3 .nef .arw .raf .orf .rw2 .jxl .ppm .pgm .pfm .exr .psd .tga".split())
LIST_SUFFIXES = (".txt", ".list", ".lst", ".csv")
DESCRIPTION_SUFFIXES = frozenset((".yaml", ".yml", ".data", ".names", ".labels", *LIST_SUFFIXES))
HIDDEN = (".", "@eaDir", "__MACOSX")
_TRAINER_RESULTS = frozenset(("detect", "segment", "pose", "obb", "classify", "train", "val", "predict", "mlflow"))


@dataclass(eq=False)
class Folder:
    images: list[str] = field(default_factory=list)  # sorted
    texts: dict[str, str] = field(default_factory=dict)  # by stem: ".txt" as that file spells it
    xmls: dict[str, str] = field(default_factory=dict)  # likewise
    jsons: list[str] = field(default_factory=list)
    masks: dict[str, str] = field(default_factory=dict)  # in a folder of masks: its pictures' suffixes, by stem
    descriptions: list[str] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)  # images in formats that are not read
    subfolders: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)  # to folders
    loops: list[str] = field(default_factory=list)  # links that lead to themselves
    has_dead_link: bool = False  # perhaps to a disk that is not mounted
    is_output: bool = False  # of this tool
    error: str = ""  # why it cannot be listed

    @property
    def stems(self) -> Iterator[str]:
        """Its images'. They are not kept, as that would double what a large folder takes."""
        return map(stem_of, self.images)

    def has_image(self, stem: str) -> bool:
        start = bisect.bisect_left(self.images, f"{stem}.")
        end = bisect.bisect_left(self.images, f"{stem}/", start)  # the character after the dot
        return any(stem_of(file) == stem for file in self.images[start:end])

    def texts_without_image(self) -> Iterator[str]:
        if not self.images:
            return iter(self.texts)
        return itertools.filterfalse(set(self.stems).__contains__, self.texts)


class Place(NamedTuple):
    path: str
    folder: Folder
    is_repeat: bool = False  # a link to a folder that the walk reaches by another path


class Tree:
    def __init__(self, output: str, cancel: CancelToken) -> None:
        self._cancel = cancel
        self.label_format = LabelFormat.YOLO  # set once the source has been looked at
        self.mask_folders = MaskFolders()
        self._written = tuple(os.path.realpath(f"{output}/{kind}") + "/" for kind in OUTPUT_KINDS)
        self._output = os.path.realpath(output) + "/"
        self._by_path: dict[str, Folder] = {}
        self._by_identity: dict[tuple[int, int], Folder] = {}

    def folder(self, path: str) -> Folder:
        """Return a folder's contents. One that does not exist is empty."""
        if path not in self._by_path:
            self._cancel.check()
            try:
                status = os.stat(path)
                identity = status.st_dev, status.st_ino
                if identity not in self._by_identity:
                    self._by_identity[identity] = self._list(path)
                self._by_path[path] = self._by_identity[identity]
            except OSError as error:
                is_absent = isinstance(error, NotADirectoryError) or not os.path.lexists(path)
                self._by_path[path] = Folder(error="" if is_absent else f"{path}: cannot be read: {error.strerror}")
        return self._by_path[path]

    def labels(self, folder: Folder) -> dict[str, str]:
        """Return the suffix of each label file of the source's format, by its stem."""
        return {LabelFormat.YOLO: folder.texts, LabelFormat.VOC: folder.xmls}.get(self.label_format, {})

    def masks_for(self, images: str) -> Place | None:
        path = self.mask_folders.for_images(images)
        return Place(path, self.folder(path)) if path else None

    def walk(self, top: str, most_folders: int | None = None) -> Iterator[Place]:
        """Yield each folder at or below `top`, parents first. Links come last, so a folder goes by its own name.

        With `most_folders`, it ends quietly there, and leaves out what is too deep. Otherwise a limit is an error.
        """
        seen: set[Folder] = set()
        direct, linked = deque([(top, 0)]), deque[tuple[str, int]]()
        link_count = 0
        while (direct or linked) and len(seen) != most_folders:
            path, depth = (direct or linked).popleft()
            if depth > MAX_DEPTH or link_count > MAX_FOLDER_LINKS:
                if most_folders:
                    continue
                limit = (
                    f"folders more than {MAX_DEPTH} deep"
                    if depth > MAX_DEPTH
                    else f"more than {MAX_FOLDER_LINKS:,} links to folders"
                )
                raise CannotRun(f"{top} has {limit}")
            if depth and self._is_barred(path):
                continue
            folder = self.folder(path)
            yield Place(path, folder, is_repeat=folder in seen)
            if folder not in seen and not (depth and is_foreign(path, folder)):
                direct += [(os.path.join(path, name), depth + 1) for name in folder.subfolders]
                linked += [(os.path.join(path, name), depth + 1) for name in folder.links]
                link_count += len(folder.links)
            seen.add(folder)

    def _is_barred(self, path: str) -> bool:
        """The output is never a source, and a link to a folder above itself is a loop."""
        real = os.path.join(os.path.realpath(path), "")
        if real.startswith((self._output, *self._written)):
            return True
        return os.path.islink(path) and os.path.join(os.path.realpath(os.path.dirname(path)), "").startswith(real)

    def _list(self, path: str) -> Folder:
        folder = Folder()
        with os.scandir(path) as items:
            for item in items:
                name = item.name
                if name.startswith(HIDDEN):
                    folder.is_output |= name == ".yolo-augment"
                elif self._add_link(item, folder) if item.is_symlink() else item.is_file():
                    suffix = name[name.rfind(".") :]
                    kind = suffix.lower()
                    if kind == ".txt":
                        folder.texts[name[:-4]] = sys.intern(suffix)
                    elif kind in IMAGE_SUFFIXES:
                        folder.images.append(name)
                    elif kind == ".xml":
                        folder.xmls[name[:-4]] = sys.intern(suffix)
                    elif kind == ".json":
                        folder.jsons.append(name)
                    elif kind in DESCRIPTION_SUFFIXES:
                        folder.descriptions.append(name)
                    elif kind in UNSUPPORTED_SUFFIXES:
                        folder.unsupported.append(name)
                elif item.is_dir(follow_symlinks=False):
                    folder.subfolders.append(name)
        for names in (folder.images, folder.jsons, folder.descriptions, folder.subfolders, folder.links):
            names.sort()
        if folder.images and self.mask_folders.holds_masks(path):
            masks = sorted(folder.images, key=lambda name: name.lower().endswith(".png"))  # a PNG wins
            by_stem = {stem_of(name): name[name.rfind(".") :] for name in masks}
            if by_stem.keys().isdisjoint([*folder.texts, *folder.xmls]):  # or they are labelled photos of masks
                folder.images, folder.masks = [], by_stem
        return folder

    def _add_link(self, item: os.DirEntry[str], folder: Folder) -> bool:
        """Take note of a link, and return whether it counts as a file. A broken one does, to get its own rejection."""
        try:
            item.stat()
        except OSError as error:
            if error.errno == errno.ELOOP:
                folder.loops.append(item.name)
            else:
                folder.has_dead_link = True
            return True
        if item.is_dir():
            folder.links.append(item.name)
        elif os.path.realpath(item).startswith(self._written):
            raise Fatal(f"{item.path} is a link that leads into the output, which is written; copy the file instead")
        return item.is_file()


def is_foreign(path: str, folder: Folder) -> bool:
    """Return whether a folder holds what this tool or a trainer has made."""
    is_results = os.path.basename(path) == "runs" and _TRAINER_RESULTS.issuperset(folder.subfolders)
    return folder.is_output or (is_results and not folder.images)


def stem_of(file: str) -> str:
    return file.rpartition(".")[0]
