"""Find a dataset's class names, wherever its labelling tool has put them."""

import os
from collections.abc import Sequence
from pathlib import Path

from yolo_augment.common.errors import CannotRun
from yolo_augment.datasets.layout import Layout
from yolo_augment.datasets.statements import Statement
from yolo_augment.datasets.tree import Tree, stem_of
from yolo_augment.datasets.words import says_only_images
from yolo_augment.formats import darknet
from yolo_augment.formats.description import Classes

NAME_LISTS = ("classes.txt", "obj.names", "_classes.txt", "labels.txt", "label_list.txt", "predefined_classes.txt")
STOCK_LISTS = ("predefined_classes.txt", "coco.names", "voc.names")  # these come with LabelImg and Darknet
NAME_SUFFIXES = (".names", ".labels")


def find_classes(layout: Layout, label_folder: str | None) -> tuple[Classes, str]:
    """Return the classes, and the file that they come from. A yaml wins, and then the topmost list of names."""
    named = [each for each in layout.described_by if each.classes.names and not each.classes.is_unnamed]
    if own := [(statement.classes, statement.title) for statement in named if not _may_be_stock(statement)]:
        return _agreed(own)
    described = [(statement.classes, statement.title) for statement in named or layout.described_by]
    classes, origin = described[0] if described else (Classes(), "")
    if found := _topmost_lists(layout, label_folder, stock=False) or (
        not named and _topmost_lists(layout, label_folder)
    ):
        listed, origin = _agreed(found)
        unlisted = [] if named else classes.names[len(listed.names) :]
        return classes._replace(names=[*listed.names, *unlisted]), origin
    return _agreed(described) if named else (classes, origin)


def _may_be_stock(statement: Statement) -> bool:
    """Return whether a yaml is for another machine and lies apart from the images, as a trainer's own do."""
    here = os.path.dirname(statement.title)
    is_apart = not any(Path(entry.folder).is_relative_to(here) for entry in statement.entries)
    return statement.is_yaml and statement.is_from_elsewhere and is_apart


def _topmost_lists(layout: Layout, label_folder: str | None, stock: bool = True) -> list[tuple[Classes, str]]:
    for level in _folders_by_depth(layout, label_folder):
        files = [file for folder in level for file in _name_files(folder, layout.tree)]
        found = [
            (darknet.read_names(Path(file)), file) for file in files if stock or Path(file).name not in STOCK_LISTS
        ]
        if found := [(listed, file) for listed, file in found if listed.names]:
            return found
    return []


def _folders_by_depth(layout: Layout, label_folder: str | None) -> list[list[str]]:
    """Return the folders that hold the images and labels in use, and those above them within the source."""
    folders = {layout.root, f"{layout.root}/labels"}
    for entry in layout.entries:
        if layout.tree.folder(entry.folder).images:
            for path in (entry.folder, *layout.pairer.pairing(entry.folder).label_folders):
                while path not in folders:
                    folders.add(path)
                    path = os.path.dirname(path) if path.startswith(f"{layout.root}/") else path
    by_depth: dict[int, list[str]] = {}
    for folder in sorted(folders):
        by_depth.setdefault(0 if folder == layout.root else folder.count("/"), []).append(folder)
    levels = [by_depth[depth] for depth in sorted(by_depth)]
    levels.append([f"{layout.root}/{name}" for name in ("data", "cfg", "config")])  # Darknet's habit
    if label_folder:
        return [[label_folder], *levels, [os.path.dirname(label_folder)]]
    is_images_folder = says_only_images(os.path.basename(layout.root))
    return [*levels, [os.path.dirname(layout.root)]] if is_images_folder else levels


def _name_files(path: str, tree: Tree) -> list[str]:
    """Return a folder's lists of names: the first that has a usual name, or else all that have a telling suffix."""
    folder = tree.folder(path)
    names = [name for name in NAME_LISTS if os.path.isfile(f"{path}/{name}")]
    names = names[:1] or [
        name for name in folder.descriptions if name.endswith(NAME_SUFFIXES) and name not in folder.loops
    ]
    return [f"{path}/{name}" for name in names if not folder.has_image(stem_of(name))]


def _agreed(found: Sequence[tuple[Classes, str]]) -> tuple[Classes, str]:
    """Labelling tools add to their list as they go, so a list may be the start of another."""
    longest, origin = max(found, key=lambda item: len(item[0].names))
    for classes, file in found:
        if list(classes.names) != list(longest.names[: len(classes.names)]):
            raise CannotRun(
                f"{origin} and {file} name the classes differently; make them agree, or give --source a yaml"
            )
    return longest, origin
