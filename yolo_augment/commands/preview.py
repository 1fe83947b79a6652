"""`preview`: a contact sheet of the copies that a run would make, or of each effect alone."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg

from yolo_augment.commands import console, drawing
from yolo_augment.common import text
from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun
from yolo_augment.common.geometry import fit
from yolo_augment.common.sampling import spread
from yolo_augment.copies import label_copies, plan_copies
from yolo_augment.datasets.dataset import Dataset, read_dataset
from yolo_augment.datasets.discover import find_layout
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.datasets.overlap import refuse_inside
from yolo_augment.datasets.source import Sample, Source, read_sample
from yolo_augment.effects.recipe import Recipe, Step, leaves
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.job.context import make_context
from yolo_augment.labels.model import Labels
from yolo_augment.output.files import write_whole
from yolo_augment.plan import Plan
from yolo_augment.render.base import RenderRequest
from yolo_augment.render.opencv import OpenCvRenderer, upright_rgb
from yolo_augment.settings.model import Settings
from yolo_augment.workers.task import Context, failure

SOURCES = 4
COLUMNS, EFFECT_COLUMNS = 8, 6
MOST_TILES = 400  # a sheet can be at most 65,000 pixels high


class Captioned(NamedTuple):
    """A plan to show."""

    plan: Plan
    heading: str
    caption: str


def preview(settings: Settings, names: Sequence[str], out: Path, effects: bool) -> int:
    if out.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise CannotRun(f"--out must end in .jpg or .png, not {out.name}")
    cancel = CancelToken()
    options = settings.options(DatasetOptions)
    dataset = read_dataset(find_layout(options, cancel), options, cancel)
    refuse_inside(dataset.layout, settings.output, out)
    context, notes = make_context(settings, dataset)
    for note in dataset.first_pass_notes + notes:
        console.say(note)
    candidates = [_named(dataset, name) for name in names] or _unnamed(dataset)
    wanted = len(names) or (1 if effects else max(1, min(SOURCES, MOST_TILES // (settings.num_augmentations + 1))))
    columns = EFFECT_COLUMNS if effects else COLUMNS
    rows: list[list[drawing.Cell]] = []
    legend: dict[int, str] = {}
    shown = exit_code = 0
    for source in candidates:
        try:
            sample = read_sample(source, context.limits, context.rules)
            sample = sample._replace(image=sample.image.decoded())  # once, for all its tiles
            copies = 0 if source.split in HELD_OUT else settings.num_augmentations
            plans = effect_plans(sample, settings.recipe, context) if effects else copy_plans(sample, copies, context)
            cells = [_original_cell(source, sample, context, effects), *_cells(sample, plans, context, effects)]
        except CannotRun:
            raise
        except Exception as error:
            console.warn(f"Rejected {failure(source, error).error}")
            exit_code = 1
            continue
        rows += [cells[start : start + columns] for start in range(0, len(cells), columns)]
        legend |= {number: dataset.classes.name(number) for number in sample.parsed.labels.classes.tolist()}
        shown += 1
        if shown == wanted:
            break
    if not rows:
        raise CannotRun(f"there is no usable labelled image in {dataset.layout.root}")
    if sum(map(len, rows)) > 2 * MOST_TILES:
        raise CannotRun(f"more than {2 * MOST_TILES} tiles do not fit on a sheet; name fewer images, or lower -n")
    title = "Each effect alone, at both ends of its range" if effects else f"Originals and copies, seed {settings.seed}"
    _, picture = cv2.imencode(out.suffix, cv2.cvtColor(drawing.sheet(title, legend, rows), cv2.COLOR_RGB2BGR))
    write_whole(out, picture.tobytes())
    console.say(f"Wrote {out}")
    return exit_code


def copy_plans(sample: Sample, copies: int, context: Context) -> list[Captioned]:
    plans = plan_copies(sample, copies, context.copying, context.rules)
    return [
        Captioned(plan, f"copy {number}", ", ".join(plan.effects).replace("_", " "))
        for number, plan in enumerate(plans, 1)
    ]


def effect_plans(sample: Sample, recipe: Recipe, context: Context) -> list[Captioned]:
    """Return each effect at both ends of its ranges, also those that are off, to show what they would do."""
    size = fit(sample.image.size, context.copying.max_size)
    shown = []
    for step in sorted(leaves(recipe), key=lambda step: bool(step.ranges)):
        for end in (min, max) if step.ranges else (min,):
            values = {name: end(bounds) for name, bounds in step.ranges.items()}
            fixed = step._replace(values=step.values | {name: (value, value) for name, value in values.items()})
            plan = Plan(size, size)
            fixed.apply(plan, Random(context.copying.seed))
            shown.append(Captioned(plan, _heading(step), ", ".join(f"{name} {values[name]:g}" for name in values)))
    return shown


def rendered(sample: Sample, plans: list[Plan], context: Context) -> Iterator[tuple[np.ndarray, Labels]]:
    """Yield each copy as it would be read back from its file, with its mask drawn on it, and its labels."""
    (moved,) = label_copies([sample], [plans], context.copying, context.rules)
    request = RenderRequest(sample.name, sample.image, dict(enumerate(plans)))
    for (copy,) in OpenCvRenderer(context.jpeg_quality).render([request]):
        image = simplejpeg.decode_jpeg(copy.pixels.to_jpeg())
        yield _masked(image, sample, plans[copy.number], context), moved[copy.number].labels


def _masked(image: np.ndarray, sample: Sample, plan: Plan, context: Context) -> np.ndarray:
    if not sample.mask:
        return image
    mask = sample.mask.moved(plan.label_matrix(), plan.size, context.masking)
    return drawing.with_mask(image, mask, context.masking.is_soft)


def _heading(step: Step) -> str:
    probability = f"p = {step.p:g}" if step.p else "off"
    return f"{step.name.replace('_', ' ')} ({probability})"


def _original_cell(source: Source, sample: Sample, context: Context, close_up: bool) -> drawing.Cell:
    width, height = sample.image.size
    caption = f"original, {width} x {height}"
    if source.split in HELD_OUT:
        caption += f"; {source.split} is never augmented"
    image = _masked(upright_rgb(sample.image), sample, Plan(sample.image.size, sample.image.size), context)
    tile = drawing.tile(image, sample.parsed.labels, close_up=close_up)
    return drawing.Cell(tile, source.name, caption)


def _cells(sample: Sample, shown: list[Captioned], context: Context, close_up: bool) -> Iterator[drawing.Cell]:
    _, source_height = sample.image.size
    tile_height = drawing.TILE * source_height // max(sample.image.size)
    for item, (image, labels) in zip(shown, rendered(sample, [item.plan for item in shown], context)):
        # A copy that is turned on its side is drawn no higher than its original.
        long_side = min(drawing.TILE, max(100, tile_height * max(image.shape) // len(image) + 1))
        yield drawing.Cell(drawing.tile(image, labels, long_side, close_up), item.heading, item.caption)


def _unnamed(dataset: Dataset) -> list[Source]:
    """Return a few sources from all over the dataset, then others to stand in for any that are rejected."""
    sources = [source for source in dataset.sources if source.split not in HELD_OUT] or dataset.sources
    return list(dict.fromkeys([*spread(sources, SOURCES), *spread(sources, 5 * SOURCES)]))


def _named(dataset: Dataset, name: str) -> Source:
    path = os.path.abspath(name)
    found = [source for source in dataset.sources if name == source.name or path == source.image] or [
        source for source in dataset.sources if name in (source.file, source.file.rpartition(".")[0])
    ]
    if len(found) > 1:
        raise CannotRun(f"{name} can mean {text.some([source.name for source in found])}")
    if not found:
        raise CannotRun(f"{name} is not a labelled image of {dataset.layout.root}")
    return found[0]
