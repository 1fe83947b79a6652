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
    xmls = [path for place in places if (path := _first_label(place, place.folder.xmls, stems, _is_voc_label))]
    if not (jsons or xmls):
        return Found(LabelFormat.YOLO)
    if any(_first_label(place, place.folder.texts, stems, starts_like_labels, skip_empty=True) for place in places):
        others = some([os.path.relpath(path, root) for path in (*jsons, *xmls)])
        return Found(
            LabelFormat.YOLO, notes=[f"Not used, as there are YOLO labels: {others}. To use one, give it as --source."]
        )
    if not (coco := first_coco(jsons)):
        return Found(LabelFormat.VOC if xmls else LabelFormat.YOLO)
    if xmls:
        raise CannotRun(f"the labels can be those in {coco} or in {xmls[0]}; give --source the one to use")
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


def _first_label(
    place: Place,
    files: dict[str, str],
    stems: Callable[[], set[str]],
    is_label: Callable[[str], bool],
    skip_empty: bool = False,
) -> str | None:
    paths: Iterator[str] = (f"{place.path}/{stem}{suffix}" for stem, suffix in files.items() if stem in stems())
    if skip_empty:
        paths = (path for path in paths if _holds(os.path.getsize, path))
    return next((path for path in itertools.islice(paths, FILES_LOOKED_AT) if _holds(is_label, path)), None)


def _holds(test: Callable[[str], object], path: str) -> bool:
    with contextlib.suppress(OSError):
        return bool(test(path))
    return False


def _is_voc_label(path: str) -> bool:
    return voc.starts_like_voc(path) or os.path.getsize(path) == 0
