"""The effects. Each draws its random values and folds them into a plan; none touches a pixel."""

import math
from collections.abc import Callable
from random import Random

import cv2
import numpy as np

from yolo_augment.plan import Plan, Range

Effect = Callable[..., None]
EFFECTS: dict[str, Effect] = {}
LIMITS: dict[str, dict[str, Range]] = {}
MIRRORING = ("horizontal_flip", "vertical_flip")

HAZE_LEVEL = 235
TYPICAL_SATURATION = 85  # of 255: turns OpenCV's additive saturation shift into a gain of like strength


def effect(**limits: Range) -> Callable[[Effect], Effect]:
    """Make an effect known to RECIPE, with the widest range that each of its values may take."""

    def register(function: Effect) -> Effect:
        EFFECTS[function.__name__], LIMITS[function.__name__] = function, limits
        return function

    return register


@effect()
def horizontal_flip(plan: Plan, rng: Random) -> None:
    plan.transform(-1, 0, 0, 1)


@effect()
def vertical_flip(plan: Plan, rng: Random) -> None:
    plan.transform(1, 0, 0, -1)


@effect(turns=(0, 3))
def quarter_turn(plan: Plan, rng: Random, turns: Range) -> None:
    for _ in range(rng.randint(round(turns[0]), round(turns[1]))):
        plan.transform(0, 1, -1, 0, size=(plan.size[1], plan.size[0]))


@effect(scale=(0.1, 10), rotate=(-180, 180), shift=(-1, 1))
def affine(plan: Plan, rng: Random, scale: Range, rotate: Range, shift: Range) -> None:
    x_scale, y_scale, angle = rng.uniform(*scale), rng.uniform(*scale), math.radians(rng.uniform(*rotate))
    cos, sin = math.cos(angle), math.sin(angle)
    pixels = (rng.uniform(*shift) * plan.size[0], rng.uniform(*shift) * plan.size[1])
    plan.transform(cos * x_scale, sin * y_scale, -sin * x_scale, cos * y_scale, pixels)


@effect(degrees=(-60, 60))
def shear(plan: Plan, rng: Random, degrees: Range) -> None:
    plan.transform(1, math.tan(math.radians(rng.uniform(*degrees))), 0, 1)
    plan.transform(1, 0, math.tan(math.radians(rng.uniform(*degrees))), 1)


@effect(brightness=(-1, 1), contrast=(-1, 1))
def brightness_contrast(plan: Plan, rng: Random, brightness: Range, contrast: Range) -> None:
    plan.recolour(gain=1 + rng.uniform(*contrast), offset=255 * rng.uniform(*brightness))


@effect(hue=(-90, 90), saturation=(-255, 255), value=(-255, 255))
def hue_saturation_value(plan: Plan, rng: Random, hue: Range, saturation: Range, value: Range) -> None:
    gain = max(0, 1 + rng.uniform(*saturation) / TYPICAL_SATURATION)
    plan.recolour(hue=2 * rng.uniform(*hue), saturation=gain, offset=rng.uniform(*value))


@effect()
def grey(plan: Plan, rng: Random) -> None:
    plan.recolour(saturation=0)


@effect(strength=(0, 1))
def fog(plan: Plan, rng: Random, strength: Range) -> None:
    clouds = np.zeros((24, 24), np.float32)
    for cells in (3, 6, 12):  # broad banks, with ever fainter wisps on top
        grid = np.frombuffer(rng.randbytes(cells * cells), np.uint8).reshape(cells, cells) / np.float32(cells)
        clouds += cv2.resize(grid, clouds.shape, interpolation=cv2.INTER_CUBIC)
    opacity = np.minimum(cv2.normalize(clouds, None, 0.4, 1.6, cv2.NORM_MINMAX) * rng.uniform(*strength), 1)
    opacity = cv2.resize(opacity, plan.field_shape[::-1])
    plan.shade(1 - opacity, HAZE_LEVEL * opacity)


@effect(count=(1, 20), darkness=(0, 1))
def shadow(plan: Plan, rng: Random, count: Range, darkness: Range) -> None:
    rows, columns = plan.field_shape
    mask = np.zeros((rows, columns), np.uint8)
    for _ in range(rng.randint(round(count[0]), round(count[1]))):
        corners = np.array([(rng.uniform(0, columns), rng.uniform(rows / 2, rows)) for _ in range(5)])
        x, y = (corners - corners.mean(0)).T
        ring = corners[np.argsort(np.arctan2(y, x))]  # in order around the centre, so that no sides cross
        cv2.fillPoly(mask, [(ring * 16).astype(np.int32)], 255, cv2.LINE_AA, shift=4)
    penumbra = cv2.GaussianBlur(mask, (3, 3), 0)
    plan.shade(1 - penumbra * np.float32(rng.uniform(*darkness) / 255))


@effect(length=(1, 31))
def motion_blur(plan: Plan, rng: Random, length: Range) -> None:
    half, angle = rng.uniform(*length) / 2, rng.uniform(0, math.pi)
    radius = math.ceil(half - 0.5)
    x = np.arange(-radius, radius + 1)
    turned = (x + 1j * x[:, None]) * complex(math.cos(angle), -math.sin(angle))
    plan.blur((half + 0.5 - abs(turned.real)).clip(0, 1) * (1 - abs(turned.imag)).clip(0, 1))


@effect(sigma=(0.1, 10))
def gaussian_blur(plan: Plan, rng: Random, sigma: Range) -> None:
    width = rng.uniform(*sigma)
    line = cv2.getGaussianKernel(2 * math.ceil(2.5 * width) + 1, width)
    plan.blur(line @ line.T)


@effect(sigma=(0.5, 50))
def noise(plan: Plan, rng: Random, sigma: Range) -> None:
    plan.noise = (rng.uniform(*sigma), rng.getrandbits(64))
