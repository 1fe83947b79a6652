"""Time the Python API beside Albumentations: single calls, and whole data loaders. It needs `make test-torch`'s torch.

python -m benchmarks.python_api [DIR ...]

Each DIR has images/ and labels/ with boxes. Both sides have the default effects without fog.
"""

import os
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from torch.utils.data import DataLoader

from benchmarks.harness import generate, header, machine, row
from yolo_augment import Augmenter, config
from yolo_augment.pytorch import AugmentedDataset, collate
from yolo_augment.settings.load import usable_cores

RECIPE = {name: line for name, line in config.RECIPE.items() if name != "fog"}
REPEATS, CALLS, BATCH, SIZE = 5, 300, 16, 640
Photo = tuple[Path, np.ndarray, np.ndarray]


def compose(letterbox: bool) -> Any:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as peer

    effects = [
        peer.HorizontalFlip(p=0.5),
        peer.RandomBrightnessContrast(brightness_limit=(-0.05, 0.05), contrast_limit=(-0.05, 0.05), p=0.5),
        peer.Affine(scale=(0.8, 1.2), rotate=(-25, 25), translate_percent=(-0.1, 0.1), p=0.7),
        peer.RandomShadow(p=0.2),
        peer.MotionBlur(blur_limit=(3, 5), p=0.2),
        peer.HueSaturationValue(hue_shift_limit=8, sat_shift_limit=8, val_shift_limit=8, p=0.3),
    ]
    if letterbox:  # shrinking first is the quickest order, and both sides antialias
        effects = [peer.LongestMaxSize(SIZE, area_for_downscale="image"), *effects, peer.PadIfNeeded(SIZE, SIZE)]
    return peer.Compose(effects, bbox_params=peer.BboxParams("yolo", label_fields=["classes"], clip=True))


def read_photos(source: Path) -> list[Photo]:
    photos = []
    for image in sorted(path for path in (source / "images").rglob("*") if path.is_file()):
        label = (source / "labels" / image.relative_to(source / "images")).with_suffix(".txt")
        if label.exists():
            rows = np.array(label.read_text().split(), np.float32).reshape(-1, 5)
            photos.append((image, rows[:, 1:], rows[:, 0].astype(int)))
    return photos


class PeerDataset:
    def __init__(self, source: Path, letterbox: bool) -> None:
        self._photos, self._transform = read_photos(source), compose(letterbox)

    def __len__(self) -> int:
        return len(self._photos)

    def __getitem__(self, index: int) -> dict[str, Any]:
        path, boxes, classes = self._photos[index]
        out = self._transform(image=cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), bboxes=boxes, classes=classes)
        image = torch.from_numpy(np.ascontiguousarray(out["image"])).permute(2, 0, 1)
        boxes, classes = torch.as_tensor(out["bboxes"]).reshape(-1, 4), torch.as_tensor(out["classes"])
        return {"image": image, "name": path.name, "boxes": boxes, "classes": classes}


def in_turns(contenders: Mapping[str, Callable[[], int]]) -> list[float]:
    """Return each one's median of images a second. A contender returns how many it made."""
    rates: dict[str, list[float]] = {name: [] for name in contenders}
    for _ in range(REPEATS):
        for name, work in contenders.items():
            start = time.perf_counter()
            rates[name].append(work() / (time.perf_counter() - start))
    return [statistics.median(values) for values in rates.values()]


def single_calls(source: Path) -> list[float]:
    photos = [(cv2.imread(str(path), cv2.IMREAD_COLOR_RGB), *labels) for path, *labels in read_photos(source)[:16]]
    inputs = [photos[index % len(photos)] for index in range(CALLS)]
    ours, theirs = Augmenter(RECIPE, seed=0), compose(letterbox=False)

    def with_ours() -> int:
        return sum(ours(image, boxes=boxes, classes=classes).image.ndim == 3 for image, boxes, classes in inputs)

    def with_theirs() -> int:
        return sum(
            theirs(image=image, bboxes=boxes, classes=classes)["image"].ndim == 3 for image, boxes, classes in inputs
        )

    return in_turns({"ours": with_ours, "theirs": with_theirs})


def loaders(source: Path, letterbox: bool) -> list[float]:
    def epochs(dataset: Any) -> Callable[[], int]:
        sampler = torch.utils.data.RandomSampler(dataset, num_samples=2 * CALLS)
        loader = DataLoader(
            dataset,
            BATCH,
            sampler=sampler,
            num_workers=usable_cores(),
            collate_fn=collate,
            persistent_workers=True,
            multiprocessing_context="fork",  # so that OpenCV's threads stay off
        )
        return lambda: sum(len(batch["names"]) for batch in loader)

    ours = AugmentedDataset(
        images=source / "images", labels=source / "labels", recipe=RECIPE, size=SIZE if letterbox else None
    )
    return in_turns({"ours": epochs(ours), "theirs": epochs(PeerDataset(source, letterbox))})


def main(scratch: Path) -> None:
    cv2.setNumThreads(0)  # as Albumentations advises
    sizes = {"128x96": (128, 96), "640x480": (640, 480), "1080p": (1920, 1080)}
    sources = {Path(name).name: Path(name) for name in sys.argv[1:]}
    sources = sources or {name: generate(scratch / name, 64, size) for name, size in sizes.items()}
    print(f"{machine()}; median of {REPEATS}")
    header("photos", "interface", "images/s", "Albumentations", "ratio")
    for name, source in sources.items():
        for interface, (ours, theirs) in (
            ("one call", single_calls(source)),
            ("loader", loaders(source, letterbox=False)),
            (f"loader, size={SIZE}", loaders(source, letterbox=True)),
        ):
            row(name, interface, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
