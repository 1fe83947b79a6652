"""Effects on colour, light and sharpness, which leave labels where they are."""

import math
from random import Random

import cv2
import numpy as np

from yolo_augment.effects.registry import Between, Range, effect
from yolo_augment.plan import Noise, Plan

HAZE_LEVEL = 235
TYPICAL_SATURATION = 85  # of 255: turns OpenCV's additive saturation shift into a gain of like strength


@effect(brightness=Between(-1, 1), contrast=Between(-1, 1))
def brightness_contrast(plan: Plan, rng: Random, brightness: Range, contrast: Range) -> None:
    plan.recolour(gain=1 + rng.uniform(*contrast), offset=255 * rng.uniform(*brightness))


@effect(hue=Between(-90, 90), saturation=Between(-255, 255), value=Between(-255, 255))
def hue_saturation_value(plan: Plan, rng: Random, hue: Range, saturation: Range, value: Range) -> None:
    gain = max(0, 1 + rng.uniform(*saturation) / TYPICAL_SATURATION)
    plan.recolour(hue=2 * rng.uniform(*hue), saturation=gain, offset=rng.uniform(*value))


@effect()
def grey(plan: Plan, rng: Random) -> None:
    plan.recolour(saturation=0)


@effect(strength=Between(0, 1))
def fog(plan: Plan, rng: Random, strength: Range) -> None:
    clouds = np.zeros((24, 24), np.float32)
    for cells in (3, 6, 12):  # broad banks, with ever fainter wisps on top
        grid = np.frombuffer(rng.randbytes(cells * cells), np.uint8).reshape(cells, cells) / np.float32(cells)
        clouds += cv2.resize(grid, clouds.shape, interpolation=cv2.INTER_CUBIC)
    opacity = np.minimum(cv2.normalize(clouds, None, 0.4, 1.6, cv2.NORM_MINMAX) * rng.uniform(*strength), 1)
    opacity = cv2.resize(opacity, plan.field_shape[::-1])
    plan.shade(1 - opacity, HAZE_LEVEL * opacity)


@effect(count=Between(1, 20), darkness=Between(0, 1))
def shadow(plan: Plan, rng: Random, count: Range, darkness: Range) -> None:
    rows, columns = plan.field_shape
    mask = np.zeros((rows, columns), np.uint8)
    for _ in range(rng.randint(*map(round, count))):
        corners = np.array([(rng.uniform(0, columns), rng.uniform(rows / 2, rows)) for _ in range(5)])
        x, y = (corners - corners.mean(0)).T
        ring = corners[np.argsort(np.arctan2(y, x))]  # in order around the centre, so that no sides cross
        cv2.fillPoly(mask, [(ring * 16).astype(np.int32)], 255, cv2.LINE_AA, shift=4)
    penumbra = cv2.GaussianBlur(mask, (3, 3), 0)
    plan.shade(1 - penumbra * np.float32(rng.uniform(*darkness) / 255))


@effect(length=Between(1, 31))
def motion_blur(plan: Plan, rng: Random, length: Range) -> None:
    half, angle = rng.uniform(*length) / 2, rng.uniform(0, math.pi)
    radius = math.ceil(half - 0.5)
    x = np.arange(-radius, radius + 1)
    turned = (x + 1j * x[:, None]) * complex(math.cos(angle), -math.sin(angle))
    along, across = abs(turned.real), abs(turned.imag)
    plan.blur((half + 0.5 - along).clip(0, 1) * (1 - across).clip(0, 1))  # an antialiased line


@effect(sigma=Between(0.1, 10))
def gaussian_blur(plan: Plan, rng: Random, sigma: Range) -> None:
    width = rng.uniform(*sigma)
    line = cv2.getGaussianKernel(2 * math.ceil(2.5 * width) + 1, width)
    plan.blur(line @ line.T)


@effect(sigma=Between(0.5, 50))
def noise(plan: Plan, rng: Random, sigma: Range) -> None:
    plan.noise = Noise(rng.uniform(*sigma), rng.getrandbits(64))


@effect(exponent=Between(0.2, 5, default=(0.7, 1.4)))
def gamma(plan: Plan, rng: Random, exponent: Range) -> None:
    plan.gamma *= math.exp(rng.uniform(*map(math.log, exponent)))


@effect(strength=Between(0, 1, default=(0.3, 1.0)))
def clahe(plan: Plan, rng: Random, strength: Range) -> None:
    plan.equalised = rng.uniform(*strength)


@effect(amount=Between(0, 5, default=(0.5, 2.0)))
def sharpen(plan: Plan, rng: Random, amount: Range) -> None:
    detail = np.pad([[1.0]], 1) - np.outer([1, 2, 1], [1, 2, 1]) / 16
    plan.blur(np.pad([[1.0]], 1) + rng.uniform(*amount) * detail)


@effect(quality=Between(1, 100, default=(25, 70)))
def jpeg_artefacts(plan: Plan, rng: Random, quality: Range) -> None:
    plan.jpeg_quality = rng.randint(*map(round, quality))
