import cmath
import itertools
import math

import cv2
import numpy as np
import pytest
from helpers import default_settings, picture

from yolo_augment.common.geometry import projected
from yolo_augment.effects.draw import Scene, draw_plans
from yolo_augment.images.decode import SourceImage
from yolo_augment.render import opencv

SIZE = (640, 360)
RECIPE = default_settings().recipe


def draws(name, count=1500):
    (step,) = (step for step in RECIPE if step.name == name)
    return [draw_plans([step._replace(p=1)], 0, str(index), SIZE, None, 1)[0] for index in range(count)]


def assert_covers(values, low, high):
    margin = (high - low) * 0.03
    assert low - 1e-6 <= min(values) < low + margin and high - margin < max(values) <= high + 1e-6
    assert np.mean(values) == pytest.approx((low + high) / 2, abs=2 * margin)


def test_each_effect_fires_at_its_stated_rate():
    stated = {"horizontal_flip": 0.5, "brightness_contrast": 0.5, "affine": 0.7, "hue_saturation_value": 0.3}
    stated |= {"fog": 0.2, "shadow": 0.2, "motion_blur": 0.2}
    plans = [plan for index in range(1500) for plan in draw_plans(RECIPE, 0, str(index), SIZE, None, 7)]
    for step in RECIPE:  # redrawing the copies that would repeat raises the rates a little
        rate = np.mean([step.name in plan.effects for plan in plans])
        assert rate == pytest.approx(stated.get(step.name, 0), abs=0.025 * (step.p > 0)), step.name


def test_affine_covers_its_ranges():
    matrices = np.array([plan.matrix for plan in draws("affine")]).reshape(-1, 2, 3)
    assert_covers(np.degrees(np.arctan2(matrices[:, 1, 0], matrices[:, 0, 0])), -25, 25)
    for axis in (0, 1):
        assert_covers(np.hypot(matrices[:, 0, axis], matrices[:, 1, axis]), 0.8, 1.2)
        assert_covers(matrices[:, axis] @ [320, 180, 1] / SIZE[axis] - 0.5, -0.1, 0.1)


def test_colour_effects_cover_their_ranges():
    plans = draws("brightness_contrast")
    assert_covers([plan.luma_gain for plan in plans], 0.95, 1.05)
    assert_covers([plan.luma_offset / 255 for plan in plans], -0.05, 0.05)
    plans = draws("hue_saturation_value")
    assert_covers([math.degrees(cmath.phase(plan.chroma)) for plan in plans], -16, 16)
    assert_covers([(abs(plan.chroma) - 1) * 85 for plan in plans], -8, 8)
    assert_covers([plan.luma_offset for plan in plans], -8, 8)


def test_fog_is_uneven_haze_with_no_blur():
    plans = draws("fog")
    opacities = np.array([1 - plan.field[0] for plan in plans])
    assert_covers((opacities.max((1, 2)) + opacities.min((1, 2))) / 2 - 0.005, 0, 0.3)
    assert (opacities.max((1, 2)) > 2 * opacities.min((1, 2))).all() and all(plan.kernel is None for plan in plans)


def test_shadows_halve_the_light_in_the_lower_half():
    gains = np.array([plan.field[0] for plan in draws("shadow", 300)])
    assert gains[:, : gains.shape[1] // 2 - 2].min() == 1
    assert gains.min() == pytest.approx(0.5) and np.median(gains.min((1, 2))) == pytest.approx(0.5)


def test_motion_blur_is_centred_and_takes_any_angle_and_length():
    angles, lengths = [], []
    for plan in draws("motion_blur"):
        np.testing.assert_allclose(plan.kernel, plan.kernel[::-1, ::-1], atol=1e-6)
        assert plan.kernel.sum() == pytest.approx(1)
        taps = np.arange(len(plan.kernel)) - len(plan.kernel) // 2
        moment = (plan.kernel * (taps + 1j * taps[:, None]) ** 2).sum()
        angles.append(math.degrees(cmath.phase(moment)) / 2)
        lengths.append(1 / plan.kernel.max())
    assert_covers(angles, -90, 90)
    assert np.percentile(lengths, [5, 95]) == pytest.approx([3.1, 4.9], abs=0.25)


@pytest.mark.parametrize("grey", [False, True])
def test_every_copy_differs_from_the_original_and_its_siblings(grey):
    image = np.repeat(picture()[..., :1], 3, 2) if grey else picture()
    size = image.shape[1::-1]
    planes = opencv.to_planes(SourceImage(size, image), size)
    for name in map(str, range(150)):
        lumas = [
            planes[0],
            *(opencv.apply_plan(planes, plan)[0] for plan in draw_plans(RECIPE, 0, name, size, None, 12)),
        ]
        assert not any(np.array_equal(*pair) for pair in itertools.combinations(lumas, 2))


def test_draws_depend_on_the_seed_and_the_name_but_not_on_n():
    def matrices(seed, name, copies):
        return [plan.matrix for plan in draw_plans(RECIPE, seed, name, SIZE, None, copies)]

    assert matrices(1, "a", 20)[:7] == matrices(1, "a", 7)
    assert matrices(2, "a", 7) != matrices(1, "a", 7) != matrices(1, "b", 7)


def drawn(name, boxes=None, seed=0, **values):
    recipe = default_settings(recipe={name: {"p": 1, **values}}, num_augmentations=0).recipe
    return draw_plans(recipe, seed, "a", SIZE, None, 1, scene=Scene(boxes))[0]


def test_an_object_crop_keeps_an_object_whole_and_shows_no_fill():
    box = np.array([[0.7, 0.1, 0.95, 0.3]])
    for seed in range(100):
        matrix = drawn("object_crop", box, seed, side=(0.1, 0.6)).label_matrix()
        assert (np.abs(projected(box.reshape(2, 2), matrix) - 0.5) <= 0.5 + 1e-9).all()
        assert (np.abs(projected(np.array([[0, 0], [1, 1]]), matrix) - 0.5) >= 0.5 - 1e-9).all()


@pytest.mark.parametrize(
    ("name", "values", "measure", "grows"),
    [
        ("gamma", {"exponent": (2, 2)}, np.mean, False),
        ("clahe", {}, lambda luma: cv2.Laplacian(luma, cv2.CV_32F).std(), True),
        ("sharpen", {}, lambda luma: cv2.Laplacian(luma, cv2.CV_32F).std(), True),
        ("rain", {}, lambda luma: np.abs(np.diff(luma * 1.0, axis=1)).mean(), True),
        ("snow", {}, np.mean, True),
        ("glare", {}, np.mean, True),
    ],
)
def test_each_effect_on_light_moves_its_own_measure(name, values, measure, grows):
    planes = opencv.to_planes(SourceImage(SIZE, picture(SIZE)), SIZE)
    ratio = measure(opencv.apply_plan(planes, drawn(name, **values))[0]) / measure(planes[0])
    assert ratio > 1.05 if grows else ratio < 0.95
