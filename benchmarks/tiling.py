"""Time the tiling of 4K photos with labels against SAHI and Ultralytics' DOTA splitter, as whole processes.

python -m benchmarks.tiling [--source DIR] [--sources N]
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.compare import gather
from benchmarks.harness import TOOL, Command, generate, header, machine, measure, race, row
from yolo_augment.labels.details import corners_of

TILE, OVERLAP = 640, 128
SAHI = f"""
import sys
from sahi.slicing import slice_coco
coco, output = sys.argv[1:]
labels, images = coco + "/annotations/train.json", coco + "/images"
slice_coco(labels, images, "tiles", output + "/images", False, {TILE}, {TILE}, out_ext=".jpg")
"""
DOTA = f"""
import sys
from ultralytics.data.split_dota import split_images_and_labels
split_images_and_labels(*sys.argv[1:], "train", [{TILE}], [{OVERLAP}])
"""


def as_dota(source: Path, folder: Path) -> Path:
    """The same photos, with each box as four corners."""
    for kind in ("images", "labels"):
        (folder / kind / "train").mkdir(parents=True)
    for image in (source / "images").iterdir():
        os.link(image, folder / "images/train" / image.name)
        lines = []
        for number, x, y, width, height in np.loadtxt(source / "labels" / f"{image.stem}.txt", ndmin=2):
            corners = corners_of(np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2]))
            lines.append(" ".join(map(str, [int(number), *corners.ravel()])))
        (folder / "labels/train" / f"{image.stem}.txt").write_text("\n".join(lines))
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, help="use the boxes dataset in DIR/images and DIR/labels")
    parser.add_argument("--sources", type=int, default=100)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=folder, TQDM_DISABLE="1")
        source, output, coco = scratch / "in", scratch / "out", scratch / "coco"
        if args.source:
            gather(args.source, source, args.sources)
        else:
            generate(source, args.sources, (3840, 2160))
        tool: Command = [*TOOL, "--source", source, "--once", "--device", "cpu", "-n", "0"]
        measure([*tool, "--output", coco, "--format", "coco"])
        peers: dict[int, tuple[str, Command]] = {  # by the JPEG quality that each writes
            75: ("SAHI", [sys.executable, "-c", SAHI, coco, output]),
            95: ("Ultralytics", [sys.executable, "-c", DOTA, as_dota(source, scratch / "dota"), output]),
        }
        print(f"{machine()}; median of {args.repeats}")
        header(f"{args.sources} photos, tiles of {TILE}", "JPEG quality", "its time, s", "yolo-augment, s", "ratio")
        for quality, (name, command) in peers.items():
            (scratch / "quality.py").write_text(f"JPEG_QUALITY = {quality}")
            ours = [*tool, "--output", output, "--tile", str(TILE), "--config", scratch / "quality.py"]
            theirs, mine = race({name: command, "ours": ours}, output, args.repeats).values()
            row(name, quality, f"{theirs.seconds:.1f}", f"{mine.seconds:.1f}", f"{theirs.seconds / mine.seconds:.2f}")


if __name__ == "__main__":
    main()
