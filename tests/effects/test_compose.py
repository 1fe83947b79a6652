"""Cutout, mosaic and copy-paste: pixels against labels and masks."""

import cv2
import numpy as np
import pytest
from helpers import default_settings, encode, rows
from marker_helpers import FINE, draw, marker_photo, outputs, squircle

from yolo_augment.common.geometry import Rect
from yolo_augment.copies import CopyOptions, label_copies
from yolo_augment.formats.yolo_rows import parse
from yolo_augment.images.decode import SourceImage
from yolo_augment.labels.model import LabelKind, LabelRules
from yolo_augment.photo import Photo
from yolo_augment.plan import Copy, Patch, Plan

SIZES = [(240, 160), (201, 241), (480, 320)]


def covered(label, rules, place):
    photo = Photo("a", SourceImage((100, 100)), parse(label.encode(), (100, 100), rules).labels)
    plan = Plan((100, 100), (100, 100), patches=(Patch(place),))
    return label_copies([Copy(photo, plan)], default_settings().options(CopyOptions), None)[0].labels


@pytest.mark.parametrize(("width", "kept"), [(64, 1), (68, 0)])
def test_a_hidden_object_loses_its_label_by_min_visible(width, kept):
    assert len(covered("0 0.5 0.5 0.4 0.4", LabelRules(), Rect(0, 0, width, 100)).classes) == kept


def test_a_polygon_is_hidden_by_its_outline_and_a_keypoint_by_its_place():
    wedge = "0 0.1 0.1 0.1 0.9 0.9 0.5 0.5 0.3 0.3 0.2"
    assert not len(covered(wedge, LabelRules(), Rect(0, 0, 70, 100)).classes)
    pose = covered("0 0.5 0.5 0.8 0.8 0.2 0.2 2 0.8 0.8 2", LabelRules(LabelKind.POSE, (2, 3)), Rect(0, 0, 30, 30))
    assert pose.visibility.tolist() == [[1, 2]]


def add_markers(project, as_label):
    for index, size in enumerate(SIZES):
        outline = squircle(0.4 + 0.1 * index, 0.5, 0.3, 0.25)[::10]
        project.add(f"m{index}.jpg", as_label(outline), marker_photo(size, [outline]))
        project.put(f"masks/m{index}.png", encode(np.uint8(cv2.resize(draw(size, [outline]), size) > 127), "PNG"))


@pytest.mark.parametrize("effects", ['"mosaic"', '"copy_paste"', '"mosaic", "perspective", "copy_paste"'])
def test_polygons_and_masks_cover_exactly_the_markers(project, device, effects):
    add_markers(project, lambda outline: "0 " + " ".join(map(str, outline.ravel())))
    project.configure(f'RECIPE = {{name: {{"p": 1}} for name in ({effects}, "affine")}}\nMIN_VISIBLE = 0')
    project.run("--device", device, "-n", 4, "--label-kind", "polygon")
    masks = sorted(project.output.glob("masks/*_*.png"))
    assert len(masks) == 12
    for (bright, size, labels), path in zip(outputs(project), masks):
        labelled = draw(size, [np.reshape(label[1:], (-1, 2)) for label in labels])
        masked = cv2.resize(cv2.imread(str(path), 0), None, fx=FINE, fy=FINE, interpolation=cv2.INTER_NEAREST)
        for drawn in (labelled, masked):  # they differ by no band that is wider than two pixels
            assert not cv2.erode(np.uint8((drawn > 0) != bright), np.ones((2 * FINE + 1,) * 2)).any()
    assert max(len(rows(path)) for path in project.output.glob("labels/*")) >= 3


def test_boxes_in_a_mosaic_lie_within_a_pixel_of_their_markers(project):
    add_markers(project, lambda outline: "0 {} {} 0.3 0.25".format(*(outline.min(0) + outline.max(0)) / 2))
    project.configure('RECIPE = {"mosaic": {"p": 1}, "horizontal_flip": {"p": 0.5}}\nMIN_VISIBLE = MIN_BOX_PIXELS = 0')
    project.run("-n", 8)
    for bright, size, labels in outputs(project):
        outside = bright.copy()
        for _, *box in labels:
            (left, top), (right, bottom) = (
                np.rint((box[:2] + way * np.array(box[2:]) / 2) * size * FINE).astype(int) for way in (-1, 1)
            )
            assert bright[top:bottom, left:right].mean() > 0.5 or min(right - left, bottom - top) < 12 * FINE
            outside[max(0, top - FINE) : bottom + FINE, max(0, left - FINE) : right + FINE] = False
        assert not outside.any()


def test_a_pasted_object_brings_none_of_its_background(project):
    outline = squircle(0.5, 0.5, 0.4, 0.4)[::10]
    on_green = np.where(cv2.resize(draw((200, 200), [outline]), (200, 200))[..., None] > 127, 128, (0, 255, 0))
    project.add("green.png", "0 " + " ".join(map(str, outline.ravel())), encode(np.uint8(on_green), "PNG"))
    project.add("grey.png", "", encode(np.full((200, 200, 3), 128, np.uint8), "PNG"))
    project.configure('RECIPE = {"copy_paste": {"p": 1}}')
    project.run("-n", 3, "--label-kind", "polygon")
    for number in (1, 2, 3):
        image = cv2.imread(str(project.output / f"images/grey_{number}.jpg"), cv2.IMREAD_GRAYSCALE)
        assert rows(project.output / f"labels/grey_{number}.txt") and np.abs(image - 128.0).max() <= 8


def test_cutout_shows_the_fill_in_the_image_and_in_the_mask(project):
    project.add("a.png", image=encode(np.full((100, 100, 3), 30, np.uint8), "PNG"))
    project.put("masks/a.png", encode(np.ones((100, 100), np.uint8), "PNG"))
    project.configure('RECIPE = {"cutout": {"p": 1}, "fill": {"p": 1, "colour": (200, 200, 200)}}\nMASK_FILL = 255')
    project.run("-n", 1)
    image, mask = (cv2.imread(str(project.output / path), 0) for path in ("images/a_1.jpg", "masks/a_1.png"))
    assert (mask == 255).any() and ((image > 115) == (mask == 255)).all()


def test_an_object_that_fills_a_crop_or_a_cell_keeps_its_label(project):
    project.add("a.jpg", "0 0 0 1 0 1 0.5 1 1 0 1")
    project.add("b.jpg", "0 0 0 0.1 0 0.1 0.05 0.1 0.1 0 0.1\n0 0 0 1 0 1 0.5 1 1 0 1")
    project.configure(
        'RECIPE = {name: {"p": 1} for name in ("mosaic", "copy_paste")}\n'
        'RECIPE["random_crop"] = {"p": 1, "side": (0.2, 0.3)}'
    )
    project.run("--label-kind", "polygon")
    for _, size, labels in outputs(project):
        assert draw(size, [np.reshape(label[1:], (-1, 2)) for label in labels]).mean() > 0.9 * 255
