"""COCO and Pascal VOC sources are found as their tools export them."""

import numpy as np
import pytest
import yaml
from annotation_helpers import CATEGORIES, ROW, coco, photos, voc
from helpers import BOX, encode, rows
from output_helpers import lose_journal, pairs, rewritten, set_aside

HEADING = [{"id": 0, "name": "dog", "supercategory": "none"}, *({**c, "supercategory": "dog"} for c in CATEGORIES)]
A, V = coco({"a.jpg": None}), coco({"v.jpg": None})
DOG, CAT = voc("dog"), voc("cat")
LAYOUTS = {
    "COCO's own": {
        "train2017/a.jpg": None,
        "val2017/v.jpg": None,
        "annotations/instances_train2017.json": A,
        "annotations/instances_val2017.json": V,
        "annotations/person_keypoints_val2017.json": coco({"v.jpg": []}),
        "annotations/captions_val2017.json": '{"images": [], "annotations": []}',
    },
    "Roboflow": {
        "train/a.jpg": None,
        "valid/v.jpg": None,
        "train/_annotations.coco.json": coco({"a.jpg": None}, HEADING),
        "valid/_annotations.coco.json": coco({"v.jpg": None}, HEADING),
    },
    "CVAT": {
        "images/Train/a.jpg": None,
        "images/Validation/v.jpg": None,
        "annotations/instances_Train.json": A,
        "annotations/instances_Validation.json": V,
    },
    "one folder, and a file for each split": {"img/a.jpg": None, "img/v.jpg": None, "train.json": A, "val.json": V},
    "Label Studio on Windows, with a list": {
        "images/a.jpg": None,
        "images/v.jpg": None,
        "result.json": "\ufeff" + coco({"C:\\upload\\1\\a.jpg": None, "images\\v.jpg": None}),
        "val.txt": "v.jpg\n",
    },
    "one file, and split folders": {
        "train/a.jpg": None,
        "val/v.jpg": None,
        "all.json": coco({"train/a.jpg": None, "val/v.jpg": None}),
    },
    "VOCdevkit": {
        **{f"VOC2012/JPEGImages/{name}.jpg": None for name in "av"},
        "VOC2012/Annotations/a.xml": DOG,
        "VOC2012/Annotations/v.xml": DOG,
        "VOC2012/ImageSets/Main/train.txt": "a\n",
        "VOC2012/ImageSets/Main/val.txt": "v\n",
        "VOC2012/ImageSets/Main/trainval.txt": "a\nv\n",
        "VOC2012/ImageSets/Main/dog_val.txt": "v  1\n",
        "VOC2012/ImageSets/Segmentation/train.txt": "v\n",
        "VOC2012/ImageSets/Segmentation/val.txt": "a\n",
        "VOC2012/SegmentationObject/v.png": None,
        "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\ncat:1,1,1::\ndog:2,2,2::\n",
    },
    "VoTT": {
        **{f"JPEGImages/{name}.jpg": None for name in "av"},
        "Annotations/a.xml": DOG,
        "Annotations/v.xml": DOG,
        "ImageSets/Main/dog_train.txt": "a.jpg 1\n",
        "ImageSets/Main/dog_val.txt": "v.jpg -1\n",
        "classes.txt": "cat\ndog\n",
    },
    "XML beside the images": {
        "train/a.jpg": None,
        "valid/v.jpg": None,
        "train/a.xml": DOG,
        "valid/v.XML": "\n" + '<?xml version="1.0"?>' + DOG,
        "classes.txt": "cat\ndog\n",
    },
}


def write(project, files):
    for path, content in files.items():
        project.put(path, project.photo() if content is None else content)


def described(project):
    return yaml.safe_load((project.output / "data.yaml").read_text())


def labels(project):
    return {path.stem: rows(path) for path in project.output.glob("labels/**/*.txt")}


@pytest.mark.parametrize("files", LAYOUTS.values(), ids=LAYOUTS)
def test_a_layout_gives_its_splits_labels_and_names(project, files):
    write(project, files)
    project.run("-n", 1)
    found = labels(project)
    assert found.keys() == {"a", "a_1", "v"} and found["a"] == found["v"] == [[1, *ROW]]
    assert described(project)["names"] == {0: "cat", 1: "dog"}
    assert [path.name for path in (project.output / described(project)["val"]).rglob("*.jpg")] == ["v.jpg"]


def test_yolo_labels_win_unless_the_source_names_the_others(project):
    write(project, {"images/a.jpg": None, "labels/a.txt": BOX, "xml/a.xml": CAT, "annotations/instances.json": A})
    assert "as there are YOLO labels: annotations/instances.json, xml/a.xml" in project.run("-n", 0)
    assert labels(project) == {"a": [[0, 0.5, 0.5, 0.25, 0.25]]}
    choices = [("--source", "data/annotations/instances.json"), ("--source", "data/annotations")]
    choices += [("--images", "data/images", "--labels", "data/annotations/instances.json")]
    for place, (flags, number) in enumerate(
        [*((flags, 1) for flags in choices), (("--source", "data/xml"), 0), (("--source", "data/xml/a.xml"), 0)]
    ):
        project.run("-n", 0, "--output", f"out{place}", *flags)
        assert rows(project.folder / f"out{place}/labels/a.txt") == [[number, *ROW]]
    (project.source / "labels/a.txt").unlink()
    assert "give --source the one to use" in project.run("--output", "both", code=2)


def test_an_image_that_val_lacks_is_not_taken_for_its_namesake_in_train(project):
    photos(project, "train/1.jpg", "train/2.jpg", "val/1.jpg")
    project.put("annotations/train.json", coco({"1.jpg": None, "2.jpg": None}))
    project.put("annotations/val.json", coco({"1.jpg": [], "2.jpg": []}))
    assert "it lists 2.jpg, but there is no such image" in project.run("-n", 0, code=1)
    assert project.images() == {"train/1.jpg", "train/2.jpg", "val/1.jpg"}
    assert rows(project.output / "labels/train/1.txt") and not rows(project.output / "labels/val/1.txt")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (V[:-20], "not valid JSON"),
        ("", "not valid JSON"),
        (V.encode("utf-16"), "UTF-16"),
        (V.replace('"image_id"', '"image"'), "has no 'image_id'"),
        (coco({"v.jpg": None, "a.jpg": []}), "annotate"),
        (coco({"v.jpg": None, "w.jpg": None}).replace('"id": 101', '"id": 100'), "two images the same id"),
    ],
)
def test_a_faulty_val_file_stops_the_run_and_trains_on_nothing(project, content, cause):
    write(project, {"images/a.jpg": None, "images/v.jpg": None, "annotations/train.json": A})
    project.put("annotations/val.json", content)
    text = project.run(code=2)
    assert cause in text and "val.json" in text and not project.images()


def test_one_edit_remakes_one_photo_and_an_arrival_renumbers_nothing(project):
    photos(project, "a.jpg", "b.jpg", "late.jpg")
    project.put("coco.json", coco({"a.jpg": None, "b.jpg": None}))
    assert "Waiting for an entry in the JSON: 1 image (late.jpg)" in project.run("-n", 1)
    # Exported again: other ids, another order, and other white space.
    renumbered = [{"id": 1, "name": "ant"}, {"id": 2, "name": "cat"}, {"id": 3, "name": "dog"}]
    images = {"late.jpg": [{"category_id": 1}], "b.jpg": [{"bbox": [0, 0, 48, 32]}], "a.jpg": None}
    project.put("coco.json", coco(images, renumbered).replace(", ", ",\n"))
    assert rewritten(project, "-n", 1)[0] == pairs("b", [0, 1]) | pairs("late", [0, 1]) | {"data.yaml"}
    assert described(project)["names"] == {0: "cat", 1: "dog", 2: "ant"} and labels(project)["late"] == [[2, *ROW]]
    lose_journal(project)
    assert not rewritten(project, "-n", 1)[0] and not set_aside(project)


def test_a_voc_class_that_arrives_is_appended_and_balance_counts_by_name(project):
    for number in range(8):
        write(project, {f"{number}.jpg": None, f"{number}.xml": DOG})
    project.run("-n", 1, "--balance")
    write(project, {"rare.jpg": None, "rare.xml": CAT})
    made = rewritten(project, "-n", 1, "--balance")[0]
    assert made == pairs("rare", range(4)) | {"data.yaml"} and described(project)["names"] == {0: "dog", 1: "cat"}


@pytest.mark.parametrize("layout", ["Roboflow", "VOCdevkit"])
def test_check_and_preview_read_them(project, layout):
    write(project, LAYOUTS[layout])
    assert "2 images, 2 labels in 1 class" in project.command("check")
    assert "Wrote" in project.command("preview", "--label-kind", "polygon")


def test_a_missing_photos_labels_never_go_onto_its_namesake_in_another_folder(project):
    photos(project, "day1/1.jpg", "day1/2.jpg")
    project.put("coco.json", coco({"day1/1.jpg": None, "day2/2.jpg": None}))
    assert "it lists day2/2.jpg, but there is no such image" in project.run("-n", 0, code=1)
    assert project.images() == {"day1/1.jpg"}


def test_the_class_names_follow_when_voc_gives_way_to_yolo_which_an_empty_file_does_not_cause(project):
    write(project, {"a.jpg": None, "b.jpg": None, "a.xml": CAT, "b.xml": DOG, "b.txt": ""})
    project.run("-n", 0)
    assert labels(project) == {"a": [[0, *ROW]], "b": [[1, *ROW]]}
    write(project, {"a.txt": "1" + BOX[1:], "b.txt": BOX, "classes.txt": "dog\ncat"})
    project.run("-n", 0)
    assert described(project)["names"] == {0: "dog", 1: "cat"} and labels(project)["a"][0][0] == 1


def test_voc_masks_are_used_only_where_their_splits_are_those_of_the_boxes(project):
    write(project, LAYOUTS["VOCdevkit"])
    project.put("VOC2012/SegmentationClass/a.png", encode(np.zeros((64, 96), np.uint8), "PNG"))
    assert "disagrees with ImageSets/Main" in project.run("-n", 0) and not (project.output / "masks").exists()
    write(project, {"VOC2012/ImageSets/Segmentation/train.txt": "a", "VOC2012/ImageSets/Segmentation/val.txt": "v"})
    assert "1 mask" in project.run("-n", 0) and len(project.files(project.output / "masks/train")) == 1
