"""Pixels against labels, and the two renderers against each other."""

import re

import cv2
import numpy as np
import pytest
from helpers import always, as_trainer_reads, default_settings, encode, picture
from marker_helpers import FINE, box_error, draw, marker_photo, outputs, squircle
from nvidia.dali import backend
from PIL import Image

from augment import augmentation_graph
from yolo_augment.common.errors import Rejected
from yolo_augment.common.geometry import fit
from yolo_augment.copies import scene_of
from yolo_augment.effects.draw import draw_plans
from yolo_augment.effects.partners import PartnerPool
from yolo_augment.effects.recipe import Step
from yolo_augment.effects.registry import EFFECTS
from yolo_augment.formats.yolo_rows import parse
from yolo_augment.images.decode import open_image
from yolo_augment.labels.model import LabelRules
from yolo_augment.photo import Photo
from yolo_augment.plan import Plan
from yolo_augment.render import opencv
from yolo_augment.render.base import RenderRequest
from yolo_augment.render.dali.feed import EXTRAS, for_dali
from yolo_augment.render.dali.pipeline import DaliOptions
from yolo_augment.render.dali.renderer import DaliRenderer
from yolo_augment.render.opencv import OpenCvRenderer

GEOMETRY = """
RECIPE = {name: RECIPE[name] for name in ("horizontal_flip", "affine", "motion_blur")}
"""
MORE_GEOMETRY = """
RECIPE |= {name: {"p": 0.5} for name in ("vertical_flip", "quarter_turn", "shear", "gaussian_blur", "grey", "noise")}
RECIPE |= {name: {"p": 0.5} for name in ("random_crop", "object_crop", "perspective")}
RECIPE["random_crop"]["side"] = RECIPE["object_crop"]["side"] = (0.75, 1)
MAX_SIZE = 400
"""
PERSPECTIVE = 'RECIPE["perspective"] = {"p": 0.5, "strength": (0.05, 0.1)}\n'
SIZES = [(480, 270), (271, 481)]


@pytest.mark.parametrize("more", ["", MORE_GEOMETRY], ids=["default", "extra effects"])
def test_markers_lie_within_a_pixel_of_their_boxes(project, device, more):
    rng = np.random.default_rng(0)
    for index in range(16):
        box = (*rng.uniform(0.15, 0.85, 2), *rng.uniform(0.1, 0.28, 2))
        project.add(f"m{index}.jpg", "0 {} {} {} {}".format(*box), marker_photo(SIZES[index % 2], [squircle(*box)]))
    project.configure(GEOMETRY + more)
    project.run("--device", device, "-n", 12)
    whole = cut = 0
    for bright, size, labels in outputs(project):
        assert labels or bright.mean() < 0.012
        for _, *box in labels:
            error, at_edge = box_error(bright, size, box)
            assert error <= (4 if at_edge else 1)  # a cut at a shallow angle ends in a tip thinner than a pixel
            whole, cut = whole + (not at_edge), cut + at_edge
    assert whole > 100 and cut > 10


@pytest.mark.parametrize(("kind", "least"), [("polygon", 0.95), ("obb", 0.85)])
def test_outlines_cover_their_markers(project, device, kind, least):
    star = (np.exp(2j * np.pi * np.arange(10) / 10) * np.tile([0.33, 0.2], 5)).view(float).reshape(-1, 2)
    for index, size in enumerate(SIZES * 2):
        rectangle = cv2.boxPoints((np.array(size) / 2, (150, 50), 40 * index + 10)) / size
        outline = rectangle if kind == "obb" else star + np.array([0.35 + 0.1 * index, 0.5])
        project.add(f"m{index}.jpg", "0 " + " ".join(map(str, outline.ravel())), marker_photo(size, [outline]))
    project.configure(GEOMETRY + PERSPECTIVE * (kind == "polygon"))
    project.run("--device", device, "-n", 20, "--label-kind", kind)
    for bright, size, (label,) in outputs(project):
        drawn = draw(size, [np.reshape(label[1:], (-1, 2))]) > 0
        assert (drawn & bright).sum() / (drawn | bright).sum() >= least


def test_keypoints_land_within_a_pixel(project, device):
    points = [(0.3, 0.4), (0.7, 0.4), (0.95, 0.9)]
    label = "0 0.5 0.5 0.9 0.9 " + " ".join(f"{x} {y} 2" for x, y in points)
    for index, size in enumerate(SIZES):
        dots = [squircle(*point, *np.divide(10, size)) for point in points]
        project.add(f"m{index}.jpg", label, marker_photo(size, dots))
    project.configure(GEOMETRY + PERSPECTIVE + "KPT_SHAPE = (3, 3)\nFLIP_IDX = [1, 0, 2]")
    project.run("--device", device, "-n", 40)
    invisible = 0
    for bright, size, (row,) in outputs(project):
        dots = (cv2.connectedComponentsWithStats(bright.astype(np.uint8))[3][1:] + 0.5) / FINE
        keypoints = np.reshape(row[5:], (3, 3))
        assert keypoints[0, 0] < keypoints[1, 0]  # the left one is still on the left after a flip
        for *point, seen in keypoints:
            invisible += not seen
            if seen and min(*(point * size), *(size - point * size)) > 8:
                assert np.hypot(*(dots - point * size).T).min() <= 1
    assert invisible


def rendered(renderer, image, plans, prepared=opencv.decoded):
    """Each copy as a trainer would read it."""
    batches = renderer.render(prepared(RenderRequest("", image, dict(enumerate(plans)))))
    return [as_trainer_reads(copy.pixels.to_jpeg()) for batch in batches for copy in batch]


def sepia(plan, rng):
    plan.retouch(lambda rgb: cv2.transform(rgb, np.outer([1.1, 0.9, 0.7], [0.3, 0.6, 0.1])))


TOGETHER = {
    "default": [step.name for step in default_settings().recipe if step.p],
    "all": [step.name for step in default_settings().recipe],
    "fill": ["fill", "affine", "perspective", "cutout"],
    "layers": ["affine", "gamma", "clahe", "mosaic", "copy_paste", "cutout", "rain", "noise"],
    "max_size": [],
    "own": [],
}


@pytest.mark.parametrize("device_id", [None, pytest.param(0, marks=pytest.mark.gpu)])
@pytest.mark.parametrize("name", list(EFFECTS | TOGETHER))
def test_the_graph_agrees_with_opencv(name, device_id):
    recipe = always(*TOGETHER.get(name, [name])) if name != "own" else [Step(name, 1, sepia, {})]
    recipe = recipe or always("horizontal_flip")
    dali = DaliRenderer(DaliOptions(augmentation_graph, device_id, branches=1, jpeg_quality=95, threads=2))
    triangle = parse(b"0 0.2 0.2 0.6 0.3 0.5 0.7 0.3 0.7 0.2 0.5", (640, 360), LabelRules()).labels
    for seed, size in enumerate([(640, 360), (361, 641)]):
        image = open_image(encode(picture(size, seed), quality=92), 10)
        max_size = 300 if name == "max_size" else None
        scene = scene_of(Photo("a", image, triangle), max_size, PartnerPool())
        plans = draw_plans(recipe, seed, "a", size, max_size, 1, scene=scene)
        ours, theirs = rendered(OpenCvRenderer(95), image, plans), rendered(dali, image, plans, for_dali)
        assert cv2.PSNR(*ours, *theirs) >= 38


def test_max_size_antialiases():
    stripes = np.tile(np.array([0, 255, 0], np.uint8)[None, :, None], (300, 300, 3))
    luma, _, _ = opencv.to_planes(open_image(encode(stripes, "PNG"), 10), (200, 67))
    assert np.ptp(luma[:, 2:-2]) < 12


def shrunk_for_copies(data, max_size):
    image = open_image(data, 20)
    size = fit(image.size, max_size)
    (request,) = opencv.decoded(RenderRequest("a", image, {1: Plan(size, size)}))
    return request.image, size


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("stored", [(1603, 1201), (809, 615)])
def test_a_reduced_decode_keeps_small_objects_in_place_and_equally_bright(orientation, stored):
    pixels, exif = np.zeros((*stored[::-1], 3), np.uint8), Image.Exif()
    exif[0x0112] = orientation
    for step in range(8):  # at every phase of the JPEG's blocks
        left, top = 40 + (stored[0] - 90) // 56 * 8 * step + step, 40 + (stored[1] - 90) // 56 * 8 * step + step
        pixels[top : top + 5, left : left + 5] = 255
    data = encode(pixels, quality=100, exif=exif)
    image, size = shrunk_for_copies(data, 136)
    assert image.reduction == (8 if stored[0] > 1600 else 4)
    exact = np.array(Image.fromarray(as_trainer_reads(data)[..., 0]).resize(size, Image.Resampling.BILINEAR))
    count, spots = cv2.connectedComponents(cv2.dilate(exact, np.ones((3, 3))))
    assert count == 9
    for ours in (opencv.to_planes(image, size)[0], open_image(data, 20).resized(size)[..., 0]):
        for spot in range(1, count):
            found, wanted = (cv2.moments(plane * (spots == spot)) for plane in (ours, exact))
            assert found["m00"] == pytest.approx(wanted["m00"], rel=0.15)
            for axis in ("m10", "m01"):
                assert found[axis] / found["m00"] == pytest.approx(wanted[axis] / wanted["m00"], abs=0.5)


def test_a_reduced_decode_finds_damage():
    data = encode(picture((1280, 720)))
    with pytest.raises(Rejected, match="cut short or damaged"):
        shrunk_for_copies(data[: len(data) // 2] + data[len(data) // 2 + 3000 :], 100)


def test_the_fill_stays_black_whatever_else_fires():
    recipe = [step._replace(p=1) for step in default_settings().recipe if step.p]
    recipe = [
        step._replace(values={**step.values, "scale": (0.3, 0.3)}) if step.name == "affine" else step for step in recipe
    ]
    photo = open_image(encode(picture((320, 200))), 10)
    for image in rendered(OpenCvRenderer(95), photo, draw_plans(recipe, 0, "a", photo.size, None, 5)):
        assert image[:16, :16].max() == 0


def test_labels_are_the_same_on_every_device_and_bytes_with_any_threads(project, device):
    for index in range(12):
        project.add(
            f"{index}.jpg", "0 0.2 0.3 0.3 0.3\n1 0.8 0.8 0.3 0.2", project.photo((90 + 7 * index, 70 + index // 2))
        )
    project.run("--output", "reference")
    for workers in (1, 5):
        project.run("--device", device, "--encoder", "cpu", "--workers", workers, "--output", workers)
    assert project.files(project.folder / "1") == project.files(project.folder / "5")
    assert project.files(project.folder / "1/labels") == project.files(project.folder / "reference/labels")


def test_every_operator_of_the_gpu_graph_has_a_gpu_implementation():
    pipeline = augmentation_graph(7, True, list(EXTRAS), batch_size=4, num_threads=1, device_id=None)
    assert pipeline.serialize()
    registered = {
        "cpu": backend.RegisteredCPUOps(),
        "gpu": backend.RegisteredGPUOps(),
        "mixed": backend.RegisteredMixedOps(),
    }
    operators = [(getattr(op._op, "schema_name", "ExternalSource"), op._op.device) for op in pipeline._ops]
    for name, where in operators:
        assert name in registered[where], (name, where)
    assert [where for name, where in operators if re.search("decoders", name)] == ["mixed"]
    on_pixels = {"CoordTransform", "Resize", "WarpAffine", "Filter", "Cast"}
    assert {(name, where) for name, where in operators if name in on_pixels} == {(name, "gpu") for name in on_pixels}
