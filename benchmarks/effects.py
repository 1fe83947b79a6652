"""Time each optional effect against its twin in Albumentations.

python -m benchmarks.effects
"""

import os
import time
from collections.abc import Callable
from typing import Any

import numpy as np

from benchmarks.harness import ROOT, header, machine, row
from yolo_augment import samples
from yolo_augment.copies import CopyOptions, label_copies, scene_of
from yolo_augment.effects.draw import draw_plans
from yolo_augment.effects.partners import PartnerPool
from yolo_augment.effects.recipe import unused_effects
from yolo_augment.images.decode import SourceImage
from yolo_augment.labels.model import LabelKind, Labels
from yolo_augment.photo import Photo
from yolo_augment.plan import Copy
from yolo_augment.render import opencv
from yolo_augment.settings.load import load_settings
from yolo_augment.workers.processes import tune_process

SIZE = (1920, 1080)


def milliseconds(work: Callable[[int], object], calls: int = 30) -> float:
    work(calls)  # to warm up
    start = time.perf_counter()
    for index in range(calls):
        work(index)
    return (time.perf_counter() - start) / calls * 1000


def effects() -> None:
    os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"
    import albumentations as peer

    tune_process()
    rgb, *_ = samples.scene(SIZE, 0)
    boxes = np.array([(x, 0.4, x + 0.05, 0.5) for x in np.linspace(0.05, 0.85, 15)])
    labels = Labels(LabelKind.BOX, np.zeros(15, int), boxes, np.empty((0, 2)), np.empty(0, int), np.empty((15, 0)))
    photo, settings = Photo("", SourceImage(SIZE, rgb), labels), load_settings([ROOT / "config.py"], 7, {})
    scene, known = scene_of(photo, None, PartnerPool()), opencv.KnownPlanes()
    planes = opencv.to_planes(photo.image, SIZE)
    given = {"image": rgb, "bboxes": boxes, "mosaic_metadata": [{"image": rgb, "bboxes": boxes}] * 3}
    given["overlay_metadata"] = [{"image": rgb[432:540, 96:192], "bbox": box} for box in boxes[:3].tolist()]

    def compare(name: str, twin: Any) -> tuple[float, float]:
        """The effect's draws, pixels and boxes. A photo's planes are made once for all its copies."""
        names = ("affine", "fill") if name == "fill" else (name,)
        steps = [step._replace(p=1) for step in (*settings.recipe, *unused_effects(())) if step.name in names]

        def ours(index: int) -> None:
            (plan,) = draw_plans(steps, index, "", SIZE, None, 1, scene=scene)
            pixels = opencv.apply_plan(planes, plan, known)
            if plan.jpeg_quality:  # a copy is encoded anyway, but count it
                opencv.PlanarPixels(pixels, plan.jpeg_quality).to_jpeg()
            if plan.moves or plan.patches:
                label_copies([Copy(photo, plan)], settings.options(CopyOptions), None)

        has_boxes = isinstance(twin, peer.DualTransform) and name != "copy_paste"
        composed = peer.Compose([twin], peer.BboxParams("albumentations") if has_boxes else None)
        data = {key: value for key, value in given.items() if has_boxes or key != "bboxes"}
        # Albumentations returns views for flips and turns, which an encoder would have to copy.
        mine, theirs = milliseconds(ours), milliseconds(lambda _: np.ascontiguousarray(composed(**data)["image"]))
        row(f"`{name}`", f"{mine:.2f}", type(twin).__name__, f"{theirs:.2f}", f"{theirs / mine:.1f}")
        return mine, theirs

    header("one 1080p frame with 15 boxes, one thread", "ms", "Albumentations", "ms", "ratio")
    ours, theirs = np.sum([compare(name, twin) for name, twin in twins(peer).items()], 0)
    row("all", f"{ours:.1f}", "", f"{theirs:.1f}", f"{theirs / ours:.1f}")


def twins(peer: Any) -> dict[str, Any]:
    shape = SIZE[::-1]
    return {
        "vertical_flip": peer.VerticalFlip(p=1),
        "quarter_turn": peer.RandomRotate90(p=1),
        "shear": peer.Affine(shear=(-10, 10), p=1),
        "gaussian_blur": peer.GaussianBlur(sigma_limit=(0.5, 1.5), p=1),
        "grey": peer.ToGray(p=1),
        "noise": peer.GaussNoise(std_range=(2 / 255, 8 / 255), per_channel=False, p=1),
        "random_crop": peer.RandomResizedCrop(shape, scale=(0.25, 1), ratio=(16 / 9, 16 / 9), p=1),
        "object_crop": peer.RandomSizedBBoxSafeCrop(*shape, p=1),
        "perspective": peer.Perspective(p=1),
        "fill": peer.Affine(scale=(0.8, 1.2), rotate=(-25, 25), translate_percent=(-0.1, 0.1), fill=114, p=1),
        "gamma": peer.RandomGamma(p=1),
        "clahe": peer.CLAHE(p=1),
        "sharpen": peer.Sharpen(p=1),
        "jpeg_artefacts": peer.ImageCompression(quality_range=(25, 70), p=1),
        "rain": peer.RandomRain(p=1),
        "snow": peer.RandomSnow(p=1),
        "glare": peer.RandomSunFlare(p=1),
        "cutout": peer.CoarseDropout((1, 4), (0.05, 0.2), (0.05, 0.2), p=1),
        "mosaic": peer.Mosaic(target_size=shape, cell_shape=shape, p=1),
        "copy_paste": peer.OverlayElements(p=1),
    }


if __name__ == "__main__":
    print(machine())
    effects()
