"""Work out a source's layout, from a folder or from a file that describes it."""

import os

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun
from yolo_augment.common.text import some
from yolo_augment.datasets import catalogue, roles, split_choice
from yolo_augment.datasets.label_format import Found, coco_candidates, find_format
from yolo_augment.datasets.layout import Layout
from yolo_augment.datasets.locate import Locator
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.datasets.pairing import ListedPairer, Pairer
from yolo_augment.datasets.statements import read_statement
from yolo_augment.datasets.tree import Place, Tree, is_foreign
from yolo_augment.datasets.words import says_labels, split_named
from yolo_augment.formats.splits import Split
from yolo_augment.labels.model import LabelFormat, LabelKind

MOST_FOLDERS_AROUND_A_FILE = 20_000  # it may lie in a home folder


def find_layout(options: DatasetOptions, cancel: CancelToken) -> Layout:
    tree, source = Tree(options.output, cancel), options.source
    try:
        if options.images and options.labels:
            return _from_pair(options.images, options.labels, tree, options)
        if not os.path.exists(source):
            raise CannotRun(f"SOURCE {source} does not exist; name a dataset with --source, or in your settings")
        if os.path.isdir(source):
            return _from_any_folder(source, tree, options)
        if source.lower().endswith(LabelFormat.COCO.suffix):
            return _from_json(source, tree, options)
        if source.lower().endswith(LabelFormat.VOC.suffix):
            return _from_xml(source, tree, options)
        return _from_description(source, tree, options)
    except OSError as error:
        raise CannotRun(f"cannot read {error.filename}: {error.strerror}") from None


def _start(
    root: str,
    places: list[Place],
    tree: Tree,
    options: DatasetOptions,
    found: Found | None = None,
    labels: str | None = None,
) -> Layout:
    """Return a layout that knows its labels' format, and has no entries yet."""
    own = [place for place in places if place.path == root or not is_foreign(place.path, place.folder)]
    is_pose = options.label_kind == LabelKind.POSE
    found = found or find_format(own, own, root, lambda jsons: catalogue.first_coco(catalogue.for_task(jsons, is_pose)))
    tree.label_format = found.label_format
    layout = Layout(root, tree, Pairer(tree, root, labels), places, notes=list(found.notes))
    if found.label_format is LabelFormat.COCO:
        jsons = catalogue.for_task(found.jsons, is_pose)
        layout.catalogue = catalogue.read_catalogue(jsons, own, root, tree)
        layout.pairer = ListedPairer(tree, root, layout.catalogue.listed)
        layout.notes += layout.catalogue.notes
        if others := [os.path.relpath(path, root) for path in found.jsons if path not in jsons]:
            layout.notes.append(f"Not used, as they are for another task: {some(others)}")
        if not layout.catalogue.files:
            raise CannotRun(
                f"none of the images that {some(jsons)} lists is in {root}; "
                "if they lie elsewhere, give --images DIR --labels FILE"
            )
    return layout


def _from_pair(images: str, labels: str, tree: Tree, options: DatasetOptions) -> Layout:
    is_json = labels.lower().endswith(LabelFormat.COCO.suffix) and os.path.isfile(labels)
    for name, folder in (("IMAGES", images), ("LABELS", os.path.dirname(labels) if is_json else labels)):
        if not os.path.isdir(folder):
            raise CannotRun(f"{name} folder {folder} does not exist")
    places = list(tree.walk(images))
    label_places = [] if is_json else list(tree.walk(labels))
    found = _named_json(labels) if is_json else find_format(label_places, places, images, catalogue.first_coco)
    layout = _start(images, places, tree, options, found, labels)
    if is_json or not split_choice.apply_catalogue(layout):
        layout.stated_by = split_choice.stated_beside(layout)
        layout.entries = roles.combine(layout.stated_by, layout.places, images, tree, layout.pairer)
    layout.places += label_places
    return layout


def _from_any_folder(source: str, tree: Tree, options: DatasetOptions) -> Layout:
    """A folder with JSON or XML and no images, such as `annotations`, stands for the dataset around it."""
    places = list(tree.walk(source))
    is_label_folder = says_labels(os.path.basename(source)) and not any(place.folder.images for place in places)
    if is_label_folder and (jsons := [path for place in places for path in coco_candidates(place, set)]):
        return _around(source, tree, options, Found(LabelFormat.COCO, jsons))
    if is_label_folder and any(place.folder.xmls for place in places):
        return _around(source, tree, options, Found(LabelFormat.VOC))
    return _from_folder(_start(source, places, tree, options))


def _around(folder: str, tree: Tree, options: DatasetOptions, found: Found) -> Layout:
    root = os.path.dirname(folder)
    return _from_folder(_start(root, list(tree.walk(root, MOST_FOLDERS_AROUND_A_FILE)), tree, options, found))


def _from_folder(layout: Layout) -> Layout:
    if split_choice.apply_catalogue(layout):
        return layout
    source, part = layout.root, split_choice.dataset_part(layout)
    statements = split_choice.find_statements(layout, {place.folder for place in part})
    match [statement for statement in statements if statement.entries and not layout.catalogue]:
        case [only] if os.path.dirname(only.title) == source and only.root != source and only.has(Split.TRAIN):
            layout.root, layout.pairer = only.root, Pairer(layout.tree, only.root)
    split_choice.apply(layout, statements, part)
    return layout


def _from_xml(path: str, tree: Tree, options: DatasetOptions) -> Layout:
    """One XML file stands for all of them."""
    here, found = os.path.dirname(path), Found(LabelFormat.VOC)
    if (
        not tree.folder(here).images
        and not says_labels(os.path.basename(here))
        and says_labels(os.path.basename(os.path.dirname(here)))
    ):
        here = os.path.dirname(here)  # from annotations/train
    if split_named(os.path.basename(here)) and tree.folder(here).images:
        return _around(here, tree, options, found)
    if tree.folder(here).images:
        return _from_folder(_start(here, list(tree.walk(here, MOST_FOLDERS_AROUND_A_FILE)), tree, options, found))
    return _around(here, tree, options, found)


def _from_json(path: str, tree: Tree, options: DatasetOptions) -> Layout:
    """One split's file, like one split's folder, is a dataset with no splits."""
    root = os.path.dirname(path)
    places = list(tree.walk(root, MOST_FOLDERS_AROUND_A_FILE))
    if not any(place.folder.images for place in places):
        root = os.path.dirname(root)
        places = list(tree.walk(root, MOST_FOLDERS_AROUND_A_FILE))
    layout = _start(root, places, tree, options, _named_json(path))
    assert layout.catalogue is not None
    entries = layout.catalogue.statements[0].entries
    if any(entry.split for entry in entries):
        layout.entries = [entry._replace(split=Split.NONE) for entry in entries]
        return layout
    return _from_folder(layout)


def _named_json(path: str) -> Found:
    if not catalogue.first_coco([path]):
        raise CannotRun(f"{path} is not a COCO file, which has images, annotations and categories")
    return Found(LabelFormat.COCO, [path])


def _from_description(path: str, tree: Tree, options: DatasetOptions) -> Layout:
    if not path.lower().endswith(split_choice.DESCRIPTIONS):
        raise CannotRun(f"SOURCE {path} must be a folder, a dataset yaml, Darknet's obj.data or a COCO JSON file")
    here = os.path.dirname(path)
    places = list(tree.walk(here, MOST_FOLDERS_AROUND_A_FILE))
    statement = read_statement(path, tree, Locator(places), was_named=True)
    if statement is None:
        raise CannotRun(f"{path} must hold keys such as train, val and names")
    if statement.root != here:
        places = list(tree.walk(statement.root, MOST_FOLDERS_AROUND_A_FILE))
    for dead in statement.dead:
        if dead.split is Split.TRAIN:
            raise CannotRun(dead.message)
    pairer = Pairer(tree, statement.root)
    has_yolo_labels = any(pairer.has_label_files(entry.folder) for entry in statement.entries)  # perhaps far from here
    layout = _start(statement.root, places, tree, options, Found(LabelFormat.YOLO) if has_yolo_labels else None)
    split_choice.apply(layout, [statement], split_choice.dataset_part(layout))
    return layout
