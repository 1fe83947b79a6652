"""The splits of a dataset."""

from yolo_augment.common.text import StrEnum


class Split(StrEnum):
    NONE = ""  # the dataset has no splits
    TRAIN = "train"
    VAL = "val"
    TEST = "test"


SPLITS = (Split.TRAIN, Split.VAL, Split.TEST)
HELD_OUT = (Split.VAL, Split.TEST)  # never augmented
