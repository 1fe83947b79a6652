"""Masks travel with their images, and follow the output folder's rules."""

import io
import shutil

import cv2
import numpy as np
import pytest
from helpers import as_trainer_reads, encode, rows
from output_helpers import cut_power, edit, like_a_fresh_run, lose_journal, rewritten, saved_again, set_aside
from PIL import Image

EVERY_EFFECT = 'RECIPE = {name: {**line, "p": 0.5} for name, line in RECIPE.items()}\n'
PALETTE = [0, 0, 0, 200, 0, 0, 0, 200, 0]


def values(size=(96, 64), level=2, dtype=np.uint8):
    mask = np.zeros(size[::-1], dtype)
    mask[size[1] // 4 : size[1] * 3 // 4, size[0] // 4 : size[0] * 5 // 8] = level
    return mask


def png(mask):
    return encode(mask, "PNG")


def with_palette():
    image = Image.fromarray(values())
    image.putpalette(PALETTE)
    return image


def opened(project, pattern="masks/*_*.png"):
    found = [Image.open(io.BytesIO(path.read_bytes())) for path in sorted(project.output.glob(pattern))]
    assert found
    return found


def masks_of(stem, numbers=range(3)):
    return {f"masks/{stem}_{number}.png" if number else f"masks/{stem}.png" for number in numbers}


@pytest.fixture
def masked(project):
    project.configure("NUM_AUGMENTATIONS = 2")
    for name in "ab":
        project.add(f"{name}.jpg")
        project.put(f"masks/{name}.png", png(values()))
    project.run()
    return project


@pytest.mark.parametrize("more", ["", "MAX_SIZE = 200"])
def test_masks_markers_and_labels_agree_within_a_pixel(project, device, more):
    size, exif = (321, 240), Image.Exif()
    exif[0x0112] = 6
    marker, (left, top, width, height) = values(size, 255), cv2.boundingRect(values(size))
    corners = np.array([[0, 0], [width, 0], [width, height], [0, height]]) + np.array([left, top])
    label = "0 " + " ".join(map(str, (corners / size).ravel()))
    project.add("a.jpg", label, encode(np.ascontiguousarray(np.rot90(marker)), quality=98, exif=exif))
    project.put("masks/a.png", png(values(size)))
    project.configure(EVERY_EFFECT + 'for name in ("fog", "shadow"): RECIPE[name]["p"] = 0\n' + more)
    project.run("--device", device, "-n", 12, "--label-kind", "polygon")
    for number in range(1, 13):
        mask = np.asarray(Image.open(project.output / f"masks/a_{number}.png")) // 2
        image = cv2.imread(str(project.output / f"images/a_{number}.jpg"), cv2.IMREAD_GRAYSCALE)
        ((_, *points),) = rows(project.output / f"labels/a_{number}.txt")
        outline = np.rint((np.reshape(points, (-1, 2)) * mask.shape[::-1] - 0.5) * 16).astype(np.int32)
        kernel = np.ones((3, 3), np.uint8)
        for other in (image > 127, cv2.fillPoly(np.zeros_like(mask), [outline], 1, shift=4) > 0):
            assert not (other > cv2.dilate(mask, kernel)).any()
            assert np.count_nonzero(cv2.erode(mask, kernel) > other) <= 4  # a blur rounds the marker's corners


@pytest.mark.parametrize(
    ("mask", "level"),
    [
        (Image.fromarray(values()), 2),
        (with_palette(), 2),
        (Image.fromarray(values(level=40_000, dtype=np.uint16)), 40_000),
    ],
    ids=["grey", "palette", "16-bit"],
)
def test_a_class_mask_keeps_its_form_and_gains_only_the_fill(project, mask, level):
    project.add("a.jpg", None)
    project.put("masks/a.png", png(mask))
    project.configure(EVERY_EFFECT + "MASK_FILL = 255")
    assert "8 masks" in project.run()
    assert project.files()["masks/a.png"] == png(mask) and not (project.output / "labels").exists()
    copies = opened(project)
    assert {copy.mode for copy in copies} == {mask.mode}
    assert {value for copy in copies for value in np.unique(copy).tolist()} == {0, level, 255}
    assert all(cv2.imread(str(path), cv2.IMREAD_UNCHANGED) is not None for path in project.output.glob("masks/*"))
    assert mask.mode != "P" or all(copy.getpalette()[:9] == PALETTE for copy in copies)
    lose_journal(project)
    assert not rewritten(project)[0] - {name for name in project.files() if name.startswith("masks/")}
    assert not set_aside(project)


def test_a_new_setting_or_mask_changes_only_masks(masked):
    masked.put("masks/a.png", png(values(level=255)))
    assert rewritten(masked)[0] == masks_of("a") and like_a_fresh_run(masked)
    assert rewritten(masked, "--masks", "soft")[0] == masks_of("a") | masks_of("b")
    assert max(len(np.unique(mask)) for mask in opened(masked, "masks/a_*.png")) > 20
    (masked.source / "masks/b.png").unlink()
    names, text = rewritten(masked, "--masks", "soft")
    assert (
        not names and set_aside(masked).keys() == masks_of("b") and "without a mask, as they have none: 1 photo" in text
    )
    shutil.rmtree(masked.source / "masks")  # perhaps only unmounted
    assert not rewritten(masked)[0] and masks_of("a") <= masked.files().keys()


def test_an_existing_output_gains_masks_with_no_image_remade(project):
    project.add("a.jpg")
    project.put("masks/a.png", png(values()))
    assert "Not used: 1 mask" in project.run("--masks", "ignore") and not (project.output / "masks").exists()
    assert rewritten(project)[0] == masks_of("a", range(8)) and like_a_fresh_run(project)


def test_an_adopted_copy_gets_a_mask_only_if_it_has_the_planned_picture(project):
    project.add("a.jpg")
    project.run("-n", 3)
    lose_journal(project)
    edit(project, "images/a_2.jpg", encode(as_trainer_reads(project.files()["images/a_2.jpg"])[::-1].copy()))
    edit(project, "images/a_3.jpg", saved_again(project.files()["images/a_3.jpg"]))
    project.put("masks/a.png", png(values()))
    names, text = rewritten(project, "-n", 3)
    assert names == masks_of("a", [0, 1, 3]) and "No mask was made for 1 adopted copy" in text


@pytest.mark.parametrize(
    ("content", "cause"),
    [(png(values((48, 32))), "the mask is 48x32, but its image is 96x64"), (encode(values()), "not a PNG")],
)
def test_a_faulty_mask_is_rejected_by_name_and_takes_no_image_away(masked, content, cause):
    masked.put("masks/a.png", content)
    text = masked.run(code=1)
    assert "masks/a.png: " in text and cause in text
    assert set_aside(masked).keys() == masks_of("a") and len(masked.images()) == 6


def test_masks_follow_the_rules_of_every_output(masked):
    before, mine = masked.files(), edit(masked, "masks/a_1.png", png(values(level=9)))
    (masked.output / "masks/a_2.png").unlink()
    cut_power(masked.output / "masks/b_1.png")
    assert rewritten(masked)[0] == {"masks/a_2.png", "masks/b_1.png"}
    assert masked.files() == before | {"masks/a_1.png": mine}
    (masked.source / "images/b.jpg").unlink()
    masked.run("--seed", 1, "--prune")
    assert set_aside(masked) == {"masks/a_1.png": mine} and like_a_fresh_run(masked, "--seed", 1)


def test_a_photo_waits_for_its_label_although_its_mask_is_there_and_for_its_mask_where_there_are_no_labels(masked):
    masked.add("late.jpg", None)
    masked.put("masks/late.png", png(values()))
    assert "Waiting for a label file: 1 image" in masked.run() and "late.jpg" not in masked.images()
    shutil.rmtree(masked.source / "labels")
    assert not rewritten(masked)[0]
    masked.add("later.jpg", None)
    assert "Waiting for a mask: 1 image (later.jpg)" in masked.run("--output", "other")


def test_masks_keep_to_their_splits_and_show_in_the_preview(project):
    for split in ("train", "val"):
        project.add("a.jpg", None, images=f"{split}/images")
        project.put(f"{split}/masks/a.png", png(values()))
    project.run("-n", 1)
    assert project.files(project.output / "masks").keys() == {"train/a.png", "train/a_1.png", "val/a.png"}
    sheets = []
    for flags in ((), ("--masks", "ignore", "--unlabelled", "background")):
        project.command("preview", "--out", "sheet.png", *flags)
        sheets.append(as_trainer_reads((project.folder / "sheet.png").read_bytes()))
    assert 0.1 < (sheets[0] != sheets[1]).any(2).mean() < 0.2


@pytest.mark.parametrize("target", ["yolo", "coco"])
def test_when_the_first_label_arrives_the_other_photos_of_a_mask_dataset_are_no_backgrounds(project, target):
    for name in "ab":
        project.add(f"{name}.jpg", None)
        project.put(f"masks/{name}.png", png(values()))
    project.run("--format", target, "-n", 1)
    project.put("labels/a.txt", "0 0.5 0.5 0.2 0.2")
    assert "Waiting for a label file: 1 image (b.jpg)" in project.run("--format", target, "-n", 1)
    assert like_a_fresh_run(project, "--format", target, "-n", 1) and not set_aside(project)


def test_an_opaque_alpha_channel_stays_opaque(project):
    project.add("a.jpg")
    project.put("masks/a.png", png(Image.fromarray(values()).convert("RGBA")))
    project.run()
    assert {colour for mask in opened(project) for _, colour in mask.getcolors()} == {(0, 0, 0, 255), (2, 2, 2, 255)}
