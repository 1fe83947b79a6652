"""Augmenter: pixels against labels, draws, and wrong input."""

import copy
import multiprocessing
import pickle

import cv2
import numpy as np
import pytest
from helpers import always, picture

from yolo_augment import Augmenter, bbox_utils
from yolo_augment.effects.draw import draw_plans
from yolo_augment.effects.registry import EFFECTS
from yolo_augment.images.decode import SourceImage, open_image
from yolo_augment.render import opencv
from yolo_augment.render.base import RenderRequest
from yolo_augment.render.rgb import render_rgb

IMAGE, BOXES = picture(), [[0.5, 0.5, 0.25, 0.25]]
GEOMETRY = {name: {"p": 0.6} for name in ("horizontal_flip", "vertical_flip", "quarter_turn", "affine", "shear")}
FLIP = {"horizontal_flip": {"p": 1}}
CORNERS = np.array([[100, 80], [200, 80], [200, 140], [100, 140]]) / (321, 240)


def drawn(augment):
    return augment(IMAGE, boxes=BOXES).boxes.tobytes()


def drawn_by_a_child(augment, results):
    results.put(drawn(augment))


@pytest.mark.parametrize("max_size", [None, 160])
def test_markers_masks_and_every_kind_of_label_agree_within_a_pixel(max_size):
    image = np.zeros((240, 321, 3), np.uint8)
    image[80:140, 100:200] = 255
    augment = Augmenter(GEOMETRY, seed=0, max_size=max_size, box_outline="corners", flip_idx=[0, 1, 2, 3])
    mask, kernel = image[..., 0].astype(np.int64) * 1000, np.ones((3, 3), np.uint8)
    for _ in range(25):
        twin = copy.deepcopy(augment)
        out = augment(image, polygons=[CORNERS], oriented_boxes=[CORNERS.ravel()], keypoints=[CORNERS], mask=mask)
        bright, size = (out.image[..., 0] > 127).astype(np.uint8), np.array(out.image.shape[1::-1])
        assert out.mask.dtype == np.int64 and set(np.unique(out.mask)) == {0, 255_000}
        assert (cv2.erode(bright, kernel) <= (out.mask > 0)).all() and (
            (out.mask > 0) <= cv2.dilate(bright, kernel)
        ).all()
        pixels = np.argwhere(bright)[:, ::-1] + 0.5
        for outline in (out.polygons[0], out.keypoints[0], out.oriented_boxes[0]):
            hull = cv2.convexHull((outline * size).astype(np.float32))
            assert (
                min(
                    cv2.pointPolygonTest(hull, point, True)
                    for point in cv2.convexHull(pixels.astype(np.float32))[:, 0].tolist()
                )
                > -1
            )
        assert cv2.contourArea((out.polygons[0] * size).astype(np.float32)) == pytest.approx(bright.sum(), rel=0.03)
        boxed = twin(image, boxes=[[*CORNERS.mean(0), *np.ptp(CORNERS, axis=0)]])
        assert np.array_equal(boxed.image, out.image) and boxed.boxes == pytest.approx(out.boxes, abs=1e-5)


@pytest.mark.parametrize("name", EFFECTS)
def test_rgb_copies_are_the_commands_copies(name):
    image, steps = SourceImage((320, 240), picture((320, 240))), always(name, *["affine"] * (name == "fill"))
    (plan,) = draw_plans(steps, 0, "a", image.size, None, 1)
    ours = opencv.to_planes(SourceImage(plan.size, render_rgb(image, plan)), plan.size)
    ((copy,),) = opencv.OpenCvRenderer(100).render([RenderRequest("a", image, {1: plan})])
    written = opencv.to_planes(open_image(copy.pixels.to_jpeg(), 1), plan.size)
    assert min(map(cv2.PSNR, ours, written)) > 38


def test_a_cutout_hides_labels_and_masks_but_a_mosaic_needs_a_dataset():
    augment = Augmenter({"cutout": {"p": 1, "side": (1, 1)}})
    out = augment(picture(), boxes=[[0.5, 0.5, 0.2, 0.2]], mask=np.ones((64, 96), np.uint8))
    assert not (len(out.boxes) or out.mask.any() or out.image.any())
    with pytest.raises(ValueError, match="AugmentedDataset"):
        Augmenter({"mosaic": {"p": 0.5}})
    general = Augmenter(preset="general", seed=0)
    assert max(len(general(picture(), boxes=[[0.5, 0.5, 0.2, 0.2]]).boxes) for _ in range(30)) == 1


def test_numpy_moves_boxes_as_dali_does():
    rng = np.random.default_rng(1)
    arguments = np.sort(rng.random((9, 2, 2)), 1).reshape(9, 4), np.array([2, 3, 1, 3]), rng.normal(size=(4, 2, 3))
    assert set(bbox_utils.is_mirrored(arguments[2])) == {True, False}
    for ours, theirs in zip(bbox_utils.move_boxes(*arguments, bbox_utils.in_numpy), bbox_utils.move_boxes(*arguments)):
        assert ours == pytest.approx(theirs, abs=1e-5)


def test_inputs_are_never_changed_or_shared_and_classes_follow_their_objects(capfd):
    image, boxes, mask = IMAGE.copy(), np.array([[0.05, 0.5, 0.05, 0.1], [0.5, 0.5, 0.2, 0.2]]), IMAGE[..., :1] > 99
    for array in (image, boxes, mask):
        array.flags.writeable = False
    still = Augmenter({})(image, boxes=boxes, mask=mask)
    assert np.array_equal(still.image, image) and np.array_equal(still.mask, mask) and still.image.flags.writeable
    assert not np.shares_memory(still.image, image) and not np.shares_memory(still.mask, mask)
    zoom = Augmenter({"affine": {"p": 1, "scale": (2, 2), "rotate": (0, 0), "shift": (0, 0)}})
    out = zoom(image[..., ::-1], boxes=boxes.tolist(), classes=["gone", "kept"])
    assert (out.classes.tolist(), out.indices.tolist()) == (["kept"], [1])
    assert out.boxes[0] == pytest.approx([0.5, 0.5, 0.4, 0.4]) and out.mask is None
    empty = zoom(image.tolist(), boxes=[], classes=[], polygons=[], keypoints=[])
    assert empty.boxes.shape == (0, 4) and empty.polygons == [] and capfd.readouterr() == ("", "")


def test_effects_fire_at_their_probability_and_a_flip_is_exact():
    augment = Augmenter({"horizontal_flip": {"p": 0.25}}, seed=0)
    images = [augment(IMAGE).image for _ in range(200)]
    flipped = sum(np.array_equal(image, IMAGE[:, ::-1]) for image in images)
    assert 35 < flipped < 65 and sum(np.array_equal(image, IMAGE) for image in images) == 200 - flipped


def test_keypoints_are_mirrored_only_with_their_partners():
    keypoints = [[[0.2, 0.5, 2], [0.6, 0.5, 1], [np.nan, np.nan, 0]]]
    assert np.array_equal(Augmenter(FLIP)(IMAGE, boxes=BOXES, keypoints=keypoints).image, IMAGE)
    out = Augmenter(FLIP, flip_idx=np.array([1, 0, 2]))(IMAGE, boxes=BOXES, keypoints=keypoints)
    assert out.keypoints[0] == pytest.approx(np.array([[0.4, 0.5, 1], [0.8, 0.5, 2], [0, 0, 0]]))


def test_a_seed_repeats_its_draws_also_after_pickling_with_an_own_effect():
    def nudge(plan, rng, pixels):
        plan.transform(1, 0, 0, 1, (rng.uniform(*pixels), 0))

    recipe = {nudge: {"p": 1, "pixels": (-9, 9)}, "fog": {}}
    one, other = Augmenter(recipe, seed=3), Augmenter(recipe, seed=3)
    assert drawn(one) == drawn(other) != drawn(Augmenter(recipe, seed=4))
    other = pickle.loads(pickle.dumps(other))
    assert len({drawn(one) for _ in range(20)} | {drawn(other) for _ in range(20)}) == 20
    assert drawn(Augmenter(recipe)) != drawn(Augmenter(recipe))


def test_each_rank_has_its_own_draws_also_where_only_its_pickle_knows_the_rank(monkeypatch):
    pickles = []
    for rank in "01":
        monkeypatch.setenv("RANK", rank)
        pickles.append(pickle.dumps(Augmenter({"affine": {"p": 1}}, seed=3)))
    monkeypatch.delenv("RANK")
    assert drawn(pickle.loads(pickles[0])) != drawn(pickle.loads(pickles[1]))


def test_an_own_effect_gets_its_arrays_and_may_have_a_built_in_ones_name():
    def fog(plan, rng, kernel):
        plan.blur(kernel)

    out = Augmenter({fog: {"p": 1, "kernel": np.ones((3, 3))}})(IMAGE)
    assert cv2.absdiff(out.image, cv2.blur(IMAGE, (3, 3))).max() <= 1


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_no_two_processes_share_their_draws(method):
    augment, context = Augmenter({"affine": {"p": 1}}, seed=3), multiprocessing.get_context(method)
    drawn(augment)
    results = context.Queue()
    children = [context.Process(target=drawn_by_a_child, args=(augment, results)) for _ in range(2)]
    for child in children:
        child.start()
    assert len({results.get(timeout=60), results.get(timeout=60), drawn(augment)}) == 3
    for child in children:
        child.join()


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"image": IMAGE / 255}, r"uint8 of shape \(height, width, 3\), not float64"),
        ({"image": IMAGE.transpose(2, 0, 1)}, r"not uint8 of shape \(3, 64, 96\)"),
        ({"image": "a.jpg"}, "RGB pixels"),
        ({"boxes": [[10, 10, 30, 30]]}, "boxes must be normalised"),
        ({"boxes": [[0.5, np.nan, 0.1, 0.1]]}, "hold nan"),
        ({"boxes": [[0, 0.5, 0.5, 0.1, 0.1]]}, r"shape \(objects, 4\)"),
        ({"boxes": [[0.5, 0.5, -0.1, 0.1]]}, "negative"),
        ({"boxes": BOXES, "classes": [1, 2]}, "one value for each of the 1 objects"),
        ({"boxes": BOXES, "polygons": []}, "one row for each object"),
        ({"polygons": [[0.1, 0.1, 0.2, 0.2]]}, "at least 3 vertices"),
        ({"keypoints": [[0.5, 0.5]]}, r"\(objects, keypoints, 2 or 3\)"),
        ({"mask": np.zeros((96, 64))}, r"shape \(64, 96\)"),
    ],
)
def test_wrong_input_says_what_was_expected(given, expected):
    with pytest.raises(ValueError, match=expected):
        Augmenter()(**{"image": IMAGE, **given})


def test_wrong_settings_say_what_was_expected():
    with pytest.raises(ValueError, match="is not an effect; choose from"):
        Augmenter({"flip": {"p": 1}})
    with pytest.raises(TypeError, match="did you mean min_visible"):
        Augmenter(min_visibility=0.2)
    with pytest.raises(ValueError, match="bool cannot hold mask_fill 255"):
        Augmenter(mask_fill=255)(IMAGE, mask=IMAGE[..., 0] > 0)
    with pytest.raises(TypeError, match="seed must be a whole number"):
        Augmenter(seed="3")
