"""Each setting, once: its type, limits, flag and help, and what a change of it does. Defaults are in config.py."""

import dataclasses
import enum
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from yolo_augment.bbox_utils import OUTLINES
from yolo_augment.common.geometry import Size
from yolo_augment.datasets.class_map import Stated
from yolo_augment.datasets.options import Unlabelled
from yolo_augment.datasets.source import LARGEST_FILE_MB
from yolo_augment.effects.recipe import Recipe
from yolo_augment.images.decode import MAX_SIDE
from yolo_augment.labels.masks import MaskKind
from yolo_augment.labels.model import LabelFormat, LabelKind
from yolo_augment.output.files import MAX_COPIES
from yolo_augment.parts import ResizeMode
from yolo_augment.settings import kinds
from yolo_augment.settings.kinds import Kind, choice, number, optional, whole_number
from yolo_augment.workers.options import Encoder


class Change(enum.Enum):
    """What happens to existing outputs when a setting gets a new value."""

    NOTHING = enum.auto()
    REMAKES = enum.auto()  # all are made again
    RETRIES = enum.auto()  # rejected sources are tried again


class Scope(enum.IntEnum):
    """Which commands take a setting's flag. Each takes those of the ones before it."""

    CHECK = 1
    PREVIEW = 2
    RUN = 3


class Definition(NamedTuple):
    kind: Kind
    help: str
    flag: str  # with the names of its arguments, as --help shows it; "" if there is none
    scope: Scope
    change: Change
    needs: str  # its change counts only while this setting is given


def _setting(
    kind: Kind, help: str, flag: str = "", scope: Scope = Scope.RUN, change: Change = Change.NOTHING, needs: str = ""
) -> Any:
    return dataclasses.field(metadata={"definition": Definition(kind, help, flag, scope, change, needs)})


def _preparing(kind: Kind, help: str, flag: str, needs: str) -> Any:
    return _setting(kind, help, flag, Scope.PREVIEW, Change.REMAKES, needs)


@dataclass(frozen=True)
class Settings:
    """Each field is the setting of the same name in capitals.

    The journal's fingerprint of those that remake outputs depends on their order here.
    """

    num_augmentations: int = _setting(whole_number(0, MAX_COPIES), "copies of each photo", "-n N", Scope.PREVIEW)
    source: str = _setting(
        kinds.PATH, "a dataset's folder, its yaml, Darknet's obj.data, or a COCO file", "--source PATH", Scope.CHECK
    )
    images: str | None = _setting(
        optional(kinds.PATH),
        "a folder of images to read in place of SOURCE; it needs LABELS",
        "--images DIR",
        Scope.CHECK,
    )
    labels: str | None = _setting(
        optional(kinds.PATH), "the label folder or COCO file that goes with IMAGES", "--labels DIR", Scope.CHECK
    )
    output: str = _setting(kinds.PATH, "the folder that gets images/ and labels/", "--output DIR")
    format: str = _setting(choice(*LabelFormat), "the output's label format", "--format", Scope.CHECK)
    poll_seconds: float = _setting(number(0.001), "the pause between two looks for new photos")

    recipe: Recipe = _setting(kinds.RECIPE, "the effects, with their probabilities and ranges", change=Change.REMAKES)
    seed: int = _setting(
        whole_number(), "the same seed gives the same copies", "--seed S", Scope.PREVIEW, Change.REMAKES
    )
    jpeg_quality: int = _setting(
        whole_number(1, 100), "the copies' JPEG quality; their chroma is 4:2:0", change=Change.REMAKES
    )
    max_size: int | None = _setting(
        optional(whole_number(16)), "shrink copies to this long side", "--max-size PX", Scope.PREVIEW, Change.REMAKES
    )

    tile: int | None = _preparing(
        optional(whole_number(32, MAX_SIDE)), "cut each photo into square tiles of this side", "--tile PX", "tile"
    )
    tile_overlap: float = _preparing(
        number(0, 0.9), "the fraction of a tile that its neighbour has too", "--tile-overlap F", "tile"
    )
    keep_empty_tiles: float = _preparing(
        number(0, 1), "the fraction of train's tiles with no object to keep", "--keep-empty-tiles F", "tile"
    )
    resize: int | Size | None = _preparing(
        optional(kinds.SIZE), "give each photo or tile this long side, or exactly WxH", "--resize SIZE", "resize"
    )
    resize_mode: str = _preparing(
        choice(*ResizeMode), "how a photo of another shape gets to WxH", "--resize-mode", "resize"
    )

    class_map: Stated | None = _setting(
        optional(kinds.CLASS_MAP), "rename, merge and drop classes", change=Change.REMAKES, needs="class_map"
    )
    box_outline: str = _setting(choice(*OUTLINES), "the shape that a box is rotated as", change=Change.REMAKES)
    min_visible: float = _setting(
        number(0, 1), "drop a label when less than this fraction of it stays in the frame", change=Change.REMAKES
    )
    min_box_pixels: float = _setting(
        number(0), "drop a label left narrower or lower than this, in source pixels", change=Change.REMAKES
    )
    unlabelled: str = _setting(
        choice(*Unlabelled), "what to do with an image that has no label file", "--unlabelled", Scope.CHECK
    )
    label_kind: str = _setting(
        choice("auto", *LabelKind),
        "what the label rows are, where their columns leave it open",
        "--label-kind",
        Scope.CHECK,
        Change.REMAKES,
    )
    kpt_shape: Sequence[int] | None = _setting(
        optional(kinds.KPT_SHAPE),
        "keypoints in a row and values for each, if no yaml gives them",
        "--kpt-shape K D",
        Scope.CHECK,
        Change.REMAKES,
    )
    flip_idx: Sequence[int] | None = _setting(
        optional(kinds.FLIP_IDX), "each keypoint's mirror partner, if no yaml gives them", change=Change.REMAKES
    )
    masks: str = _setting(
        choice(*MaskKind), "what the PNGs in masks/ hold; only soft ones are interpolated", "--masks", Scope.CHECK
    )
    mask_fill: int = _setting(whole_number(0, 65535), "a mask's value where a copy shows nothing of the photo")

    split: str | None = _setting(
        optional(kinds.PERCENTAGES), "divide a dataset with no splits into train, val and test", "--split 70/20/10"
    )
    split_group: str | None = _setting(
        optional(kinds.PATTERN), "names with the same match stay in one split", "--split-group REGEX"
    )
    balance: bool = _setting(kinds.SWITCH, "make more copies of photos with rare classes", "--balance")
    balance_cap: float = _setting(number(1, 100), "the largest repeat factor for BALANCE")

    device: tuple[str, ...] = _setting(
        kinds.DEVICES, "render on these, such as cpu or gpu:0,gpu:1,cpu; auto is every GPU and core", "--device LIST"
    )
    encoder: str = _setting(choice(*Encoder), "where the DALI graph's copies become JPEGs", "--encoder")
    workers: int = _setting(optional(whole_number(1, 1024)), "cores to use; by default all", "--workers N")
    ray: str | None = _setting(
        optional(kinds.RAY_ADDRESS),
        "work on the Ray cluster at HOST:PORT, or start one here with local",
        "--ray ADDRESS",
    )
    gpu_memory_gb: float | None = _setting(
        optional(number(1)), "each card's memory budget; by default a third of what is free, at most 8"
    )

    max_megapixels: float = _setting(number(0.001, 1000), "reject a larger image", change=Change.RETRIES)
    max_file_mb: float = _setting(number(0.001, LARGEST_FILE_MB), "reject a larger image file", change=Change.RETRIES)
    max_label_rows: int = _setting(whole_number(1), "reject a longer label file", change=Change.RETRIES)

    def options[Options](self, kind: type[Options]) -> Options:
        """Return a layer's own options: a dataclass whose fields are named like settings."""
        return kind(**{field.name: getattr(self, field.name) for field in dataclasses.fields(kind)})  # type: ignore[arg-type]

    def with_change(self, change: Change) -> dict[str, Any]:
        """Return the values of the settings whose change has this consequence, by name."""
        return {
            name: getattr(self, name.lower())
            for name, definition in DEFINITIONS.items()
            if definition.change is change and (not definition.needs or getattr(self, definition.needs))
        }


DEFINITIONS: dict[str, Definition] = {
    field.name.upper(): field.metadata["definition"] for field in dataclasses.fields(Settings)
}
