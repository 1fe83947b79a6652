"""The files around the images: lists, rival yamls, class lists and label folders under other names."""

import shutil

import pytest
import yaml
from helpers import BOX

NAMES = "names: [cat, dog]\n"
A_TRAINS_AND_V_IS_VAL = {"train/a.jpg", "train/a_1.jpg", "val/v.jpg"}


def add_sources(project, *names, **folders):
    for name in names:
        project.add(name, **folders)


def put_all(project, files):
    for name, text in files.items():
        project.put(name, text)


def output_names(project):
    return list(yaml.safe_load((project.output / "data.yaml").read_text())["names"].values())


@pytest.mark.parametrize(
    "files",
    [
        {"train.txt": "images/a.jpg 10,10,50,50,0", "val.txt": "images/v.jpg 10,10,50,50,0"},
        {"train.txt": "labels/a.txt", "val.txt": "labels/v.txt"},
        {"a.list": "images/a.jpg", "b.list": "images/v.jpg", "obj.data": "train=/far/a.list\nvalid=/far/b.list"},
        {"data.yaml": "train: images", "val.txt": "images/v.jpg"},
        {"data.yaml": "train: /content/images\nval: /content/gone.txt", "val.txt": "images/v.jpg"},
        {"split.yaml": "train: 0.8\nval: 0.2", "val.txt": "images/v.jpg"},
    ],
)
def test_a_list_holds_photos_out_whatever_its_form(project, files):
    add_sources(project, "a.jpg", "v.jpg")
    put_all(project, files)
    project.run("-n", 1)
    assert project.images() == A_TRAINS_AND_V_IS_VAL


@pytest.mark.parametrize("flags", [["--source", "data/images"], ["--images", "data/images", "--labels", "data/labels"]])
def test_lists_count_also_beside_the_images_folder_that_is_given(project, flags):
    add_sources(project, "a.jpg", "v.jpg")
    project.put("val.txt", "images/v.jpg")
    project.run("-n", 1, *flags)
    assert project.images() == A_TRAINS_AND_V_IS_VAL


def test_a_bare_name_means_the_image_next_to_its_list(project):
    for split in ("train", "val"):
        project.add("same.jpg", images=f"{split}/images", labels=f"{split}/labels")
        project.put(f"{split}/{split}.txt", "same.jpg")
    project.run("-n", 0)
    assert project.files()["images/val/same.jpg"] == (project.source / "val/images/same.jpg").read_bytes()
    assert project.images() == {"train/same.jpg", "val/same.jpg"}


@pytest.mark.parametrize("kept_as", ["lists", "folders"])
def test_the_folds_of_a_cross_validation_are_not_merged(project, kept_as):
    photos = {name: project.photo() for name in ("a.jpg", "b.jpg")}
    for fold, (train, val) in enumerate([("a.jpg", "b.jpg"), ("b.jpg", "a.jpg")]):
        for split, name in (("train", train), ("val", val)):
            if kept_as == "lists":
                project.add(name, image=photos[name])
                project.put(f"{split}_fold{fold}.txt", f"images/{name}")
            else:
                project.add(f"fold{fold}/{split}/{name}", image=photos[name])
    assert "folds of a cross-validation" in project.run(code=2) and not project.images()


def test_two_yamls_with_one_train_and_different_vals_conflict(project):
    add_sources(project, "train/a.jpg", "one/v.jpg", "two/w.jpg")
    put_all(project, {f"{val}.yaml": f"train: images/train\nval: images/{val}" for val in ("one", "two")})
    assert "state different splits" in project.run(code=2)


def test_a_folder_around_the_whole_dataset_is_no_split(project):
    project.add("a.jpg", images="covid-test/images", labels="covid-test/labels")
    project.run("-n", 1)
    assert project.images() == {"covid-test/a.jpg", "covid-test/a_1.jpg"}


@pytest.mark.parametrize("stock", ["predefined_classes.txt", "coco.names"])
def test_the_datasets_own_class_list_wins_over_a_tools_stock_one(project, stock):
    add_sources(project, "train/a.jpg", "val/v.jpg")
    put_all(project, {stock: "person\nbicycle\ncar", "labels/classes.txt": "cat\ndog"})
    project.run("-n", 0)
    assert output_names(project) == ["cat", "dog"]


def test_the_datasets_own_yaml_wins_over_a_trainers_stock_one(project):
    add_sources(project, "train/a.jpg", "val/v.jpg", images="datasets/mine/images", labels="datasets/mine/labels")
    splits = "train: images/train\nval: images/val\n"
    project.put("datasets/mine/data.yaml", splits + NAMES)
    project.put("data/Objects365.yaml", f"path: ../datasets/Objects365\n{splits}names: [Person, Sneakers]")
    project.run("-n", 0)
    assert output_names(project) == ["cat", "dog"]


@pytest.mark.parametrize(("name", "labels"), [("val/v", "gt/val"), ("train/night/n", "labels/train/nite")])
def test_labels_in_a_misnamed_folder_are_never_written_as_backgrounds(project, name, labels):
    add_sources(project, "train/day/a.jpg")
    project.add(f"{name}.jpg", None)
    project.put(f"{labels}/{name[-1]}.txt", BOX)
    project.put("data.yaml", "train: images/train\nval: images/val\n" + NAMES)
    assert f"{labels} has files with their names" in project.run(code=2) and not project.images()


def test_a_second_set_of_labels_is_named_and_an_unlabelled_test_split_is_no_error(project):
    add_sources(project, "train/a.jpg", "val/v.jpg")
    shutil.copytree(project.source / "labels", project.source / "annotations")
    project.add("test/t.jpg", None)
    project.put("data.yaml", "train: images/train\nval: images/val\ntest: images/test\n" + NAMES)
    assert "have other label files: the labels in annotations/" in project.run("-n", 1)
    assert project.images() == A_TRAINS_AND_V_IS_VAL | {"test/t.jpg"}


def test_one_flat_label_folder_serves_every_split(project):
    project.add("a.jpg", images="images/train")
    project.add("v.jpg", images="images/val")
    project.run("-n", 1)
    assert project.images() == A_TRAINS_AND_V_IS_VAL and project.files()["labels/val/v.txt"] == BOX.encode()


@pytest.mark.parametrize(
    ("name", "text"), [("data.yaml", "train: images/one\nval: images/two"), ("val.txt", "images/two/v.jpg")]
)
def test_a_split_that_is_no_longer_stated_stops_the_run_until_rebuild(project, name, text):
    add_sources(project, "one/a.jpg", "two/v.jpg")
    project.put(name, text)
    project.run("-n", 1)
    before = project.files()
    project.put(name, "")
    assert f"{name} no longer states the splits" in project.run("-n", 1, code=2) and project.files() == before
    project.run("-n", 1, "--rebuild")
    assert "two/v_1.jpg" in project.images()


def test_class_names_are_found_beside_a_label_folder_that_is_given(project):
    add_sources(project, "train/a.jpg", "val/v.jpg", images="photos", labels="../export/boxes")
    project.put("../export/classes.txt", "cat\ndog")
    project.run("-n", 0, "--images", "data/photos", "--labels", "export/boxes")
    assert output_names(project) == ["cat", "dog"]


def test_an_obj_data_whose_lists_were_never_made_is_ignored(project):
    add_sources(project, "train/a.jpg", "val/v.jpg")
    project.put("obj.data", "classes=2\ntrain=data/train.txt\nvalid=data/valid.txt")
    assert "paths are ignored" in project.run("-n", 1) and project.images() == A_TRAINS_AND_V_IS_VAL


def test_an_output_can_be_the_source_of_another_run(project):
    project.add("a.jpg")
    project.run("-n", 1)
    assert "2 sources, 2 copies" in project.run("-n", 1, "--source", project.output, "--output", "again")
