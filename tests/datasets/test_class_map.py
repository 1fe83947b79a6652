import json

import pytest
from helpers import rows
from output_helpers import add_yaml_dataset, set_aside

from yolo_augment.common.errors import Fatal
from yolo_augment.datasets.class_map import map_classes
from yolo_augment.formats.description import Classes

NAMES = ["car", "van", "tree", "bus"]
ONE_OF_EACH = "".join(f"{number} 0.{2 * number + 2} 0.5 0.1 0.2\n" for number in range(4))


@pytest.mark.parametrize(
    ("names", "stated", "new_names", "numbers"),
    [
        (NAMES, {"van": "lorry"}, ["car", "lorry", "tree", "bus"], [0, 1, 2, 3]),
        (NAMES, {"car": "bus", 2: None}, ["van", "bus"], [1, 0, -1, 1]),
        (NAMES, {"van": "vehicle", 3: "vehicle", "car": 2}, ["vehicle", "tree"], [1, 0, 1, 0]),
        (NAMES, {0: 1, 1: 0}, NAMES, [1, 0, 2, 3]),
        ([], {1: 0}, ["class_0"], [0, 0, 1, 2]),
        ([], {0: None, 1: "cat"}, ["cat"], [-1, 0, 1, 2]),
    ],
)
def test_renaming_merging_and_dropping(names, stated, new_names, numbers):
    classes, class_map = map_classes(stated, Classes(names))
    assert classes.names == new_names and [class_map.of(n) if class_map else n for n in range(4)] == numbers


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({"vann": "car"}, "did you mean 'van'"),
        ({4: "car"}, "from 0 to 3"),
        ({"van": "a", 1: "b"}, "two lines for van"),
        (dict.fromkeys(NAMES), "drops every class"),
    ],
)
def test_a_faulty_map_is_refused(stated, message):
    with pytest.raises(Fatal, match=message):
        map_classes(stated, Classes(NAMES))


def test_every_split_follows_the_map_and_a_deleted_photos_old_labels_leave(project):
    add_yaml_dataset(project, str(NAMES))
    for name in ("train/a", "train/b", "val/v"):
        project.put(f"labels/{name}.txt", ONE_OF_EACH)
    project.configure('CLASS_MAP = {"van": "car", "tree": None}')
    project.run("-n", 1)
    assert [row[0] for row in rows(project.output / "labels/val/v.txt")] == [0, 0, 1]
    assert b"0: car\n  1: bus\n" in project.files()["data.yaml"]
    (project.source / "images/train/b.jpg").unlink()
    project.configure('CLASS_MAP = {"van": "bus", "tree": None}')
    assert "CLASS_MAP changed" in project.run("-n", 1) and "labels/train/b.txt" in set_aside(project)
    assert [row[0] for row in rows(project.output / "labels/train/a.txt")] == [0, 1, 1]


def test_named_formats_are_read_by_the_old_names_and_written_by_the_new(project):
    add_yaml_dataset(project, str(NAMES))
    project.put("labels/val/v.txt", ONE_OF_EACH)
    project.run("-n", 0, "--format", "voc", "--output", "voc")
    project.configure('CLASS_MAP = {"van": "vehicle", "car": "vehicle", "tree": None}')
    for _ in range(2):
        text = project.run("-n", 0, "--source", "voc", "--format", "coco")
    coco = json.loads(project.files()["annotations/val.json"])
    names = {category["id"]: category["name"] for category in coco["categories"]}
    assert [names[each["category_id"]] for each in coco["annotations"]] == ["vehicle", "vehicle", "bus"]
    assert len(names) == 2 and "4 skipped" in text


def test_ids_for_a_coco_source_are_its_category_ids(project):
    add_yaml_dataset(project, str(NAMES))
    project.run("-n", 0, "--format", "coco", "--output", "coco")
    project.configure("CLASS_MAP = {2: None, 4: 1}")
    assert "the output's classes are car, tree." in project.run("-n", 0, "--source", "coco")
