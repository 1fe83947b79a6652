"""`preview`: a contact sheet of the copies that a run would make, or of each effect alone."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg

import bbox_utils
from bbox_utils import Labels, Motion
from yolo_augment import console, drawing
from yolo_augment.common.errors import CannotRun
from yolo_augment.dataset import Dataset, read_dataset, spread
from yolo_augment.layout import find_layout, refuse_inside
from yolo_augment.outputs import write_whole
from yolo_augment.plan import Plan, Step, draw_plans, fit
from yolo_augment.render.base import RenderRequest
from yolo_augment.render.opencv import OpenCvRenderer, upright_rgb
from yolo_augment.scan import HELD_OUT, Source
from yolo_augment.settings import Settings
from yolo_augment.tasks import Context, Loaded, failure, load

SOURCES = 4
COLUMNS, EFFECT_COLUMNS = 8, 6
MOST_TILES = 400  # a sheet can be at most 65,000 pixels high


class Shot(NamedTuple):
    """One image of the sheet, at full size."""

    image: np.ndarray
    labels: Labels
    heading: str
    caption: str


def preview(settings: Settings, names: Sequence[str], out: Path, effects: bool) -> int:
    if out.suffix.lower() not in (".jpg", ".jpeg", ".png"):
        raise CannotRun(f"--out must end in .jpg or .png, not {out.name}")
    dataset = read_dataset(find_layout(settings), settings)
    refuse_inside(dataset.layout, settings.output, out)
    for note in dataset.notes:
        console.say(note)
    candidates = [_named(dataset, name) for name in names] or _unnamed(dataset)
    wanted = len(names) or (1 if effects else max(1, min(SOURCES, MOST_TILES // (settings.num_augmentations + 1))))
    columns = EFFECT_COLUMNS if effects else COLUMNS
    rows: list[list[tuple[np.ndarray, str, str]]] = []
    legend: dict[int, str] = {}
    shown = exit_code = 0
    for source in candidates:
        try:
            loaded = load(source, dataset.context)
            loaded = loaded._replace(photo=loaded.photo.decoded())  # once, for all its tiles
            shots = effect_shots(source, loaded, settings, dataset) if effects else copy_shots(source, loaded, dataset)
            cells = [_cell(shot, loaded, effects) for shot in shots]
        except Exception as error:
            console.warn(f"Rejected {failure(source, error).cause}")
            exit_code = 1
            continue
        rows += [cells[start : start + columns] for start in range(0, len(cells), columns)]
        legend |= {number: dataset.classes.name(number) for number in loaded.parsed.labels.classes.tolist()}
        if (shown := shown + 1) == wanted:
            break
    if not rows:
        raise CannotRun(f"there is no usable labelled image in {dataset.layout.root}")
    if sum(map(len, rows)) > 2 * MOST_TILES:
        raise CannotRun(f"more than {2 * MOST_TILES} tiles do not fit on a sheet; name fewer images, or lower -n")
    title = "Each effect alone, at both ends of its range" if effects else f"Originals and copies, seed {settings.seed}"
    write_whole(out, cv2.imencode(out.suffix, drawing.sheet(title, legend, rows)[..., ::-1])[1].tobytes())
    console.say(f"Wrote {out}")
    return exit_code


def _cell(shot: Shot, loaded: Loaded, close_up: bool) -> tuple[np.ndarray, str, str]:
    """A copy that is turned on its side is drawn no higher than its original."""
    height = drawing.TILE * loaded.photo.size[1] // max(loaded.photo.size)
    long_side = min(drawing.TILE, max(100, height * max(shot.image.shape) // shot.image.shape[0] + 1))
    return drawing.tile(shot.image, shot.labels, long_side, close_up), shot.heading, shot.caption


def copy_shots(source: Source, loaded: Loaded, dataset: Dataset) -> Iterator[Shot]:
    settings = dataset.context.settings
    copies = 0 if source.side in HELD_OUT else settings.num_augmentations
    plans = draw_plans(settings.recipe, settings.seed, source.name, loaded.photo.size, settings.max_size, copies)
    yield _original(source, loaded)
    for number, (plan, shot) in enumerate(zip(plans, _render(loaded, plans, dataset.context)), 1):
        yield Shot(*shot, f"copy {number}", ", ".join(map(_words, plan.effects)))


def effect_shots(source: Source, loaded: Loaded, settings: Settings, dataset: Dataset) -> Iterator[Shot]:
    """Also the effects that are off, so that a user can see what they would do."""
    size = fit(loaded.photo.size, settings.max_size)
    yield _original(source, loaded)
    for step in sorted(settings.recipe, key=lambda step: bool(step.ranges)):
        for end in (0, 1) if step.ranges else (0,):
            plan = Plan(size, size)
            values = {name: bounds[end] for name, bounds in step.ranges.items()}
            step.effect(plan, Random(settings.seed), **{name: (value, value) for name, value in values.items()})
            caption = ", ".join(f"{name} {value:g}" for name, value in values.items())
            yield Shot(*next(_render(loaded, [plan], dataset.context)), _heading(step), caption)


def _heading(step: Step) -> str:
    return f"{_words(step.name)} ({f'p = {step.p:g}' if step.p else 'off'})"


def _words(name: str) -> str:
    return name.replace("_", " ")


def _original(source: Source, loaded: Loaded) -> Shot:
    held_out = f"; {source.side} is never augmented" if source.side in HELD_OUT else ""
    caption = "original, {} x {}".format(*loaded.photo.size) + held_out
    return Shot(upright_rgb(loaded.photo), loaded.parsed.labels, source.name, caption)


def _render(loaded: Loaded, plans: list[Plan], context: Context) -> Iterator[tuple[np.ndarray, Labels]]:
    """Each copy as it would be read back from its two files."""
    labels = loaded.parsed.labels
    moved = bbox_utils.move([Motion(labels, plan.label_matrix(), plan.size) for plan in plans], context.rules)
    request = RenderRequest("", loaded.photo, dict(enumerate(plans)))
    for (copy,) in OpenCvRenderer(context.settings.jpeg_quality).render([request]):
        index, image = copy.number, copy.pixels.to_jpeg()
        written = bbox_utils.parse(moved[index].text, plans[index].size, replace(context.rules, kind=labels.kind))
        yield simplejpeg.decode_jpeg(image), written.labels


def _unnamed(dataset: Dataset) -> list[Source]:
    """A few from all over the dataset, then others to stand in for any that are rejected."""
    sources = [source for source in dataset.sources if source.side not in HELD_OUT] or dataset.sources
    return list(dict.fromkeys([*spread(sources, SOURCES), *spread(sources, 5 * SOURCES)]))


def _named(dataset: Dataset, name: str) -> Source:
    path = os.path.abspath(name)
    found = [source for source in dataset.sources if name == source.name or path == source.image] or [
        source for source in dataset.sources if name in (source.file, source.file.rpartition(".")[0])
    ]
    if len(found) > 1:
        raise CannotRun(f"{name} can mean {console.some([source.name for source in found])}")
    if not found:
        raise CannotRun(f"{name} is not a labelled image of {dataset.layout.root}")
    return found[0]
