"""Find the folders that hold the labels for a folder of images."""

import os
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from yolo_augment.common.errors import CannotRun
from yolo_augment.datasets.tree import Folder, Tree, stem_of
from yolo_augment.datasets.words import (
    parts_below,
    says_labels,
    says_only_images,
    split_named,
    split_or_subject,
    subject,
)

Words = tuple[str, ...]
Gist = Callable[[str], Words]  # what a name is taken to say
ADVICE = "choose with --images and --labels"


class Pairing(NamedTuple):
    label_folders: list[str]  # an image's label is in the first that has its stem
    is_loose: bool = False  # found by the words in their names, and not where a trainer looks


class Pairer:
    def __init__(self, tree: Tree, root: str, labels: str | None = None) -> None:
        """`labels` is a folder that mirrors the root."""
        self._tree = tree
        self._root = root
        self._labels = labels
        self._pairings: dict[str, Pairing] = {}
        self._claimed: dict[str, str] = {}
        self._children: dict[tuple[str, Gist], dict[Words, list[str]]] = {}

    def pairing(self, images: str) -> Pairing:
        if images not in self._pairings:
            usual = usual_label_folders(images, self._root, self._labels)
            found = None if self._match(images, usual) or not self._tree.folder(images).images else self._search(images)
            self._pairings[images] = Pairing([found, *usual], True) if found else Pairing(usual)
        return self._pairings[images]

    def has_label_files(self, images: str) -> bool:
        return self._match(images, self.pairing(images).label_folders)

    def has_labels(self, images: str) -> bool:
        """Masks count too."""
        if self.has_label_files(images):
            return True
        masks = self._tree.masks_for(images)
        return bool(masks and not masks.folder.masks.keys().isdisjoint(self._tree.folder(images).stems))

    def _match(self, images: str, label_folders: list[str]) -> bool:
        """Return whether some image has a label in one of these folders."""
        files = self._tree.folder(images).images
        texts = [texts for folder in label_folders if (texts := self._tree.labels(self._tree.folder(folder)))]
        return any(stem_of(file) in stems for stems in texts for file in files)

    def _search(self, images: str) -> str | None:
        """Look for a label folder whose path says the same as the images' does: `labels/valid` for `img/val`."""
        for candidates in self._candidates(images):
            found = {self._tree.folder(path): path for path in candidates if self._is_free_match(images, path)}
            if len(found) > 1:
                raise CannotRun(f"the labels for {images} can be in {' or '.join(found.values())}; {ADVICE}")
            for path in found.values():
                rival = self._claimed.setdefault(path, images)
                if rival != images and any(map(self._tree.folder(rival).has_image, self._tree.folder(images).stems)):
                    raise CannotRun(f"the labels in {path} can be for {rival} or {images}; {ADVICE}")
                return path
        return None

    def _candidates(self, images: str) -> Iterator[list[str]]:
        """Yield them by how closely their names agree, and then by how near they lie."""
        below_root = parts_below(images, self._root)
        for gist in (subject, split_or_subject):
            if self._labels:
                yield list(self._saying(sum(map(gist, below_root), ()), self._labels, gist, has_label_word=True))
                continue
            ancestor = images
            wanted: Words = ()
            for _ in range(len([part for part in below_root if part != ".."]) + 2):
                yield list(self._saying(wanted, ancestor, gist))
                ancestor, name = os.path.split(ancestor)
                wanted = gist(name) + wanted
        parent, name = os.path.split(images)
        if split_named(name) and (self._labels or says_only_images(os.path.basename(parent))):  # one for all splits
            yield [self._labels] if self._labels else list(self._saying((), os.path.dirname(parent), subject))
        # Whatever their names: the one folder of images goes with the one folder of labels beside it.
        siblings = [os.path.join(self._root, name) for name in self._tree.folder(self._root).subfolders]
        if len(below_root) == 1 and not self._labels and self._is_only_image_folder(images, siblings):
            yield siblings

    def _is_only_image_folder(self, images: str, siblings: list[str]) -> bool:
        return all(path == images or not self._tree.folder(path).images for path in siblings)

    def _saying(
        self, wanted: Words, top: str, gist: Gist, has_label_word: bool = False, idle: int = 0
    ) -> Iterator[str]:
        """Yield the label folders below `top` whose path from there says these words."""
        if not wanted and has_label_word:
            yield top
        if (top, gist) not in self._children:
            folder, by_words = self._tree.folder(top), self._children.setdefault((top, gist), {})
            for name in folder.subfolders + folder.links:
                by_words.setdefault(gist(name), []).append(name)
        # Names that say nothing, such as "labels", are followed only two deep.
        for length in range(0 if idle < 2 else 1, len(wanted) + 1):
            for name in self._children[top, gist].get(wanted[:length], ()):
                path, says = os.path.join(top, name), has_label_word or says_labels(name)
                yield from self._saying(wanted[length:], path, gist, says, 0 if length else idle + 1)

    def _is_free_match(self, images: str, labels: str) -> bool:
        """Labels that lie where a trainer looks for another folder's belong to that folder."""
        head, found, tail = f"{labels}/".rpartition("/labels/")
        owners = [labels, f"{head}/images/{tail}".rstrip("/")] if found else [labels]
        return self._match(images, [labels]) and not any(self._match(owner, [labels]) for owner in owners)


class ListedPairer(Pairer):
    """For a format whose files list their images, wherever those lie."""

    def __init__(self, tree: Tree, root: str, listed: Collection[Folder]) -> None:
        super().__init__(tree, root)
        self._listed = listed

    def pairing(self, images: str) -> Pairing:
        return Pairing([], is_loose=True)

    def has_labels(self, images: str) -> bool:
        return self._tree.folder(images) in self._listed


def usual_label_folders(images: str, root: str, labels: str | None) -> list[str]:
    """Return where labels usually are, most likely first. Trainers swap the last `images` in the path."""
    if labels:
        return [os.path.normpath(os.path.join(labels, os.path.relpath(images, root)))]
    swapped = []
    for path in (images, os.path.realpath(images)):
        head, found, tail = f"{path}/".rpartition("/images/")
        if found:
            swapped.append(f"{head}/labels/{tail}".rstrip("/"))
    return [*dict.fromkeys(swapped), images]
