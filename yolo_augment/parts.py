"""Prepare a photo before it is augmented: cut it into tiles, and resize those or the whole."""

import math
import random
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

import cv2
import numpy as np

from yolo_augment.common.errors import Rejected
from yolo_augment.common.geometry import Rect, Size, with_long_side
from yolo_augment.datasets.source import ReadLimits, Sample, Source, read_sample
from yolo_augment.effects.partners import PartnerPool
from yolo_augment.images.decode import SourceImage
from yolo_augment.labels.layers import placed
from yolo_augment.labels.masks import Mask, MaskOptions
from yolo_augment.labels.model import Fitted, LabelRules, Labels
from yolo_augment.labels.move import Motion, MoveOptions, move
from yolo_augment.photo import Photo

MOST_TILES = 10_000
CLEAR_AREA = 16 * 16  # pixels: a part of an object that is this large keeps its label


class ResizeMode(StrEnum):
    LETTERBOX = "letterbox"
    STRETCH = "stretch"
    CROP = "crop"


@dataclass(frozen=True)
class PartOptions(MoveOptions, MaskOptions):
    tile: int | None
    tile_overlap: float
    keep_empty_tiles: float
    resize: int | Size | None
    resize_mode: str
    seed: int

    @property
    def prepares(self) -> bool:
        return bool(self.tile or self.resize)

    @property
    def is_exact(self) -> bool:
        """Whether every image of the output has one size."""
        return bool(self.tile) or isinstance(self.resize, tuple)


class Frame(NamedTuple):
    """How one part comes from the photo: `cut` is scaled to fill `place` in a picture of `size`."""

    cut: Rect  # a tile can reach beyond a small photo
    place: Rect  # and a crop beyond the picture
    size: Size

    @property
    def shown(self) -> Rect:
        """The part of the picture that is no bar."""
        shown = self.place.overlap(Rect(0, 0, *self.size))
        assert shown
        return shown

    def matrix(self, photo: Size) -> np.ndarray:
        """Return the matrix from the photo's normalised coordinates to those of what is shown."""
        scale, place = np.divide(self.place.size, self.cut.size), self.place.within(self.shown)
        shift = (place.left, place.top) - scale * (self.cut.left, self.cut.top)
        return np.column_stack([np.diag(scale * photo), shift]) / np.array(self.shown.size)[:, None]


class Part(NamedTuple):
    suffix: str  # for its files' stems
    photo: Photo
    fitted: Fitted
    cut: Rect


def parts_of(sample: Sample, is_held_out: bool, options: PartOptions) -> list[Part]:
    """Return the photo's tiles, or else the whole photo. It is decoded once, if at all."""
    size = sample.image.size
    if not options.prepares:
        return [Part("", sample.photo, sample.parsed, Rect(0, 0, *size))]
    frames = frames_for(size, options)
    image = SourceImage(size, sample.image.resized(size)) if options.tile else sample.image
    parts = []
    for frame, fitted in zip(frames, move([_motion(sample.parsed.labels, size, frame) for frame in frames], options)):
        suffix = f"_x{frame.cut.left}_y{frame.cut.top}" if options.tile else ""
        if frame.shown.size != frame.size:
            fitted = fitted._replace(labels=placed(fitted.labels, frame.shown, frame.size))
        mask = sample.mask and _mask(sample.mask, size, frame, options)
        pixels = SourceImage(frame.size, _pixels(image, frame))
        photo = Photo(sample.name + suffix, pixels, fitted.labels, mask, _shrunk_by(frame))
        parts.append(Part(suffix, photo, fitted, frame.cut))
    return parts if is_held_out else _thinned(parts, options)


def partner_pool(sources: Sequence[Source], limits: ReadLimits, rules: LabelRules, options: PartOptions) -> PartnerPool:
    def read(index: int) -> list[Photo]:
        return [part.photo for part in parts_of(read_sample(sources[index], limits, rules), False, options)]

    return PartnerPool(len(sources), read)


def frames_for(size: Size, options: PartOptions) -> list[Frame]:
    """Raises Rejected if there would be too many."""
    cuts = [Rect(0, 0, *size)]
    if side := options.tile:
        step = max(1, side - math.ceil(side * options.tile_overlap - 1e-9))
        lefts, tops = ([*range(0, length - side, step), max(0, length - side)] for length in size)
        if len(lefts) * len(tops) > MOST_TILES:
            raise Rejected(f"it would make more than {MOST_TILES:,} tiles; raise TILE, or lower TILE_OVERLAP")
        cuts = [Rect(left, top, side, side) for top in tops for left in lefts]
    return [Frame(cut, *_resized(cut.size, options)) for cut in cuts]


def _resized(cut: Size, options: PartOptions) -> tuple[Rect, Size]:
    size = options.resize or cut
    if isinstance(size, int):
        size = with_long_side(cut, size)
    elif options.resize_mode != ResizeMode.STRETCH:
        scale = (min if options.resize_mode == ResizeMode.LETTERBOX else max)(size[0] / cut[0], size[1] / cut[1])
        width, height = (max(1, round(side * scale)) for side in cut)
        return Rect((size[0] - width) // 2, (size[1] - height) // 2, width, height), size
    return Rect(0, 0, *size), size


def _shrunk_by(frame: Frame) -> float:
    return max(frame.cut.width / frame.place.width, frame.cut.height / frame.place.height)


def _motion(labels: Labels, size: Size, frame: Frame) -> Motion:
    (left, top, width, height), corners = frame.cut, labels.boxes * (size * 2)
    is_near = (corners[:, 2:] > (left, top)).all(1) & (corners[:, :2] < (left + width, top + height)).all(1)
    return Motion(
        labels.keep(is_near), frame.matrix(size), frame.shown.size, _shrunk_by(frame), (), CLEAR_AREA, is_original=True
    )


def _mask(mask: Mask, size: Size, frame: Frame, options: MaskOptions) -> Mask:
    values = mask.blank(frame.size, options)
    values[frame.shown.slices] = mask.moved(frame.matrix(size), frame.shown.size, options)
    return mask._replace(values=values)


def _pixels(image: SourceImage, frame: Frame) -> np.ndarray:
    if frame.cut != (0, 0, *image.size):
        image = SourceImage(frame.cut.size, _window(image.pixels(), frame.cut))
    return _window(image.resized(frame.place.size), Rect(0, 0, *frame.size).within(frame.place))


def _window(pixels: np.ndarray, wanted: Rect) -> np.ndarray:
    """Return a view, or a copy with black where there are no pixels."""
    there = wanted.overlap(Rect(0, 0, pixels.shape[1], pixels.shape[0]))
    assert there
    if there == wanted:
        return pixels[there.slices]
    left, top, width, height = there.within(wanted)
    margins = top, wanted.height - top - height, left, wanted.width - left - width
    return cv2.copyMakeBorder(pixels[there.slices], *margins, cv2.BORDER_CONSTANT)


def _thinned(parts: list[Part], options: PartOptions) -> list[Part]:
    """A background photo keeps every tile, as it was put in the dataset to be empty."""

    def is_kept(part: Part) -> bool:
        draw = random.Random(f"{options.seed}/{part.photo.name}".encode(errors="surrogateescape")).random()
        return not _is_empty(part.photo, options) or draw < options.keep_empty_tiles

    if options.keep_empty_tiles == 1 or all(_is_empty(part.photo, options) for part in parts):
        return parts
    return list(filter(is_kept, parts))


def _is_empty(photo: Photo, options: MaskOptions) -> bool:
    return not len(photo.labels.classes) and (not photo.mask or photo.mask.is_blank(options))
