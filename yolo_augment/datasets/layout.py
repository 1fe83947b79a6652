"""Work out how a source is laid out: which folders hold its images, and where their labels are."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from yolo_augment.common.errors import CannotRun
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.formats import yolo_yaml
from yolo_augment.formats.splits import SPLITS, Split
from yolo_augment.formats.yolo_yaml import Classes, Entry

_SIDE_FOLDER = re.compile(r"(?:obj_)?(?:(train)|(val|valid|validation)|(test))(?:20\d\d|_data)?", re.IGNORECASE)


@dataclass
class Layout:
    root: str  # sources are named from here
    entries: list[Entry]
    classes: Classes
    yaml: Path | None = None  # set when a yaml decides the splits
    labels: str | None = None  # set by LABELS
    notes: list[str] = field(default_factory=list)

    def label_folders(self, image_folder: str) -> list[str]:
        """Where the labels for a folder of images may be, most likely first. Trainers swap the last `images`."""
        if self.labels:
            return [os.path.normpath(os.path.join(self.labels, os.path.relpath(image_folder, self.root)))]
        swaps = [(path + "/").rpartition("/images/") for path in (image_folder, os.path.realpath(image_folder))]
        return [
            *dict.fromkeys(f"{head}/labels/{tail}".rstrip("/") for head, found, tail in swaps if found),
            image_folder,
        ]


def split_named(folder_name: str) -> Split:
    """The split that a folder's name stands for, or ""."""
    match = _SIDE_FOLDER.fullmatch(folder_name)
    return SPLITS[match.lastindex - 1] if match and match.lastindex else Split.NONE


def find_layout(options: DatasetOptions) -> Layout:
    try:
        return _find_layout(options)
    except OSError as error:
        raise CannotRun(f"cannot read {error.filename}: {error.strerror}") from None


def _find_layout(options: DatasetOptions) -> Layout:
    if options.images and options.labels:
        for name, folder in (("IMAGES", options.images), ("LABELS", options.labels)):
            if not os.path.isdir(folder):
                raise CannotRun(f"{name} folder {folder} does not exist")
        classes = _class_names(Path(options.labels), Path(options.images), Path(options.labels).parent)
        return Layout(options.images, [Entry(options.images)], classes, labels=options.labels)
    source = Path(options.source)
    if not source.exists():
        raise CannotRun(f"SOURCE {source} does not exist; name a dataset with --source, or in config.py")
    if not source.is_dir() and source.suffix.lower() not in (".yaml", ".yml"):
        raise CannotRun(f"SOURCE {source} must be a folder or a data.yaml")
    found = (source / name for name in ("data.yaml", "data.yml", "dataset.yaml"))
    yaml = next((path for path in found if path.is_file()), None) if source.is_dir() else source
    if yaml is None:
        return Layout(str(source), _as_it_lies(source), _class_names(source, source / "labels", source / "images"))
    document = yolo_yaml.load(yaml)
    classes = yolo_yaml.classes_of(document, yaml)
    try:
        root, entries, notes = yolo_yaml.entries_of(document, yaml)
    except yolo_yaml.PointsElsewhere as error:
        if yaml == source:
            raise
        note = f"{error}. Its paths are ignored, and the folder is scanned."
        return Layout(str(source), _as_it_lies(source), classes, notes=[note])
    return Layout(root, entries, classes, yaml, notes=notes)


def _as_it_lies(source: Path) -> list[Entry]:
    if not (source / "images").is_dir():
        return [Entry(str(source))]
    return [Entry(str(path)) for path in sorted(source.iterdir()) if path.name == "images" or split_named(path.name)]


def _class_names(*folders: Path) -> Classes:
    for path in (folder / name for folder in folders for name in ("classes.txt", "obj.names")):
        if path.is_file():
            return Classes([line.strip() for line in yolo_yaml.read_text(path).splitlines() if line.strip()])
    return Classes()


def refuse_overlap(layout: Layout, output: str) -> None:
    """The output must never be read as a source, nor written over one."""
    written = [Path(output, name).resolve() for name in ("images", "labels")]
    for entry in layout.entries:
        for folder in map(Path, [entry.folder, *layout.label_folders(entry.folder)]):
            read = folder.resolve()
            if any(
                read.is_relative_to(path) or (entry.files is None and path.is_relative_to(read)) for path in written
            ):
                raise CannotRun(f"OUTPUT {output} overlaps the source folder {folder}; choose one outside it")
    if Path(output).resolve() in (Path(layout.root).resolve(), layout.yaml and layout.yaml.parent.resolve()):
        raise CannotRun(f"OUTPUT {output} is the source; choose another folder")


def refuse_inside(layout: Layout, output: str, picture: Path) -> None:
    """A picture written among a dataset's images would join them, or replace one."""
    for folder in (*(entry.folder for entry in layout.entries), f"{output}/images"):
        if picture.resolve().is_relative_to(Path(folder).resolve()):
            raise CannotRun(f"{picture} would lie among the images in {folder}; choose another place with --out")
