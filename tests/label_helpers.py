"""Label files through the parser, the mover and the writer."""

import math
from typing import NamedTuple

import numpy as np

from yolo_augment.formats.yolo_rows import parse
from yolo_augment.formats.yolo_writer import to_texts
from yolo_augment.labels.model import LabelKind, LabelRules
from yolo_augment.labels.move import Motion, MoveOptions, move

SIZE = (1000, 1000)
CLEAN = b"2 0.410000 0.370000 0.200000 0.100000\n57 0.500000 0.500000 0.250000 0.250000\n"


class Moved(NamedTuple):
    text: bytes
    classes: list
    clipped: int
    dropped: int


def rules(kind=None, **more):
    return LabelRules(kind and LabelKind(kind), **more)


def normalised(data, size=SIZE, **changes):
    """The file as the tool would write it."""
    return to_texts([parse(data, size, rules(**changes)).labels], rules(**changes))[0]


def table(text):
    return [np.array(line.split(), float) for line in text.splitlines()]


def move_all(motions, label_rules, outline="squircle", min_pixels=2):
    results = move(motions, MoveOptions(outline, 0.1, min_pixels), label_rules.flip_idx)
    texts = to_texts([result.labels for result in results], label_rules)
    return [Moved(text, labels.classes.tolist(), *counts[:2]) for text, (labels, *counts) in zip(texts, results)]


def moved(data, matrix, size=SIZE, outline="squircle", min_pixels=2, **changes):
    motion = Motion(parse(data, size, rules(**changes)).labels, np.array(matrix, float), size)
    return move_all([motion], rules(**changes), outline, min_pixels)[0]


def turn(degrees, scale=(1, 1), shift=(0, 0)):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    linear = np.array([[cos, -sin], [sin, cos]]) * scale
    return np.column_stack([linear, 0.5 - linear @ [0.5, 0.5] + shift])
