"""A detector that trains on a CPU in minutes: an ImageNet ResNet-18 with a heat map of centres, as in CenterNet.

It does no augmentation of its own, so its score tells only of the data.
"""

import contextlib
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import torch
from huggingface_hub import hf_hub_download
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from yolo_augment.formats.yolo_rows import parse
from yolo_augment.labels.model import LabelRules

BATCH, STRIDE, WIDTH = 16, 8, 48
LEARNING_RATE = 1.5e-3
MOST_DETECTIONS = 50


class Examples(NamedTuple):
    images: Tensor  # stretched to a square
    objects: list[np.ndarray]  # for each image: rows of class, left, top, right, bottom, in pixels


def read_objects(label: str) -> np.ndarray:
    data = Path(label).read_bytes() if label else b""
    labels = parse(data, (1000, 1000), LabelRules(polygons_seen=True)).labels
    return np.column_stack([labels.classes, labels.boxes])


def class_count(labels: Iterable[str]) -> int:
    return 1 + int(max(read_objects(label)[:, 0].max(initial=0) for label in labels))


def load(pairs: Sequence[tuple[str, str]], side: int) -> Examples:
    images = [
        cv2.resize(cv2.imread(path, cv2.IMREAD_COLOR_RGB), (side, side), interpolation=cv2.INTER_AREA)
        for path, _ in pairs
    ]
    objects = [read_objects(label) * (1, side, side, side, side) for _, label in pairs]
    return Examples(torch.from_numpy(np.stack(images)).movedim(3, 1), objects)


class Model(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
        self.stem = _pretrained(weights, "conv1", "bn1", stride=2)
        self.branches, self.shortcuts = nn.ModuleList(), nn.ModuleList()
        for block in (f"layer{stage}.{number}" for stage in range(1, 5) for number in range(2)):
            halves = f"{block}.downsample.0.weight" in weights
            first = _pretrained(weights, f"{block}.conv1", f"{block}.bn1", 1 + halves)
            self.branches.append(
                nn.Sequential(first, nn.ReLU(), _pretrained(weights, f"{block}.conv2", f"{block}.bn2", 1))
            )
            self.shortcuts.append(
                _pretrained(weights, f"{block}.downsample.0", f"{block}.downsample.1", 2) if halves else nn.Identity()
            )
        self.narrow = nn.ModuleList([nn.Conv2d(channels, WIDTH, 1) for channels in (512, 256, 128)])
        self.merge = nn.ModuleList(
            [nn.Sequential(nn.Conv2d(WIDTH, WIDTH, 3, padding=1), nn.GroupNorm(8, WIDTH), nn.ReLU()) for _ in range(3)]
        )
        self.heat, self.sides = nn.Conv2d(WIDTH, classes, 1), nn.Conv2d(WIDTH, 4, 1)
        nn.init.constant_(self.heat.bias, -3)

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return each cell's logits, and its distances in pixels to the left, top, right and bottom."""
        with torch.autocast("cpu", torch.bfloat16):
            features = functional.max_pool2d(self.stem((images - 115.0) / 58).relu(), 3, 2, 1)
            stages = []
            for branch, shortcut in zip(self.branches, self.shortcuts):
                features = (branch(features) + shortcut(features)).relu()
                stages.append(features)
            pyramid = torch.zeros(1, 1, 1, 1)
            for narrow, merge, stage in zip(self.narrow, self.merge, stages[::-2]):
                pyramid = merge(narrow(stage) + functional.interpolate(pyramid, stage.shape[2:], mode="bilinear"))
        pyramid = pyramid.float()
        return self.heat(pyramid), self.sides(pyramid).clamp(max=4).exp() * 2 * STRIDE


def _pretrained(weights: dict[str, Tensor], convolution: str, norm: str, stride: int) -> nn.Module:
    outputs, inputs, side, _ = weights[f"{convolution}.weight"].shape
    layers = nn.Conv2d(inputs, outputs, side, stride, side // 2, bias=False), nn.BatchNorm2d(outputs)
    for layer, name in zip(layers, (convolution, norm)):
        layer.load_state_dict({key: weights[f"{name}.{key}"] for key in layer.state_dict()})
    return nn.Sequential(*layers)


def _targets(objects: np.ndarray, classes: int, side: int) -> np.ndarray:
    """Return planes: a Gaussian for each class, then the distances to the sides, and how much those count."""
    cells = (np.arange(side // STRIDE) + 0.5) * STRIDE
    x, y = np.meshgrid(cells, cells)
    planes = np.zeros((classes + 5, *x.shape), np.float32)
    for number, left, top, right, bottom in objects[np.argsort(-(objects[:, 3:] - objects[:, 1:3]).prod(1))]:
        spread_x, spread_y = (max(extent / 8, STRIDE / 3) for extent in (right - left, bottom - top))
        bell = np.exp(-(((x - (left + right) / 2) / spread_x) ** 2 + ((y - (top + bottom) / 2) / spread_y) ** 2) / 2)
        bell /= bell.max()
        np.maximum(planes[int(number)], bell, out=planes[int(number)])
        own = bell > 0.3
        values = np.stack([x - left, y - top, right - x, bottom - y]).clip(0.5)
        planes[classes:, own] = np.vstack([values[:, own], bell[own] / bell[own].sum()])
    return planes


def _loss(logits: Tensor, sides: Tensor, targets: Tensor) -> Tensor:
    heat, wanted, weights = targets[:, :-5], targets[:, -5:-1], targets[:, -1]
    is_peak, chance = heat == 1, logits.sigmoid()
    missed = -functional.logsigmoid(logits) * (1 - chance) ** 2
    imagined = -functional.logsigmoid(-logits) * chance**2 * (1 - heat) ** 4

    def area(distances: Tensor) -> Tensor:
        return (distances[:, 0] + distances[:, 2]) * (distances[:, 1] + distances[:, 3])

    overlap = area(torch.minimum(sides, wanted))
    misfit = (1 - overlap / (area(sides) + area(wanted) - overlap)) * weights
    return (torch.where(is_peak, missed, imagined).sum() + 5 * misfit.sum()) / is_peak.sum().clamp(min=1)


def train(examples: Examples, classes: int, steps: int, seed: int) -> Model:
    torch.manual_seed(seed)
    side = examples.images.shape[-1]
    targets = torch.from_numpy(np.stack([_targets(objects, classes, side) for objects in examples.objects]))
    model = Model(classes).to(memory_format=torch.channels_last)
    optimiser = torch.optim.AdamW(model.parameters(), LEARNING_RATE, fused=True)
    rate = torch.optim.lr_scheduler.LambdaLR(optimiser, lambda step: min((step + 1) / 30, 1 - step / steps))
    shuffled = torch.utils.data.RandomSampler(range(len(targets)), num_samples=steps * BATCH)
    for batch in torch.utils.data.BatchSampler(shuffled, BATCH, drop_last=True):
        logits, sides = model(examples.images[batch])
        _loss(logits, sides, targets[batch]).backward()
        optimiser.step()
        optimiser.zero_grad()
        rate.step()
    return model.eval()


def _detect(model: Model, image: Tensor) -> np.ndarray:
    """Return rows of class, left, top, right, bottom and score: the peaks of the heat map."""
    with torch.no_grad():
        (logits,), (sides,) = model(image[None])
    peaks = logits.sigmoid() * (logits == functional.max_pool2d(logits, 3, 1, 1))
    scores, places = peaks.flatten().topk(MOST_DETECTIONS)
    numbers, rows, columns = torch.unravel_index(places, peaks.shape)
    centres, reach = (torch.stack([columns, rows]) + 0.5) * STRIDE, sides[:, rows, columns]
    boxes = torch.cat([centres - reach[:2], centres + reach[2:]]).clamp(0, image.shape[-1])
    return np.asarray(torch.cat([numbers[None], boxes, scores[None]]).T)


def mean_ap(model: Model, examples: Examples) -> float:
    """Return COCO's mAP50-95, in percent."""
    found = [_detect(model, image) for image in examples.images]
    with contextlib.redirect_stdout(io.StringIO()):
        evaluation = COCOeval(*(_as_coco(rows, model.heat.out_channels) for rows in (examples.objects, found)), "bbox")
        evaluation.evaluate()
        evaluation.accumulate()
        evaluation.summarize()
    return float(100 * evaluation.stats[0])


def _as_coco(images: Sequence[np.ndarray], classes: int) -> Any:
    annotations: list[dict[str, Any]] = []
    for image, rows in enumerate(images):
        for number, left, top, right, bottom, *score in rows.tolist():
            ids = {"id": len(annotations) + 1, "image_id": image, "category_id": int(number), "iscrowd": 0}
            width, height = right - left, bottom - top
            annotations.append(ids | {"bbox": [left, top, width, height], "area": width * height, "score": sum(score)})
    coco = COCO()
    listed = {
        key: [{"id": id_} for id_ in range(count)] for key, count in (("images", len(images)), ("categories", classes))
    }
    coco.dataset = listed | {"annotations": annotations}
    coco.createIndex()
    return coco
