"""The self-contained HTML page of `check --out`."""

import base64
import contextlib
import io
from collections import Counter
from pathlib import Path

import jinja2
import numpy as np
import simplejpeg
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullFormatter, ScalarFormatter

from yolo_augment.commands import drawing
from yolo_augment.commands.findings import Findings
from yolo_augment.common import text
from yolo_augment.common.errors import Rejected
from yolo_augment.common.sampling import spread
from yolo_augment.datasets.source import read_sample
from yolo_augment.output.files import write_whole
from yolo_augment.render.opencv import upright_rgb

SAMPLES = 9
ROWS_SHOWN = 2000  # in each list, to keep the page light
ACCENT, GREY = "#3366d6", "#5d6675"
BLUES = LinearSegmentedColormap.from_list("blues", ["#c9d8f7", ACCENT, "#0b1f52"])


def write_report(findings: Findings, out: Path) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("yolo_augment.commands", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: text.printable(value) if type(value) is str else value,
    )
    environment.filters["number"] = "{:,}".format
    page = environment.get_template("report.html").render(
        findings=findings,
        dataset=findings.dataset,
        splits=Counter(source.split or "train" for source in findings.dataset.listing.sources.values()),
        kinds=sorted({image.kind for image in findings.accepted if len(image.class_ids)}),
        colour=lambda number: "#" + bytes(drawing.class_colour(number)).hex(),
        plots=_plots(findings) if findings.class_counts else [],
        samples=_samples(findings),
        most=ROWS_SHOWN,
    )
    write_whole(out, page.encode())


def _plots(findings: Findings) -> list[tuple[str, str]]:
    boxes = np.concatenate([image.boxes for image in findings.accepted])
    sizes = np.repeat([image.size for image in findings.accepted], [len(image.boxes) for image in findings.accepted], 0)
    extents, centres = boxes[:, 2:] - boxes[:, :2], (boxes[:, 2:] + boxes[:, :2]) / 2
    pixels = np.sqrt((extents * sizes).prod(1)).clip(1)
    bins = int(np.clip(len(boxes) ** 0.5, 10, 48))

    size = _axes("square root of the box's area, in pixels", "labels")
    size.hist(pixels, np.geomspace(pixels.min() / 1.2, pixels.max() * 1.2, bins).tolist(), color=ACCENT, rwidth=0.9)
    size.set_xscale("log", base=2)
    size.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    size.yaxis.set_major_locator(MaxNLocator(integer=True))
    shape = _axes("normalised width", "normalised height")
    _density(shape, extents, bins, float(extents.max()))
    position = _axes("x of the centre", "y of the centre")
    _density(position, centres, bins, 1)
    position.invert_yaxis()
    return [("Box sizes", _png(size)), ("Box shapes", _png(shape)), ("Box positions", _png(position))]


def _axes(x_label: str, y_label: str) -> Axes:
    axes = Figure(figsize=(3.9, 3.2), layout="constrained").subplots()
    axes.set_xlabel(x_label, color=GREY)
    axes.set_ylabel(y_label, color=GREY)
    axes.tick_params(colors=GREY)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    return axes


def _density(axes: Axes, points: np.ndarray, bins: int, top: float) -> None:
    *_, mesh = axes.hist2d(
        points[:, 0], points[:, 1], bins=bins, range=[[0, top], [0, top]], cmin=1, vmin=0, cmap=BLUES
    )
    axes.figure.colorbar(mesh, ticks=MaxNLocator(integer=True)).ax.tick_params(colors=GREY)


def _png(axes: Axes) -> str:
    file = io.BytesIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(file, format="png", dpi=160)
    return _data_url("png", file.getvalue())


def _samples(findings: Findings) -> list[tuple[str, str]]:
    samples = []
    for image in spread(findings.accepted, SAMPLES):
        with contextlib.suppress(Rejected, OSError):  # it has changed since it was read
            sample = read_sample(findings.source(image.name), findings.limits, findings.dataset.rules)
            tile = drawing.tile(upright_rgb(sample.image), sample.parsed.labels, 520)
            samples.append((image.name, _data_url("jpeg", simplejpeg.encode_jpeg(tile, 88))))
    return samples


def _data_url(kind: str, data: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
