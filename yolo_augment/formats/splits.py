"""The splits of a dataset."""

from enum import StrEnum


class Split(StrEnum):
    NONE = ""  # the dataset has no splits
    TRAIN = "train"
    VAL = "val"
    TEST = "test"

    @property
    def role(self) -> "Split":
        """A dataset with no splits is all train."""
        return self or Split.TRAIN


SPLITS = (Split.TRAIN, Split.VAL, Split.TEST)
HELD_OUT = (Split.VAL, Split.TEST)  # never augmented
