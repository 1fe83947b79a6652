"""Keep what is written apart from what is read."""

import os
from pathlib import Path

from yolo_augment.common.errors import CannotRun
from yolo_augment.datasets.layout import Layout
from yolo_augment.datasets.tree import OUTPUT_KINDS


def refuse_overlap(layout: Layout, output: str) -> None:
    """The output must never be read as a source, nor written over one."""
    written = [Path(output, name).resolve() for name in (*OUTPUT_KINDS, ".yolo-augment")]
    for entry in layout.entries:
        masks = layout.tree.mask_folders.for_images(entry.folder)
        for folder in filter(None, [entry.folder, *layout.pairer.pairing(entry.folder).label_folders, masks]):
            read = Path(folder).resolve()
            is_scanned = entry.files is None
            if any(read.is_relative_to(path) or (is_scanned and path.is_relative_to(read)) for path in written):
                raise CannotRun(f"OUTPUT {output} overlaps the source folder {folder}; choose one outside it")
    for file in layout.catalogue.files if layout.catalogue else ():
        if any(Path(file).resolve().is_relative_to(path) for path in written):
            raise CannotRun(f"OUTPUT {output} overlaps the source's {file}; choose one outside it")
    described_in = [os.path.dirname(statement.files[0]) for statement in layout.described_by]
    if Path(output).resolve() in [Path(folder).resolve() for folder in (layout.root, *described_in)]:
        raise CannotRun(f"OUTPUT {output} is the source; choose another folder")


def refuse_inside(layout: Layout, output: str, picture: Path) -> None:
    """A picture written among a dataset's images would join them, or replace one."""
    for folder in (*(entry.folder for entry in layout.entries), f"{output}/images"):
        if picture.resolve().is_relative_to(Path(folder).resolve()):
            raise CannotRun(f"{picture} would lie among the images in {folder}; choose another place with --out")
