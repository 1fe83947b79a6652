"""What the words in a folder's or a list's name say about it."""

import functools
import os
import re
from pathlib import PurePath

from yolo_augment.formats.splits import Split

_SPLIT_WORDS = {
    Split.TRAIN: "train training",
    Split.VAL: "val valid validation validate validating eval evaluation holdout heldout",
    Split.TEST: "test testing",
}
_SPLIT_OF = {word: split for split, words in _SPLIT_WORDS.items() for word in words.split()}
IMAGE_WORDS = frozenset("image images img imgs jpeg jpg png photo photos picture pictures pics frames".split())
LABEL_WORDS = frozenset("label labels lbl annotation annotations ann anns annots yolo txt xml xmls json".split())
_WORD = re.compile(r"\d+|[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W\d_a-zA-Z]+")
_COMPOUND = re.compile(rf"({'|'.join(_SPLIT_OF)})(set|data|dataset|list|images?|imgs?|labels?)|(jpeg)(images)")


@functools.lru_cache(4096)
def words(name: str) -> tuple[str, ...]:
    """Return ("vis", "drone", "2019", "val") for "VisDrone2019-val", and ("test", "set") for "testset"."""
    found: list[str] = []
    for word in map(str.lower, _WORD.findall(name)):
        compound = _COMPOUND.fullmatch(word)
        found += filter(None, compound.groups()) if compound else [word]
    return tuple(found)


def split_named(name: str) -> Split:
    """Return the split that a name has as a whole word. One that has train and a held-out split names neither."""
    splits = {_SPLIT_OF[word] for word in words(name) if word in _SPLIT_OF}
    if Split.TRAIN in splits:
        return Split.TRAIN if len(splits) == 1 else Split.NONE
    return min(splits, default=Split.NONE)  # test before val


def says_only_split(name: str) -> bool:
    """Return True for `val2017` and `test_set`, and False for `covid-test`."""
    return all(word in _SPLIT_OF or word.isdigit() or word in ("set", "data", "obj") for word in subject(name))


def subject(name: str) -> tuple[str, ...]:
    """Return what a name says besides "images" or "labels", with one spelling for each split."""
    return tuple(str(_SPLIT_OF.get(word, word)) for word in words(name) if word not in IMAGE_WORDS | LABEL_WORDS)


def split_or_subject(name: str) -> tuple[str, ...]:
    """Return the same for `val2017` as for `valid`."""
    return (str(split),) if (split := split_named(name)) else subject(name)


def says_labels(name: str) -> bool:
    return not LABEL_WORDS.isdisjoint(words(name))


def says_only_images(name: str) -> bool:
    return bool(words(name)) and IMAGE_WORDS.issuperset(words(name))


def parts_below(path: str, root: str) -> tuple[str, ...]:
    """Return the names on the way from a folder to a path, with ".." where it lies outside."""
    return PurePath(os.path.relpath(path, root)).parts
