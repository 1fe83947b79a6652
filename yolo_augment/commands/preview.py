"""`preview`: a contact sheet of the copies that a run would make, or of each effect alone."""

import os
from collections.abc import Sequence
from pathlib import Path

import cv2

from yolo_augment.commands import console, drawing
from yolo_augment.commands.preview_cells import PreviewCells
from yolo_augment.common import text
from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.errors import CannotRun
from yolo_augment.common.sampling import spread
from yolo_augment.datasets.dataset import Dataset, read_dataset
from yolo_augment.datasets.discover import find_layout
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.datasets.overlap import refuse_inside
from yolo_augment.datasets.source import Source
from yolo_augment.formats.splits import HELD_OUT
from yolo_augment.job.context import make_context
from yolo_augment.output.files import write_whole
from yolo_augment.settings.model import Settings
from yolo_augment.workers.task import failure

SOURCES = 4
COLUMNS, EFFECT_COLUMNS = 8, 6
MOST_TILES = 400  # a sheet can be at most 65,000 pixels high


def preview(settings: Settings, names: Sequence[str], out: Path, effects: bool, preset: str | None = None) -> int:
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
    wanted = wanted if names or not settings.tile else min(wanted, 2)
    columns = EFFECT_COLUMNS if effects else COLUMNS
    rows: list[list[drawing.Cell]] = []
    sheet = PreviewCells(settings, dataset, context, effects)
    shown = exit_code = 0
    for source in candidates:
        try:
            lines = list(sheet.lines(source))
        except CannotRun:
            raise
        except Exception as error:
            console.warn(f"Rejected {failure(source, error).error}")
            exit_code = 1
            continue
        rows += [cells[start : start + columns] for cells in lines for start in range(0, len(cells), columns)]
        shown += 1
        if shown == wanted:
            break
    if not rows:
        raise CannotRun(f"there is no usable labelled image in {dataset.layout.root}")
    if sum(map(len, rows)) > 2 * MOST_TILES:
        raise CannotRun(f"more than {2 * MOST_TILES} tiles do not fit on a sheet; name fewer images, or lower -n")
    title = "Each effect alone, at both ends of its range" if effects else f"Originals and copies, seed {settings.seed}"
    title += f", with the preset {preset}" if preset else ""
    _, picture = cv2.imencode(out.suffix, cv2.cvtColor(drawing.sheet(title, sheet.legend, rows), cv2.COLOR_RGB2BGR))
    write_whole(out, picture.tobytes())
    console.say(f"Wrote {out}")
    return exit_code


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
