from html.parser import HTMLParser

import cv2
import numpy as np
import pytest
from helpers import BOX, as_trainer_reads, default_settings, rules

import bbox_utils
from yolo_augment import drawing, preview
from yolo_augment.dataset import read_dataset
from yolo_augment.layout import find_layout
from yolo_augment.tasks import load


def first_source(project, **flags):
    settings = default_settings(source=str(project.source), **flags)
    dataset = read_dataset(find_layout(settings), settings)
    return dataset.sources[0], load(dataset.sources[0], dataset.context), settings, dataset


def test_the_preview_shows_the_very_copies_of_a_run(project):
    project.add("sub/a.jpg", BOX + "1 0.9 0.2 0.15 0.3", project.photo((420, 240)))
    project.command("preview", "--seed", 4, "--out", "sheet.png")
    assert not project.output.exists()
    project.run("--seed", 4)
    sheet, files = as_trainer_reads((project.folder / "sheet.png").read_bytes()), project.files()
    for number in range(1, 8):
        labels = bbox_utils.parse(files[f"labels/sub/a_{number}.txt"], (420, 240), rules()).labels
        tile = drawing.tile(as_trainer_reads(files[f"images/sub/a_{number}.jpg"]), labels)
        left = drawing.GAP + number * (drawing.TILE + drawing.GAP)
        column = sheet[:, left : left + drawing.TILE]
        assert any(np.array_equal(column[top : top + 240], tile) for top in range(len(sheet) - 240))


def test_effects_shows_each_alone_at_both_ends(project):
    project.add("a.jpg")
    source, loaded, settings, dataset = first_source(project)
    original, *shots = preview.effect_shots(source, loaded, settings, dataset)
    assert len(shots) == sum(2 if step.ranges else 1 for step in settings.recipe)
    dark, bright = (shot for shot in shots if shot.heading.startswith("brightness"))
    assert dark.image.mean() + 12 < original.image.mean() < bright.image.mean() - 12
    assert dark.caption == "brightness -0.05, contrast -0.05"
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
    labels = bbox_utils.parse(label.encode(), (840, 840), rules(**changes)).labels
    tile = drawing.tile(np.zeros((840, 840, 3), np.uint8), labels)
    x, y = (int(share * drawing.TILE) for share in point)
    assert np.abs(tile[y, x].astype(int) - drawing.class_colour(1)).max() < 40


def test_a_tiny_object_gets_a_close_up():
    image = np.zeros((1080, 1920, 3), np.uint8)
    image[500:506, 1500:1506] = 255
    labels = bbox_utils.parse(
        f"0 {1503 / 1920} {503 / 1080} {6 / 1920} {6 / 1080}".encode(), (1920, 1080), rules()
    ).labels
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
    assert "among the images" in project.command("preview", "--out", "data/images/a.jpg", code=2)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.sources = set(), "", []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_check_finds_the_faults_changes_nothing_and_keeps_names_as_text(project):
    nasty = '<script>alert("x") & {{7*7}}'
    photo = project.add(f"train/{nasty}.jpg").read_bytes()
    project.add("val/twin.jpg", image=photo)
    project.add("train/<marquee>.jpg", image=photo[:-300])
    project.add("train/unlabelled.jpg", None)
    project.put("labels/train/orphan.txt", BOX)
    project.put("classes.txt", "<blink>$x_{$")
    before = project.files(project.folder)
    text = project.command("check", "--out", "page.html", code=1)
    assert "1 rejected, 1 unlabelled, 1 orphan label" in text and "1 across splits" in text
    assert project.files(project.folder).keys() - before.keys() == {"page.html"}
    assert before.items() < project.files(project.folder).items()
    page = Page(project.folder / "page.html")
    assert not page.tags & {"script", "blink", "marquee"}
    assert all(words in page.text for words in (nasty, "<blink>$x_{$", "cut short", "unlabelled.jpg", "orphan.txt"))
    assert len(page.sources) == 5 and all(source.startswith("data:image/") for source in page.sources)


def test_check_passes_an_output(project):
    project.add("sub/a.jpg")
    project.run()
    assert "8 images, 8 labels" in project.command("check", "--source", "data-processed")
