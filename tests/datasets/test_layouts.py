"""Where datasets keep their files, and the data.yaml that comes out."""

import pytest
import yaml
from helpers import BOX, FAST_POLLS, rows, wait_until

ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n}: &a{n} [*a{n - 1}, *a{n - 1}]\n" for n in range(1, 40))
NAMES = "names: [car, no]\n"


def output_yaml(project):
    return yaml.safe_load((project.output / "data.yaml").read_text())


def add_splits(project, images="images/{}", labels="labels/{}", splits=("train", "val", "test")):
    for split in splits:
        project.add(f"{split[:2]}.jpg", images=images.format(split), labels=labels.format(split))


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
    add_splits(project)
    project.put("lists/train.txt", "./../images/train/tr.jpg\n")
    project.put("lists/val.txt", "images/val/va.jpg\r\n\r\n")
    project.put("lists/test.txt", f"{project.source}/images/test/te.jpg")
    project.put("data.yaml", text.format(root=project.source) + NAMES + "download: touch pwned\n")
    project.run("-n", 1, "--source", "data/data.yaml")
    assert project.images() == AUGMENTED_TRAIN_ONLY and not list(project.folder.rglob("pwned"))
    splits = {split: f"images/{split}" for split in ("train", "val", "test")}
    assert output_yaml(project) == {**splits, "names": {0: "car", 1: "no"}}


def test_a_roboflow_export_is_found_and_its_held_out_files_are_untouched(project):
    add_splits(project, "{}/images", "{}/labels", ("train", "valid", "test"))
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
    add_splits(project)
    project.put("data.yaml", "train: [images/train, images/test]\nval: images/val\n" + NAMES)
    project.run()
    before = project.files()
    (project.source / lost).rename(project.folder / "away")
    assert "Waiting for a label" in project.run("--prune") and project.files() == before


def test_a_yaml_whose_paths_match_nothing_here_is_ignored_only_when_it_was_not_asked_for(project):
    add_splits(project)
    project.put("data.yaml", "train: F:\\sets\\first\nval: F:\\sets\\second\n" + NAMES)
    assert "F:\\sets\\first" in project.run("--source", "data/data.yaml", code=2)
    assert "paths are ignored" in project.run("-n", 1)
    assert project.images() == AUGMENTED_TRAIN_ONLY and output_yaml(project)["names"] == {0: "car", 1: "no"}


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("train: images/train\nval: images/nowhere\n", "images/nowhere"),
        ("train: images/nowhere\n", "images/nowhere"),
        ("train: images/train\nchannels: 4\n", "channels"),
        ("train: images/train\nTrain: images/val\n", "train twice"),
        ("train: images/train\nnames: " + "[" * 600 + "]" * 600, "nested"),
        ("train: images/train\n" + ALIAS_BOMB, "aliases"),
        ("train: images/train\nnames: &loop [*loop]\n", "not valid YAML"),
        ("train: images/train\nnames: [汽车]\n".encode("gbk"), "not UTF-8"),
        ("train: images/train\n".encode("utf-16"), "not UTF-8"),
        ("train: [unclosed\n", "not valid YAML"),
        ("train: images/train\nkpt_shape: [17, 4]\n", "kpt_shape"),
        ("train: images/train\nkpt_shape: [3, 3]\nflip_idx: [1, 0]\n", "flip_idx"),
        ("train: images/train\nkpt_shape: [2, 3]\nflip_idx: [1, 1]\n", "index once"),
        ("train: 0.8\nval: 0.2\n", "0.8"),
        ("train: images/train\nnames: {car: 0}\n", "names"),
    ],
)
def test_a_faulty_yaml_is_named(project, text, named):
    add_splits(project)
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


def test_keys_that_are_not_paths_reach_the_output_and_a_comment_may_be_in_any_encoding(project):
    add_splits(project)
    keys = {"nc": 2, "channels": 1, "roboflow": {"version": 3}, "weights": [0.5, 2.0]}
    text = f"# 训练\ntrain: images/train\nmasks_dir: masks\ndownload: x\n{NAMES}{yaml.safe_dump(keys)}"
    project.put("data.yaml", text.encode("gbk"))
    project.run("-n", 1)
    assert output_yaml(project) == {"train": "images/train", "names": {0: "car", 1: "no"}, **keys}


def test_pose_data_can_be_used_as_boxes(project):
    for split in ("train", "val"):
        project.add(f"{split}/a.jpg", "0 0.5 0.5 0.4 0.4 0.4 0.5 2 0.6 0.5 1\n")
    project.put("data.yaml", "train: images/train\nval: images/val\nkpt_shape: [2, 3]\nkpt_names: {0: [a, b]}\n")
    project.run("--label-kind", "box")
    assert {len(rows(path)[0]) for path in project.output.glob("labels/*/*.txt")} == {5}
    assert output_yaml(project).keys() == {"train", "val", "names"}


@pytest.mark.parametrize(
    ("images", "labels"), [("Images", "Labels"), ("img", "labels"), ("JPEGImages", "labels"), ("stills", "boxes")]
)
def test_the_one_image_folder_pairs_with_the_one_label_folder(project, images, labels):
    project.add("a.jpg", images=images, labels=labels)
    project.run("-n", 1)
    assert [len(rows(path)) for path in project.output.rglob("labels/**/*.txt")] == [1, 1]


def test_a_split_with_no_labels_beside_labels_that_match_nothing_is_an_error(project):
    add_splits(project)
    (project.source / "labels/val").rename(project.source / "labels/other")
    project.put("data.yaml", "train: images/train\nval: images/val\n" + NAMES)
    assert "labels/other has files with their names" in project.run(code=2)
    (project.source / "labels/other/va.txt").rename(project.source / "labels/other/1.txt")
    assert "labels/other match no image" in project.run(code=2) and not project.images()


@pytest.mark.parametrize("name", ["images/a.jpg", "images/a.nef"])
def test_making_nothing_from_images_is_an_error(project, name):
    project.put(name, project.photo())
    assert "nothing can be made" in project.run(code=2)


def test_every_file_that_is_not_used_is_named_with_the_way_to_include_it(project):
    add_splits(project)
    project.add("raw/pool.jpg")
    project.add("b.jpg", images="batch2/images", labels="batch2/labels")
    project.add("plot.jpg", None, images="runs/detect/val")
    project.put("images/train/shot.cr2", "raw")
    project.put("labels/train/lonely.txt", BOX)
    text = project.run("-n", 1)
    assert project.images() == AUGMENTED_TRAIN_ONLY
    assert "Dataset: train has 1 image, 1 label file; val has 1 image" in text and "from the folder names" in text
    for words in (
        "in images/raw/ (pool.jpg)",
        "in batch2/images/",
        "Not used: runs/",
        "shot.cr2",
        "lonely.txt",
        "To use them",
    ):
        assert words in text


def test_the_parent_folder_wins_for_roboflows_dots_as_in_ultralytics(project):
    project.add("inside.jpg", images="train/images", labels="train/labels")
    project.add("above.jpg", images="../train/images", labels="../train/labels")
    project.put("data.yaml", "train: ../train/images\nval: ../valid/images\n")
    project.run("-n", 0, "--source", "data/data.yaml", code=2)  # the val path may mean the unused photo
    project.put("data.yaml", "train: ../train/images\n")
    project.run("-n", 0, "--source", "data/data.yaml")
    assert project.images() == {"train/above.jpg"}


def test_a_relative_path_is_found_in_the_datasets_folder(project):
    add_splits(project, "../datasets/pets/images/{}", "../datasets/pets/labels/{}")
    (project.folder / "pets.yaml").write_text("path: pets\ntrain: images/train\nval: images/val\ntest: images/test\n")
    project.run("-n", 1, "--source", "pets.yaml")
    assert project.images() == AUGMENTED_TRAIN_ONLY


def test_a_roboflow_export_with_no_valid_folder_can_be_split(project):
    for name in "ab":
        project.add(f"{name}.jpg", images="train/images", labels="train/labels")
    project.put("data.yaml", "train: ../train/images\nval: ../valid/images\ntest: ../test/images\n" + NAMES)
    project.run("-n", 0, "--split", "50/50")
    assert {name.partition("/")[0] for name in project.images()} == {"train", "val"}


@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"a.yaml": "train: images/train\nval: images/val", "b.yaml": "train: images/val"}, "state different splits"),
        ({"one/val.txt": "images/val/va.jpg", "two/test.txt": "images/val/va.jpg"}, "state different splits"),
        ({"train.txt": "images/train/tr.jpg\nimages/val/va.jpg"}, "its folder says val"),
        (
            {"labels/train/classes.txt": "cat\ndog", "labels/val/classes.txt": "dog\ncat"},
            "name the classes differently",
        ),
        ({"val.txt": "images/val/va.jpg\n\0\0"}, "NUL"),
    ],
)
def test_statements_that_conflict_stop_the_run(project, files, named):
    add_splits(project)
    for name, text in files.items():
        project.put(name, text)
    assert named in project.run(code=2) and not project.images()


def test_a_yaml_that_vanishes_between_polls_does_not_turn_val_into_train(project):
    for name in "ab":
        project.add(f"{name}/{name}.jpg")
    project.put("data.yaml", "train: images/a\nval: images/b\n")
    project.configure(FAST_POLLS)
    project.start("-n", 1)
    project.wait_for_polls()
    before = project.files()
    (project.source / "data.yaml").unlink()
    wait_until(lambda: "no longer states the splits" in project.log)
    assert project.files() == before


def test_links_in_a_mesh_or_a_loop_cost_only_themselves(project):
    for one in range(12):
        project.add(f"c{one}/a.jpg")
        for other in range(12):
            (project.source / f"images/c{one}/to{other}").symlink_to(f"../c{other}")
    (project.source / "labels/c0/classes.txt").symlink_to("classes.txt")
    assert "links to themselves: labels/c0/classes.txt" in project.run("-n", 0)
    assert project.images() == {f"c{one}/a.jpg" for one in range(12)} and rows(project.output / "labels/c0/a.txt")


def test_a_link_named_val_holds_out_the_folder_that_it_leads_to(project):
    for name in ("day1/a.jpg", "day2/b.jpg"):
        project.add(name)
    (project.source / "images/val").symlink_to("day2")
    project.run("-n", 1)
    assert project.images() == {"day1/a.jpg", "day1/a_1.jpg", "val/b.jpg"}


def test_folders_that_are_too_deep_are_refused(project):
    project.add("deep/" * 70 + "a.jpg")
    assert "more than 64 deep" in project.run(code=2)


@pytest.mark.parametrize("listed", ["images/vé.jpg", "images/VÉ.JPG", "images/ve\u0301.jpg", "images/vé.png", "vé"])
@pytest.mark.parametrize("others", ["", "images/w.jpg\n"])
def test_a_listed_image_is_held_out_however_its_name_is_spelled(project, listed, others):
    for name in ("a.jpg", "vé.jpg", "w.jpg"):
        project.add(name)
    project.put("val.txt", f"{others}{listed}\n")
    project.run("-n", 0)
    assert {"train/a.jpg", "val/vé.jpg"} < project.images()


def test_a_list_is_read_in_an_ascii_locale(project):
    project.add("a.jpg")
    project.add("vé.jpg")
    project.put("val.txt", "images/vé.jpg\n")
    project.set_environment(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")
    assert project.start("--once", "-n", 0).wait() == 0
    assert project.images() == {"train/a.jpg", "val/vé.jpg"}
