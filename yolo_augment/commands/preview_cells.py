"""The pictures that `preview` shows for one source: its parts, and their copies or each effect."""

from collections.abc import Iterator, Sequence
from random import Random
from typing import NamedTuple

import numpy as np
import simplejpeg

from yolo_augment.commands import drawing
from yolo_augment.common.geometry import fit
from yolo_augment.copies import label_copies, mask_of, plan_copies, scene_of
from yolo_augment.datasets.dataset import Dataset
from yolo_augment.datasets.source import Source, read_sample
from yolo_augment.effects.draw import Drawing, Scene
from yolo_augment.effects.recipe import Recipe, Step, leaves, unused_effects
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.job.partners import Candidates
from yolo_augment.labels.model import Labels
from yolo_augment.parts import Part, partner_pool, parts_of
from yolo_augment.photo import Photo
from yolo_augment.plan import Copy, Plan
from yolo_augment.render.base import RenderRequest
from yolo_augment.render.opencv import OpenCvRenderer
from yolo_augment.render.rgb import upright_rgb
from yolo_augment.settings.model import Settings
from yolo_augment.workers.task import Context

TILES_SHOWN = 3  # of each photo: those with the most objects


class Captioned(NamedTuple):
    """A plan to show."""

    plan: Plan
    heading: str
    caption: str


class PreviewCells:
    def __init__(self, settings: Settings, dataset: Dataset, context: Context, effects: bool) -> None:
        self._settings, self._classes, self._context, self._effects = settings, dataset.classes, context, effects
        self._candidates = Candidates((each for each in dataset.sources if each.split not in HELD_OUT), settings.seed)
        self.legend: dict[int, str] = {}  # the classes shown so far

    def lines(self, source: Source) -> Iterator[list[drawing.Cell]]:
        """Yield the cells that start a new row: with tiles, the photo and its grid come first."""
        context, is_held_out = self._context, source.split in HELD_OUT
        sample = read_sample(source, context.limits, context.rules)
        sample = sample._replace(image=sample.image.decoded())
        parts = parts_of(sample, is_held_out, context.preparing)
        if context.preparing.tile:
            yield [self._overview(sample.photo, parts)]
        partners = partner_pool(self._candidates.for_host(source), context.limits, context.rules, context.preparing)
        busiest = sorted(parts, key=lambda part: -len(part.photo.labels.classes))
        for _, photo, *_ in busiest[: 1 if self._effects else TILES_SHOWN]:
            scene = scene_of(photo, context.copying.max_size, partners, context.preparing.is_exact)
            if self._effects:
                shown = effect_plans(photo, self._settings.recipe, scene, context)
            else:
                shown = copy_plans(photo, 0 if is_held_out else self._settings.num_augmentations, scene, context)
            note = f"; {source.split} is never augmented" if is_held_out else ""
            yield [self._original(photo, "original", note), *self._copies(photo, shown)]

    def _overview(self, photo: Photo, parts: Sequence[Part]) -> drawing.Cell:
        cell = self._original(photo, "photo", f", in {len(parts):,} tiles")
        drawing.draw_grid(cell.tile, [part.cut for part in parts], photo.image.size)
        return cell

    def _original(self, photo: Photo, what: str, note: str) -> drawing.Cell:
        width, height = size = photo.image.size
        image = _masked(upright_rgb(photo.image), photo, Plan(size, size), self._context)
        return drawing.Cell(self._tile(image, photo.labels), photo.name, f"{what}, {width} x {height}{note}")

    def _copies(self, photo: Photo, shown: list[Captioned]) -> Iterator[drawing.Cell]:
        tile_height = drawing.TILE * photo.image.size[1] // max(photo.image.size)
        for item, (image, labels) in zip(shown, rendered(photo, [item.plan for item in shown], self._context)):
            # A copy that is turned on its side is drawn no higher than its original.
            long_side = min(drawing.TILE, max(100, tile_height * max(image.shape) // len(image) + 1))
            yield drawing.Cell(self._tile(image, labels, long_side), item.heading, item.caption)

    def _tile(self, image: np.ndarray, labels: Labels, long_side: int = drawing.TILE) -> np.ndarray:
        self.legend |= {number: self._classes.name(number) for number in labels.classes.tolist()}
        return drawing.tile(image, labels, long_side, self._effects, self.legend)


def copy_plans(photo: Photo, copies: int, scene: Scene, context: Context) -> list[Captioned]:
    plans = plan_copies(photo, copies, context.copying, context.rules, scene)
    return [
        Captioned(plan, f"copy {number}", ", ".join(plan.effects).replace("_", " "))
        for number, plan in enumerate(plans, 1)
    ]


def effect_plans(photo: Photo, recipe: Recipe, scene: Scene, context: Context) -> list[Captioned]:
    """Return each effect at both ends of its ranges, also those that are off, to show what they would do."""
    alone = Drawing((), fit(photo.image.size, context.copying.max_size), context.rules.may_mirror, scene)
    shown = []
    for step in sorted([*leaves(recipe), *unused_effects(recipe)], key=lambda step: bool(step.ranges)):
        for end in (min, max) if step.ranges else (min,):
            values = {name: end(bounds) for name, bounds in step.ranges.items()}
            fixed = step._replace(values=step.values | {name: (value, value) for name, value in values.items()})
            rng = Random(context.copying.seed)
            plan = alone.finished(alone.of([fixed], rng), rng)
            if step.name == "fill":  # which shows only where the photo does not
                plan.transform(0.8, 0, 0, 0.8)
            shown.append(Captioned(plan, _heading(step), ", ".join(f"{name} {values[name]:g}" for name in values)))
    return shown


def rendered(photo: Photo, plans: list[Plan], context: Context) -> Iterator[tuple[np.ndarray, Labels]]:
    """Yield each copy as it would be read back from its file, with its mask drawn on it, and its labels."""
    moved = label_copies([Copy(photo, plan) for plan in plans], context.copying, context.rules.flip_idx)
    request = RenderRequest(photo.name, photo.image, dict(enumerate(plans)))
    for (copy,) in OpenCvRenderer(context.jpeg_quality).render([request]):
        image = simplejpeg.decode_jpeg(copy.pixels.to_jpeg())
        yield _masked(image, photo, plans[copy.number], context), moved[copy.number].labels


def _masked(image: np.ndarray, photo: Photo, plan: Plan, context: Context) -> np.ndarray:
    if not photo.mask:
        return image
    return drawing.with_mask(image, mask_of(photo, plan, context.masking), context.masking.is_soft)


def _heading(step: Step) -> str:
    probability = f"p = {step.p:g}" if step.p else "off"
    return f"{step.name.replace('_', ' ')} ({probability})"
