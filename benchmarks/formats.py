"""Time COCO and Pascal VOC: converting beside supervision, the main job against YOLO's, masks, and a very large JSON.

python -m benchmarks.formats [convert] [job] [large]
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np

from benchmarks.harness import TOOL, Command, generate, header, machine, measure, race, row

REPEATS = 3
CASES = {
    "100 of 640x480": (100, (640, 480)),
    "5,000 of 640x480": (5000, (640, 480)),
    "500 of 1080p": (500, (1920, 1080)),
}
JOB_CASES = {
    "50 of 640x480": (50, (640, 480)),
    "1,000 of 640x480": (1000, (640, 480)),
    "200 of 1080p": (200, (1920, 1080)),
}
TRAIN2017 = 118_287, 860_001  # images and annotations
SUPERVISION = """
import sys, supervision as sv
source, output, target = sys.argv[1:]
if target == "yolo":
    dataset = sv.DetectionDataset.from_coco(f"{source}/images", f"{source}/annotations/train.json")
    dataset.as_yolo(f"{output}/images", f"{output}/labels", f"{output}/data.yaml")
else:
    dataset = sv.DetectionDataset.from_yolo(f"{source}/images", f"{source}/labels", f"{source}/../names.yaml")
    dataset.as_coco(f"{output}/images", f"{output}/annotations/train.json")
"""


def tool(source: Path, output: Path, *flags: str) -> Command:
    return [*TOOL, "--source", source, "--output", output, "--once", "--device", "cpu", *flags]


def converted(yolo: Path, label_format: str) -> Path:
    """Return the same photos as a plain dataset of another format."""
    folder = yolo.with_name(label_format)
    subprocess.run(tool(yolo, folder, "-n", "0", "--format", label_format), check=True, stdout=subprocess.DEVNULL)
    for name in (".yolo-augment", "labels"):
        shutil.rmtree(folder / name, ignore_errors=True)
    return folder


def convert(scratch: Path) -> None:
    header("-n 0", "to", "s", "supervision, s", "ratio")
    for name, (count, size) in CASES.items():
        yolo, output = generate(scratch / name / "yolo", count, size), scratch / "out"
        (yolo.parent / "names.yaml").write_text("names: [car, truck, tree]\n")
        for source, target in ((converted(yolo, "coco"), "yolo"), (yolo, "coco")):
            commands: dict[str, Command] = {
                "ours": tool(source, output, "-n", "0", "--format", target),
                "theirs": [sys.executable, "-c", SUPERVISION, source, output, target],
            }
            ours, theirs = (timing.seconds for timing in race(commands, output, REPEATS, count).values())
            row(name, target, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}")
        shutil.rmtree(scratch / name)


def job(scratch: Path) -> None:
    header("N = 7", "from YOLO, s", "from COCO", "from VOC", "to COCO", "to VOC", "with masks")
    for name, (count, size) in JOB_CASES.items():
        yolo, output = generate(scratch / name / "yolo", count, size), scratch / "out"
        masked = shutil.copytree(yolo, yolo.with_name("masked"))
        (masked / "masks").mkdir()
        for label in (yolo / "labels").iterdir():
            mask = np.zeros(size[::-1], np.uint8)
            for number, *box in np.loadtxt(label, ndmin=2):
                x, y, width, height = np.multiply(box, size * 2)
                cv2.ellipse(mask, ((x, y), (width, height), 0), int(number) + 1, -1)
            cv2.imwrite(str(masked / f"masks/{label.stem}.png"), mask)
        commands = {
            source.name: tool(source, output) for source in (yolo, converted(yolo, "coco"), converted(yolo, "voc"))
        }
        commands |= {f"to {target}": tool(yolo, output, "--format", target) for target in ("coco", "voc")}
        plain, *others = race(commands | {"masks": tool(masked, output)}, output, REPEATS, 8 * count).values()
        row(name, f"{plain.seconds:.2f}", *(f"{other.seconds / plain.seconds - 1:+.0%}" for other in others))
        shutil.rmtree(scratch / name)


def large(scratch: Path) -> None:
    """As many images, annotations and bytes as COCO's train2017, with tiny photos."""
    rng, (images, annotations) = np.random.default_rng(0), TRAIN2017
    photos = sorted((generate(scratch / "few", 16, (96, 64)) / "images").iterdir())
    source, output = scratch / "large", scratch / "out"
    (source / "images").mkdir(parents=True)
    for number in range(images):
        os.link(photos[number % len(photos)], source / f"images/{number}.jpg")
    listed = [{"id": number, "file_name": f"{number}.jpg", "width": 96, "height": 64} for number in range(images)]
    with (source / "instances.json").open("w") as file:
        file.write(f'{{"images": {json.dumps(listed)}, "categories": [{{"id": 1, "name": "car"}}], "annotations": [')
        for number in range(annotations):
            ring = rng.uniform(10, 60, 68).round(2).tolist()
            ids = {"id": number, "image_id": int(rng.integers(images)), "category_id": 1}
            annotation = {"segmentation": [ring], "area": 1250.5, "iscrowd": 0, "bbox": [10, 10, 50, 50], **ids}
            file.write("," * bool(number) + json.dumps(annotation, separators=(",", ":")))
        file.write("]}")
    header(f"a JSON of {(source / 'instances.json').stat().st_size / 1e6:.0f} MB", "s", "peak MB")
    for name, command in (
        ("reading it, in `preview`", [*TOOL, "preview", "--source", source, "--out", scratch / "sheet.jpg"]),
        ("converting it to YOLO", tool(source, output, "-n", "0")),
        (
            "`json.load` alone",
            [sys.executable, "-c", "import json, sys; json.load(open(sys.argv[1]))", source / "instances.json"],
        ),
    ):
        timing = measure(command)  # type: ignore[arg-type]
        row(name, f"{timing.seconds:.1f}", f"{timing.megabytes:,.0f}")


if __name__ == "__main__":
    print(f"{machine()}; median of {REPEATS}")
    for part in (convert, job, large):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))
