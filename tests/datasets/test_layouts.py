"""Where datasets keep their files, and the data.yaml that comes out."""

import pytest
import yaml
from helpers import BOX, rows

NAMES = "names: [car, no]\n"


def output_yaml(project):
    return yaml.safe_load((project.output / "data.yaml").read_text())


def add_sides(project, images="images/{}", labels="labels/{}", sides=("train", "val", "test")):
    for side in sides:
        project.add(f"{side[:2]}.jpg", images=images.format(side), labels=labels.format(side))


AUGMENTED_TRAIN_ONLY = {"train/tr.jpg", "train/tr_1.jpg", "val/va.jpg", "test/te.jpg"}


@pytest.mark.parametrize(
    ("images", "labels", "flags"),
    [
        ("images", "labels", ["--source", "data/images"]),
        (".", ".", []),
        ("images", "images", []),
        ("photos", "annotations", ["--images", "data/photos", "--labels", "data/annotations"]),
    ],
)
def test_flat_layouts_give_the_same_output(project, images, labels, flags):
    for name in ("a.jpg", "one/b.jpg", "two/b.jpg"):
        photo = project.add(name, images=images, labels=labels).read_bytes()
        project.add(name, image=photo, images="../usual/images", labels="../usual/labels")
    project.put("obj.names", "car")
    project.put("train.txt", "data/a.jpg")
    assert "orphan" not in project.run(*flags)
    project.run("--source", "usual", "--output", "expected")
    assert len(project.images()) == 24 and project.files() == project.files(project.folder / "expected")


@pytest.mark.parametrize(
    "text",
    [
        "train: images/train\nval: images/val\ntest: images/test\n",
        "path: ../datasets/mine\ntrain: images/train\nval: images/val\ntest: images/test\n",
        "path: {root}/images\ntrain: train\nval: val\ntest: test\n",
        "train: [images/train]\nvalidation:\n  - ./images/val\ntest: {root}/images/test\n",
        "\ufefftrain: images\\train\r\nval: images\\val\r\ntest: images\\test\r\n",
        "train: lists/train.txt\nval: lists/val.txt\ntest: lists/test.txt\n",
    ],
)
def test_yaml_forms(project, text):
    add_sides(project)
    project.put("lists/train.txt", "./../images/train/tr.jpg\n")
    project.put("lists/val.txt", "images/val/va.jpg\r\n\r\n")
    project.put("lists/test.txt", f"{project.source}/images/test/te.jpg")
    project.put("data.yaml", text.format(root=project.source) + NAMES + "download: touch pwned\n")
    project.run("-n", 1, "--source", "data/data.yaml")
    assert project.images() == AUGMENTED_TRAIN_ONLY and not list(project.folder.rglob("pwned"))
    sides = {side: f"images/{side}" for side in ("train", "val", "test")}
    assert output_yaml(project) == {**sides, "names": {0: "car", 1: "no"}}


def test_a_roboflow_export_is_found_and_its_held_out_files_are_untouched(project):
    add_sides(project, "{}/images", "{}/labels", ("train", "valid", "test"))
    project.put("valid/labels/va.txt", "1 0.123456789 0.5 0.2 0.2")
    project.put("test/labels/te.txt", "1 0,5 0,5 0,2 0,2\r\n")
    project.add("background.jpg", None, images="train/images")
    project.put("data.yaml", "train: ../train/images\nval: ../valid/images\ntest: ../test/images\nnc: 2\n" + NAMES)
    assert "no label file: 1 image (train/background.jpg)" in project.run("-n", 1)
    assert project.images() == AUGMENTED_TRAIN_ONLY | {"train/background.jpg", "train/background_1.jpg"}
    files = project.files()
    assert files["labels/val/va.txt"] == b"1 0.123456789 0.5 0.2 0.2" and files["labels/train/background_1.txt"] == b""
    assert files["labels/test/te.txt"] == b"1 0.500000 0.500000 0.200000 0.200000\n"


@pytest.mark.parametrize("lost", ["labels", "labels/test"])
def test_a_lost_label_folder_does_not_turn_photos_into_backgrounds(project, lost):
    add_sides(project)
    project.put("data.yaml", "train: [images/train, images/test]\nval: images/val\n" + NAMES)
    project.run()
    before = project.files()
    (project.source / lost).rename(project.folder / "away")
    assert "Waiting for a label" in project.run("--prune") and project.files() == before


def test_a_yaml_for_another_machine_is_set_aside_only_when_it_was_not_asked_for(project):
    add_sides(project)
    project.put("data.yaml", "train: F:\\sets\\images\\train\nval: F:\\sets\\images\\val\n" + NAMES)
    assert "F:\\sets\\images\\train" in project.run("--source", "data/data.yaml", code=2)
    assert "paths are ignored" in project.run("-n", 1)
    assert project.images() == AUGMENTED_TRAIN_ONLY and output_yaml(project)["names"] == {0: "car", 1: "no"}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("train: images/train\nval: images/nowhere\n", "images/nowhere"),
        ("train: images/nowhere\n", "images/nowhere"),
        ("val: images/val\n", "train is required"),
        ("train: [unclosed\n", "not valid YAML"),
        ("train: images/train\nkpt_shape: [17, 4]\n", "kpt_shape"),
        ("train: images/train\nkpt_shape: [3, 3]\nflip_idx: [1, 0]\n", "flip_idx"),
        ("train: images/train\nnames: {car: 0}\n", "names"),
    ],
)
def test_a_faulty_yaml_is_named(project, text, named):
    add_sides(project)
    project.put("data.yaml", text)
    assert named in project.run(code=2) and not project.images()


def test_a_listed_image_that_is_missing_is_named(project):
    project.add("a.jpg")
    project.put("list.txt", "images/a.jpg\nimages/ghost.jpg\n")
    project.put("data.yaml", "train: list.txt\n")
    assert "ghost.jpg" in project.run(code=1) and len(project.images()) == 8


def test_no_path_in_a_yaml_leads_out_of_the_output(project):
    project.add("a.jpg", images="../far/images", labels="../far/labels")
    project.put("deep/er/data.yaml", "train: ../../../far/images\n")
    before = set(project.files(project.folder))
    project.run("-n", 1, "--source", "data/deep/er/data.yaml")
    assert all(name.startswith("data-processed/") for name in set(project.files(project.folder)) - before)
    assert project.images() == {"train/far/a.jpg", "train/far/a_1.jpg"}


def test_without_a_yaml_held_out_folders_are_never_augmented(project):
    for name in ("a.jpg", "valid/b.jpg", "cam/Test/c.jpg"):
        project.add(name)
    project.run("-n", 1)
    assert project.images() == {"a.jpg", "a_1.jpg", "valid/b.jpg", "cam/Test/c.jpg"}
    assert output_yaml(project) == {
        "train": "train.txt",
        "val": "images/valid",
        "test": "images/cam",
        "names": {0: "class_0"},
    }
    assert (project.output / "train.txt").read_text() == "./images/a.jpg\n./images/a_1.jpg\n"


def test_a_link_that_loops_or_leads_to_the_output_adds_no_source(project):
    project.add("a.jpg")
    (project.source / "images/loop").symlink_to(project.source / "images")
    (project.source / "images/out").symlink_to(project.output)
    project.run()
    assert "0 copies, 1 skipped" in project.run()


@pytest.mark.parametrize("flip_idx", ["", "flip_idx: [1, 0]\n"])
def test_pose_data_is_flipped_only_with_flip_idx(project, flip_idx):
    project.add("a.jpg", "0 0.5 0.5 0.4 0.4 0.4 0.5 2 0.6 0.5 1")
    project.put("data.yaml", "train: images\nkpt_shape: [2, 3]\n" + flip_idx)
    text = project.run("-n", 20)
    swapped = [rows(path)[0][7] == 1 for path in project.output.glob("labels/train/*.txt")]
    assert any(swapped) == bool(flip_idx) == ("not flipped" not in text) == ("flip_idx" in output_yaml(project))


def test_four_points_are_a_polygon_only_where_other_rows_show_it(project):
    square = "0 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3\n"
    project.add("square.jpg", square)
    project.add("box.jpg", BOX)
    assert "--label-kind" in project.run(code=1) and len(project.images()) == 8
    project.add("more.jpg", "0 0.1 0.1 0.5 0.1 0.3 0.3\n0 0.1 0.1 0.5 0.1 0.6 0.3 0.5 0.5 0.1 0.5")
    project.run()
    assert len(project.images()) == 24
