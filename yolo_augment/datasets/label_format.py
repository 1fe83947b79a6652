"""Tell which format a source's labels have. YOLO's win over JSON or XML beside them, unless the user names those."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from yolo_augment.common.errors import CannotRun
from yolo_augment.common.text import some
from yolo_augment.datasets.tree import Place, stem_of
from yolo_augment.datasets.words import says_labels, split_named, words
from yolo_augment.formats import coco_file, voc
from yolo_augment.formats.yolo_text import starts_like_labels
from yolo_augment.labels.model import LabelFormat

FILES_LOOKED_AT = 5  # of each folder's label files
MOST_JSONS_IN_A_FOLDER = 200  # with more, they are one for each image, and only those with a telling name are opened
_COCO_WORDS = frozenset(("coco", "instances", "annotations", "keypoints"))


class Found(NamedTuple):
    label_format: LabelFormat
    jsons: Sequence[str] = ()  # those that may be COCO files
    notes: Sequence[str] = ()


def find_format(
    places: Sequence[Place], image_places: Sequence[Place], root: str, first_coco: Callable[[Sequence[str]], str | None]
) -> Found:
    """`places` are where labels may lie."""
    if not any(place.folder.jsons or place.folder.xmls for place in places):
        return Found(LabelFormat.YOLO)
    stems = functools.cache(lambda: set().union(*(place.folder.stems for place in image_places)))
    jsons = [path for place in places for path in coco_candidates(place, stems)]
    xml_folders = [place.path for place in places if _has(place, place.folder.xmls, stems, voc.starts_like_voc)]
    if not (jsons or xml_folders):
        return Found(LabelFormat.YOLO)
    if any(_has(place, place.folder.texts, stems, _is_yolo_label) for place in places):
        others = some([os.path.relpath(path, root) for path in (*jsons, *xml_folders)])
        return Found(
            LabelFormat.YOLO, notes=[f"Not used, as there are YOLO labels: {others}. To use one, give it as --source."]
        )
    if not (coco := first_coco(jsons)):
        return Found(LabelFormat.VOC if xml_folders else LabelFormat.YOLO)
    if xml_folders:
        raise CannotRun(f"the labels can be those in {coco} or in {xml_folders[0]}; give --source the one to use")
    return Found(LabelFormat.COCO, jsons)


def coco_candidates(place: Place, image_stems: Callable[[], set[str]]) -> Iterator[str]:
    """A file that is empty or damaged counts by its name, as overlooking a val file would put val into train."""
    files = [] if place.is_repeat else place.folder.jsons
    in_label_folder = says_labels(os.path.basename(place.path))
    for file in files:
        if stem_of(file) not in image_stems():
            path = f"{place.path}/{file}"
            is_telling = not _COCO_WORDS.isdisjoint(words(file)) or bool(in_label_folder and split_named(stem_of(file)))
            if is_telling or (len(files) <= MOST_JSONS_IN_A_FOLDER and _holds(coco_file.may_be_coco, path)):
                yield path


def _has(place: Place, files: dict[str, str], stems: Callable[[], set[str]], is_label: Callable[[str], bool]) -> bool:
    paths = (f"{place.path}/{stem}{suffix}" for stem, suffix in files.items() if stem in stems())
    return any(_holds(is_label, path) for path in itertools.islice(paths, FILES_LOOKED_AT))


def _holds(test: Callable[[str], bool], path: str) -> bool:
    with contextlib.suppress(OSError):
        return test(path)
    return False


def _is_yolo_label(path: str) -> bool:
    return starts_like_labels(path) or os.path.getsize(path) == 0
