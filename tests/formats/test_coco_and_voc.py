"""What COCO and Pascal VOC say comes through, or is counted, or is refused by name."""

import contextlib
import io
import json
from dataclasses import replace
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from annotation_helpers import BBOX, ROW, annotations_by_name, coco, load_coco, photos, voc
from helpers import BOX, as_trainer_reads, encode, rows
from hypothesis import given
from hypothesis import strategies as st
from output_helpers import add_yaml_dataset, edit, like_a_fresh_run, lose_journal, rewritten, set_aside
from pycocotools import mask as coco_mask
from pycocotools.cocoeval import COCOeval

from yolo_augment.common.errors import Rejected
from yolo_augment.formats.coco_file import keypoint_classes
from yolo_augment.formats.convert import Labelled, read_labels, write_labels
from yolo_augment.labels import rle
from yolo_augment.labels.model import LabelFormat, LabelKind, LabelRules

pytestmark = pytest.mark.filterwarnings("ignore:__array__ implementation")  # pycocotools
YOLO, COCO, VOC = LabelFormat
RULES = LabelRules(LabelKind.BOX, names=("cat", "a <dog> & co"))
SIZE = (320, 240)
RECIPE = 'RECIPE = {"horizontal_flip": {"p": 0.5}, "affine": {"p": 1, "shift": (-0.3, 0.3)}}'
PARTS = [[20, 20, 70, 25, 60, 80, 15, 70], [110, 30, 150, 30, 130, 90]]


def ring_mask(centre):
    return cv2.circle(np.zeros(SIZE[::-1], np.uint8), centre, 25, 1, 20)


def coded(mask):
    code = coco_mask.encode(np.asfortranarray(mask))
    return {"size": code["size"], "counts": code["counts"].decode()}


def entry(**annotation):
    return json.dumps({"image": {}, "annotations": [{"category_name": "cat", "bbox": BBOX, **annotation}]}).encode()


def read(data, label_format, size=(96, 64), rules=RULES):
    return read_labels(data, label_format, size, rules, 1000, keep_values=False)


@st.composite
def sized_boxes(draw):
    size = draw(st.integers(10, 4000)), draw(st.integers(10, 4000))
    starts = [st.floats(0, side - 2) for side in size]
    corners = [
        (x, y, draw(st.floats(x + 2, size[0])), draw(st.floats(y + 2, size[1])))
        for x, y in draw(st.lists(st.tuples(*starts), max_size=4, unique_by=lambda start: round(start[0])))
    ]
    return size, np.reshape(corners, (-1, 4))


@given(sized_boxes())
def test_yolo_to_coco_to_voc_to_yolo_keeps_boxes_within_half_a_pixel(drawn):
    size, corners = drawn
    table = np.hstack([corners[:, :2] + corners[:, 2:], 2 * (corners[:, 2:] - corners[:, :2])]) / 2 / (size * 2)
    data = "".join(f"{row % 2} {' '.join(map(str, box))}\n" for row, box in enumerate(table.tolist())).encode()
    for source, target in ((YOLO, COCO), (COCO, VOC), (VOC, YOLO)):
        rules = replace(RULES, written_as=target)
        (data,) = write_labels([Labelled(read(data, source, size, rules).labels, size, "a.jpg", {})], rules)
    back = read(data, YOLO, size).labels
    assert back.classes.tolist() == [row % 2 for row in range(len(table))]
    assert np.abs(back.boxes * (size * 2) - corners).max(initial=0) <= 0.505  # six decimals of 4,000 pixels


@given(st.integers(0, 10_000), st.floats(0, 1))
def test_run_lengths_are_those_of_pycocotools(seed, share):
    noise = cv2.resize(np.random.default_rng(seed).random((5, 7)), (90, 61))
    mask = (noise < share).astype(np.uint8)
    assert np.array_equal(rle.decode(coded(mask)), mask) and rle.area(coded(mask)) == mask.sum()
    assert np.array_equal(coco_mask.decode(coco_mask.frPyObjects(rle.encode(mask), 61, 90)), mask)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (voc("cat", size=(192, 128)), "for an image of 192x128, but this one is 96x64"),
        (voc("cat", size=(64, 96)), "EXIF"),
        ('<!DOCTYPE a [<!ENTITY x SYSTEM "file:///etc/hostname">]>' + voc("&x;"), "entities"),
        (voc("cat")[:-5], "not valid XML"),
        ("", "not valid XML"),
        (voc("cat", corners=(25, "nan", 72, 48)), "object 1: ymin is 'nan'"),
        (voc("cat", corners=(72, 17, 25, 48)), "negative width"),
        (voc("cat", corners=(0.2, 0.2, 0.7, 0.7)), "normalised"),
        (voc(""), "no <name>"),
        (voc("cat", more="<a>" * 50 + "</a>" * 50), "nested"),
        (entry(bbox=[0.2, 0.2, 0.3, 0.3]), "normalised"),
        (entry(bbox=[200, 10, 20, 20]), "outside the image"),
        (entry(bbox=[1, 2, 3]), "annotation 1: bbox has 3 values"),
        (entry(segmentation=[[1, 2, 3]]), "x, y pairs"),
        (entry(bbox=None, segmentation={"size": [64, 96], "counts": [5]}), "RLE"),
        (b'{"image": {}, "annotations": [{"category_id": 9}]}', "category_id 9"),
    ],
)
def test_what_is_in_doubt_is_refused_by_name(data, cause):
    with pytest.raises(Rejected, match=cause):
        read(data, COCO) if isinstance(data, bytes) else read(data.encode(), VOC)


@pytest.mark.parametrize(
    ("data", "box"),
    [
        (voc("cat", corners=(1, 1, 96, 64)), [0, 0, 96, 64]),
        (voc(" cat\n", corners=(0, 0, "48,5", " 32.0 "), size=(0, 0)), [0, 0, 48.5, 32]),
        (entry(bbox=["24", 16.0, 48, 32]), [24, 16, 72, 48]),
        (entry(bbox=[], segmentation=[10, 10, 30, 10, 20, 40]), [10, 10, 30, 40]),
        (entry(attributes={"rotation": 90.0}), [32, 8, 64, 56]),
    ],
)
def test_each_tools_way_to_state_a_box_is_read(data, box):
    fitted = read(data, COCO) if isinstance(data, bytes) else read(data.encode(), VOC)
    assert fitted.labels.boxes[0] * (96, 64, 96, 64) == pytest.approx(box, abs=1e-3) and not fitted.clipped


@pytest.fixture
def segmented(project):
    """Parts in the red channel, a ring given by its pixels in the green one, and a crowd in the blue."""
    parts = coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(PARTS, *SIZE[::-1])))
    masks = [parts, ring_mask((230, 80)), ring_mask((100, 170))]
    project.put("a.png", encode(np.dstack(masks) * 255, "PNG"))
    segmentations = [PARTS, coded(masks[1]), rle.encode(masks[2])]
    annotations = [
        {
            "segmentation": segmentation,
            "bbox": cv2.boundingRect(mask),
            "area": int(mask.sum()),
            "iscrowd": int(kind == 2),
            "kind": kind,
            "id": kind + 1,
        }
        for kind, (segmentation, mask) in enumerate(zip(segmentations, masks))
    ]
    project.put("coco.json", coco({"a.png": annotations}, size=SIZE, info={"year": 2020}))
    project.configure(RECIPE)
    return project


def assert_within_a_pixel(mask, channel):
    bright, kernel = (channel > 127).astype(np.uint8), np.ones((3, 3), np.uint8)
    assert not (cv2.erode(bright, kernel) > mask).any() and not (mask > cv2.dilate(bright, kernel, iterations=2)).any()


@pytest.mark.parametrize("task", ["bbox", "segm"])
def test_coco_to_coco_scores_a_perfect_average_precision(segmented, task):
    assert "Left out" not in segmented.run("--format", "coco", "-n", 0)
    truth, ours = load_coco(segmented.source / "coco.json"), load_coco(segmented.output / "annotations/train.json")
    assert ours.cats == truth.cats and ours.imgs == truth.imgs and ours.dataset["info"] == {"year": 2020}
    assert ours.anns == truth.anns
    found = [{**each, "score": 1, "segmentation": ours.annToRLE(each)} for each in ours.anns.values()]
    with contextlib.redirect_stdout(io.StringIO()):
        scoring = COCOeval(truth, truth.loadRes(found), task)
        scoring.evaluate(), scoring.accumulate(), scoring.summarize()
    assert scoring.stats[0] == pytest.approx(1)


def test_parts_run_lengths_and_crowds_stay_on_their_pixels_in_copies(segmented, device):
    segmented.put("a.png", encode(as_trainer_reads((segmented.source / "a.png").read_bytes()).max(2), "PNG"))
    segmented.configure(f"{RECIPE}\nMIN_VISIBLE = 0")
    segmented.run("--format", "coco", "-n", 12, "--device", device)
    ours, part_counts = load_coco(segmented.output / "annotations/train.json"), set()
    assert len(ours.imgs) == 13 and len(ours.anns) > 25
    for number, listed in ours.imgs.items():
        image = as_trainer_reads((segmented.output / "images" / listed["file_name"]).read_bytes())
        assert_within_a_pixel(np.max([ours.annToMask(each) for each in ours.imgToAnns[number]], 0), image[..., 1])
    for each in ours.anns.values():
        mask = ours.annToMask(each)
        assert each["iscrowd"] == (each["kind"] == 2) and each["area"] == pytest.approx(mask.sum(), rel=0.05, abs=20)
        assert each["bbox"] == pytest.approx(cv2.boundingRect(mask), abs=4)
        part_counts.add(len(each["segmentation"]) if each["kind"] == 0 else 0)
    assert part_counts == {0, 1, 2}


def test_yolo_polygons_join_the_parts_keep_the_holes_and_leave_out_the_crowd(segmented):
    assert "crowds (1)" in segmented.run("--label-kind", "polygon", "-n", 12)
    for path in segmented.output.glob("labels/*.txt"):
        image = as_trainer_reads(next(segmented.output.glob(f"images/{path.stem}.*")).read_bytes())
        for _, *points in rows(path):
            fine = np.zeros((SIZE[1] * 4, SIZE[0] * 4), np.uint8)
            cv2.fillPoly(fine, [np.rint(np.reshape(points, (-1, 2)) * SIZE * 4 - 0.5).astype(np.int32)], 255)
            mask = (cv2.resize(fine, SIZE, interpolation=cv2.INTER_AREA) > 160).astype(np.uint8)
            channel = image[mask > 0].mean(0).argmax()
            assert channel < 2
            assert_within_a_pixel(mask, image[..., channel])


@pytest.mark.parametrize("target", ["yolo", "voc"])
def test_boxes_are_the_default_and_the_rest_is_counted(segmented, target):
    text = segmented.run("--format", target, "-n", 0)
    assert "outlines (2)" in text and "crowds (1)" in text and ("`kind` (1)" in text) == (target == "yolo")
    if target == "yolo":
        assert [len(row) for row in rows(segmented.output / "labels/a.txt")] == [5, 5]
    else:
        assert [each.text for each in ElementTree.parse(segmented.output / "annotations/a.xml").iter("kind")] == [
            "0",
            "1",
        ]


def test_keypoints_swap_sides_by_their_names_and_survive_the_way_back(project):
    photos(project, "a.jpg")
    person = [{"id": 1, "name": "person", "keypoints": ["nose", "left_eye", "right_eye"]}]
    project.put("coco.json", coco({"a.jpg": [{"keypoints": [48, 32, 2, 36, 16, 1, 0, 0, 0]}]}, person))
    project.configure('RECIPE = {"horizontal_flip": {"p": 1}}')
    assert "keypoints (1)" in project.run("-n", 0, "--output", "boxes")
    project.run("-n", 1, "--label-kind", "pose", "--output", "pose")
    assert rows(project.folder / "pose/labels/a_1.txt") == [[0, *ROW, 0.5, 0.5, 2, 0, 0, 0, 0.625, 0.25, 1]]
    project.run("-n", 0, "--source", "pose", "--format", "coco")
    (flipped,) = annotations_by_name(project.output / "annotations/train.json")["train/a_1.jpg"]
    assert flipped["keypoints"] == [48, 32, 2, 0, 0, 0, 60, 16, 1] and flipped["num_keypoints"] == 2
    assert load_coco(project.output / "annotations/train.json").cats[1]["flip_idx"] == [0, 2, 1]


def test_lists_of_numbers_stay_out_of_copies_unless_they_are_ids(project):
    photos(project, "a.jpg")
    project.put(
        "coco.json", coco({"a.jpg": [{"vbox": BBOX, "clicks": [[3, 4]], "attribute_ids": [1, 2], "tags": ["x", "y"]}]})
    )
    assert "`vbox` in copies (1)" in project.run("--format", "coco", "-n", 1)
    (original,), (copy,) = annotations_by_name(project.output / "annotations/train.json").values()
    assert original.keys() - copy.keys() == {"vbox", "clicks"} and copy["attribute_ids"] == [1, 2]


@pytest.mark.parametrize(
    ("names", "flip_idx"),
    [
        ("left_eye right_eye LAnkle RAnkle", [1, 0, 3, 2]),
        ("tail paw_r paw_l", [0, 2, 1]),
        ("a b", None),
        ("left nose", None),
    ],
)
def test_mirror_partners_come_from_names_only_where_all_are_paired(names, flip_idx):
    assert keypoint_classes([{"keypoints": names.split()}], len(names.split())).flip_idx == flip_idx


def test_voc_attributes_and_names_come_through_coco_as_text(project):
    photos(project, "a.jpg")
    more = "<difficult>1</difficult><attributes><attribute><name>fur colour</name></attribute></attributes>"
    project.put(
        "a.xml", voc("&lt;b&gt; &amp; é", more=more + "<part><name>head</name><bndbox><xmin>30</xmin></bndbox></part>")
    )
    assert "`part` in copies (1)" in project.run("--format", "coco", "--output", "coco", "-n", 1)
    project.run("--source", "coco", "--format", "voc", "-n", 0)
    files = {path.stem: ElementTree.parse(path).find("object") for path in project.output.glob("annotations/*.xml")}
    assert len(files) == 2 and (files["a_1"].find("part"), len(files.keys() - {"a_1"})) == (None, 1)
    for stem, each in files.items():
        assert (each.findtext("name"), each.findtext("difficult")) == ("<b> & é", "1")
        assert each.findtext("attributes/attribute/name") == "fur colour"
        assert stem == "a_1" or (each.findtext("part/name"), each.findtext("bndbox/xmin")) == ("head", "25")


@pytest.mark.parametrize("target", ["coco", "voc"])
def test_the_output_follows_edits_renames_and_a_lost_journal_in_any_format(project, target):
    flags = ("--format", target, "-n", 1)
    add_yaml_dataset(project)
    project.run(*flags)
    assert not rewritten(project, *flags)[0] and f"give --format {target}" in project.run(code=2)
    project.put("labels/train/a.txt", "1" + BOX[1:])
    (project.source / "images/train/b.jpg").unlink()
    project.put("data.yaml", "train: images/train\nval: images/val\nnames: [lion, dog]\n")
    project.run(*flags, "--prune")
    assert like_a_fresh_run(project, *flags)
    lose_journal(project)
    assert f"give --format {target}" in project.run(code=2)
    project.run(*flags)
    assert like_a_fresh_run(project, *flags) and not [name for name in set_aside(project) if "/b" not in name]


def test_the_joined_file_takes_in_edits_and_is_made_again_when_deleted(project):
    add_yaml_dataset(project)
    flags, joined = ("--format", "coco", "-n", 1), project.output / "annotations/train.json"
    project.run(*flags)
    assert annotations_by_name(project.output / "annotations/val.json").keys() == {"val/v.jpg"}
    mine = edit(project, "annotations/train.json", joined.read_bytes() + b" ")
    assert not rewritten(project, *flags)[0]
    edit(project, "labels/train/a_1.json", b'{"image": {"width": 96, "height": 64}, "annotations": []}')
    edit(project, "labels/train/b_1.json", b"{")
    assert "not valid: train/b_1.jpg" in project.run(*flags) and set_aside(project) == {"annotations/train.json": mine}
    assert annotations_by_name(joined)["train/a_1.jpg"] == [] and len(annotations_by_name(joined)) == 5
    joined.unlink()
    assert rewritten(project, *flags)[0] == {"annotations/train.json"}


def test_after_a_kill_the_joined_file_describes_no_image_that_has_changed(project):
    project.fill(4)
    project.run("--format", "coco", "-n", 1)
    project.put("labels/0.txt", "0 0.2 0.2 0.1 0.1")
    project.configure(
        "import os, sys\nmain = os.getpid()\n"
        "def die(event, args):\n"
        "    if event == 'os.rename' and str(args[1]).endswith('0_1.jpg'): os.kill(main, 9)\n"
        "sys.addaudithook(die)"
    )
    project.run("--format", "coco", "-n", 1, code=-9)
    assert {name[0] for name in annotations_by_name(project.output / "annotations/train.json")} == set("123")
    project.configure("")
    project.run("--format", "coco", "-n", 1)
    assert like_a_fresh_run(project, "--format", "coco", "-n", 1)
