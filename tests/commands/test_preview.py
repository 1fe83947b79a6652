from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from helpers import as_trainer_reads, default_settings, picture
from label_helpers import CLEAN, rules

from yolo_augment.commands import drawing, preview_cells
from yolo_augment.datasets.source import Sample
from yolo_augment.effects.draw import Scene
from yolo_augment.effects.registry import EFFECTS
from yolo_augment.formats.yolo_rows import parse
from yolo_augment.images.decode import SourceImage
from yolo_augment.job.context import make_context

NAMES = {0: "class_0", 1: "class_1"}


def test_the_preview_shows_the_very_copies_of_a_run(project):
    project.add("sub/a.jpg", "0 0.5 0.5 0.25 0.15\n1 0.9 0.2 0.15 0.3", project.photo((420, 240)))
    project.command("preview", "--seed", 4, "--out", "sheet.png")
    assert not project.output.exists()
    project.run("--seed", 4)
    sheet, files = as_trainer_reads((project.folder / "sheet.png").read_bytes()), project.files()
    for number in range(1, 8):
        labels = parse(files[f"labels/sub/a_{number}.txt"], (420, 240), rules()).labels
        tile = drawing.tile(as_trainer_reads(files[f"images/sub/a_{number}.jpg"]), labels, names=NAMES)
        left = drawing.GAP + number * (drawing.TILE + drawing.GAP)
        column = sheet[:, left : left + drawing.TILE]
        assert min(cv2.absdiff(column[top : top + 240], tile).mean() for top in range(len(sheet) - 240)) < 0.1


def test_effects_shows_each_alone_at_both_ends(project):
    project.add("a.jpg")
    settings, size = default_settings(), (96, 64)
    context, _ = make_context(settings, SimpleNamespace(rules=rules(), has_masks=False, has_only_masks=False))
    sample = Sample("a", b"", SourceImage(size, picture(size)), CLEAN, parse(CLEAN, size, rules()), "")
    shown = preview_cells.effect_plans(sample.photo, settings.recipe, Scene(), context)
    assert {item.heading.partition(" (")[0].replace(" ", "_") for item in shown} == EFFECTS.keys()
    low, high = (item for item in shown if item.heading.startswith("brightness"))
    (dark, _), (bright, _) = preview_cells.rendered(sample.photo, [low.plan, high.plan], context)
    assert dark.mean() + 12 < picture(size).mean() < bright.mean() - 12
    assert low.caption == "brightness -0.05, contrast -0.05"
    project.command("preview", "--effects")
    assert cv2.imread(str(project.folder / "preview.jpg")).shape[1] > 6 * drawing.TILE


@pytest.mark.parametrize(
    ("label", "changes", "point"),
    [
        ("1 0.5 0.5 0.5 0.5", {}, (0.25, 0.5)),
        ("1 0.1 0.1 0.9 0.1 0.9 0.9", {"kind": "polygon"}, (0.5, 0.5)),
        ("1 0.5 0.1 0.9 0.5 0.5 0.9 0.1 0.5", {"kind": "obb"}, (0.3, 0.3)),
        ("1 0.5 0.5 0.9 0.9 0 0 0 0.4 0.6 2", {"kind": "pose", "kpt_shape": (2, 3)}, (0.4, 0.6)),
    ],
)
def test_every_label_kind_is_drawn_where_it_lies(label, changes, point):
    labels = parse(label.encode(), (840, 840), rules(**changes)).labels
    tile = drawing.tile(np.zeros((840, 840, 3), np.uint8), labels)
    x, y = (int(share * drawing.TILE) for share in point)
    assert np.abs(tile[y, x].astype(int) - drawing.class_colour(1)).max() < 40


def test_a_tiny_object_gets_a_close_up():
    image = np.zeros((1080, 1920, 3), np.uint8)
    image[500:506, 1500:1506] = 255
    labels = parse(f"0 {1503 / 1920} {503 / 1080} {6 / 1920} {6 / 1080}".encode(), (1920, 1080), rules()).labels
    assert (drawing.tile(image, labels) > 245).all(2).sum() > 100


def test_preview_takes_names_and_refuses_to_write_among_the_images(project):
    for name in ("a.jpg", "one/b.jpg", "two/b.jpg"):
        project.add(name)
    heights = []
    for names in (["a"], ["data/images/a.jpg", "two/b.jpg"]):
        project.command("preview", *names)
        heights.append(len(cv2.imread(str(project.folder / "preview.jpg"))))
    assert heights[0] + 250 < heights[1] < heights[0] + 400
    assert "one/b.jpg, two/b.jpg" in project.command("preview", "b.jpg", code=2)
    assert "ghost.jpg" in project.command("preview", "ghost.jpg", code=2)
    assert ".png" in project.command("preview", "--out", "sheet.txt", code=2)
    assert "among the images" in project.command("preview", "--out", "data/images/a.jpg", code=2)


def test_the_preview_of_tiles_shows_the_photo_and_its_busiest_tiles(project):
    project.add("a.jpg", "0 0.9 0.9 0.1 0.1", project.photo((840, 840)))
    project.command("preview", "--tile", 420, "--tile-overlap", 0, "--preset", "general", "--out", "sheet.png")
    project.run("--tile", 420, "--tile-overlap", 0, "-n", 0)
    sheet, files = as_trainer_reads((project.folder / "sheet.png").read_bytes()), project.files()
    busiest = as_trainer_reads(files["images/a_x420_y420.jpg"])[:200]
    column = sheet[:, drawing.GAP : drawing.GAP + drawing.TILE]
    assert min(cv2.absdiff(column[top : top + 200], busiest).mean() for top in range(1000)) < 2
