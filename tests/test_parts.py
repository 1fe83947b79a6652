"""Tiles and resized photos."""

import json

import cv2
import numpy as np
import pytest
from helpers import as_trainer_reads, default_settings, encode, rows, texture, wait_until
from hypothesis import given
from hypothesis import strategies as st
from marker_helpers import box_error, marker_photo, outputs, squircle
from output_helpers import add_yaml_dataset, like_a_fresh_run, lose_journal, rewritten, saved_again, set_aside

from yolo_augment.parts import PartOptions, frames_for


def sizes(project):
    return {as_trainer_reads(data).shape[1::-1] for data in project.files(project.output / "images").values()}


@given(st.integers(10, 3000), st.integers(32, 700), st.floats(0, 0.9), st.floats(0, 1))
def test_an_object_no_larger_than_the_overlap_is_whole_in_some_tile(width, tile, overlap, place):
    cuts = [
        frame.cut
        for frame in frames_for((width, 10), default_settings(tile=tile, tile_overlap=overlap).options(PartOptions))
    ]
    extent = min(width, tile * overlap)
    left = place * (width - extent)
    assert any(cut.left <= left and left + extent <= cut.left + tile + 1e-6 for cut in cuts)
    assert len(set(cuts)) == len(cuts) and cuts[-1].left + tile == max(width, tile)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--tile", 200, "--max-size", 150], {(200, 200), (150, 150)}),
        (["--tile", 320, "--resize", 200], {(200, 200)}),
        (["--resize", "200x160"], {(200, 160)}),
        (["--resize", "200x160", "--resize-mode", "stretch"], {(200, 160)}),
        (["--resize", "200x160", "--resize-mode", "crop"], {(200, 160)}),
        (["--resize", 240], {(240, 135), (135, 240)}),
    ],
)
def test_markers_lie_within_a_pixel_of_their_boxes_at_exactly_the_size(project, device, flags, expected):
    for index, (size, box) in enumerate([((480, 270), (0.24, 0.45, 0.12, 0.2)), ((101, 180), (0.5, 0.55, 0.3, 0.2))]):
        project.add(f"m{index}.jpg", "0 {} {} {} {}".format(*box), marker_photo(size, [squircle(*box)]))
    project.configure('RECIPE = {"quarter_turn": {"p": 0.5}, "affine": {"p": 1, "scale": (0.9, 1), "rotate": (0, 0)}}')
    project.run("--device", device, "-n", 3, *flags)
    assert sizes(project) == expected
    found = [box_error(bright, size, box) for bright, size, labels in outputs(project, "*") for _, *box in labels]
    whole = [error for error, at_edge in found if not at_edge]
    assert len(whole) >= 5 and max(whole) <= 1


def test_a_tile_has_the_pixels_and_mask_of_its_place_and_labels_each_clear_part(project):
    photo, mask = texture(1, (480, 320)), np.indices((320, 480)).sum(0).astype(np.uint8)
    project.add("sub/a.png", "0 0.5 0.5 0.98 0.98\n1 0.1 0.1 0.002 0.002", encode(photo, "PNG"))
    project.put("masks/sub/a.png", encode(mask, "PNG"))
    project.run("--tile", 100, "-n", 0)
    names = {f"sub/a_x{x}_y{y}.jpg" for x in (0, 80, 160, 240, 320, 380) for y in (0, 80, 160, 220)}
    files = project.files()
    assert project.images() == names and all(files[f"labels/{name[:-4]}.txt"].startswith(b"0 ") for name in names)
    assert cv2.PSNR(as_trainer_reads(files["images/sub/a_x380_y80.jpg"]), photo[80:180, 380:].copy()) > 36
    assert (cv2.imread(str(project.output / "masks/sub/a_x380_y80.png"), 0) == mask[80:180, 380:]).all()
    assert len(rows(project.output / "labels/sub/a_x0_y0.txt")) == 2  # an object of one pixel stays


def test_only_the_empty_tiles_of_labelled_training_photos_are_thinned(project):
    for name, label in (("train/a", "0 0.1 0.1 0.1 0.1"), ("train/empty", ""), ("val/v", "0 0.1 0.1 0.1 0.1")):
        project.add(f"{name}.jpg", label, project.photo((320, 320)))
    counts = []
    for fraction in (0.5, 0):
        project.run("--tile", 64, "--tile-overlap", 0, "--keep-empty-tiles", fraction, "-n", 1)
        counts.append(
            [
                sum(name.startswith(f"{stem}_x") for name in project.images())
                for stem in ("train/a", "train/empty", "val/v")
            ]
        )
    assert 12 < counts[0][0] < 40 and counts[0][1:] == [50, 25] and counts[1] == [2, 50, 25]
    assert not set_aside(project)


def test_shrinking_is_antialiased(project):
    project.add("a.png", image=encode(np.tile(np.array([0, 255, 0], np.uint8), (300, 300)), "PNG"))
    project.run("--resize", 150, "-n", 0)
    assert np.ptp(as_trainer_reads(project.files()["images/a.jpg"])) < 12


def test_each_change_of_preparation_leaves_what_a_fresh_run_would(done):
    for flags in (["--tile", 48], ["--resize", 32], ["--tile", 64, "-n", 1], ["--tile", 64, "-n", 2], []):
        done.run(*flags)
        assert like_a_fresh_run(done, *flags) and not set_aside(done)
        text = done.run(*flags)
        assert "0 copies, 3 skipped" in text and "no known source" not in text


def test_a_deleted_tile_is_made_again_and_prune_goes_by_copies(project):
    project.add("a.jpg")
    project.run("--tile", 64, "-n", 2)
    (project.output / "images/a_x32_y0_2.jpg").unlink()
    assert rewritten(project, "--tile", 64, "-n", 2)[0] == {"images/a_x32_y0_2.jpg", "labels/a_x32_y0_2.txt"}
    project.run("--tile", 64, "-n", 1, "--prune")
    assert project.images() == {"a_x0_y0.jpg", "a_x32_y0.jpg", "a_x0_y0_1.jpg", "a_x32_y0_1.jpg"}


def test_a_killed_run_knows_its_tiles(project):
    project.fill(30)
    process = project.start("--tile", 64, "-n", 1)
    wait_until(lambda: any(project.output.glob("images/*_1.jpg")))
    process.kill()
    process.wait()
    project.run("--tile", 128, "-n", 0)
    assert like_a_fresh_run(project, "--tile", 128, "-n", 0) and not set_aside(project)


def test_a_photos_tiles_share_its_split_also_after_a_lost_journal(project):
    for number in range(10):
        project.add(f"p{number}.jpg")
    for seed in (0, 1):
        project.run("--tile", 64, "-n", 1, "--split", "50/50", "--seed", seed)
        assert len({name.partition("_")[0] for name in project.images()}) == 10
        lose_journal(project)


def test_a_deleted_photo_whose_tiles_are_in_val_keeps_its_twin_out_of_train(project):
    add_yaml_dataset(project, val="vw")
    project.run("--tile", 64, "-n", 0)
    held_out = project.source / "images/val/v.jpg"
    twin = saved_again(held_out.read_bytes())
    held_out.unlink()
    project.run("--tile", 64, "-n", 0)
    project.add("train/twin.jpg", image=twin)
    project.run("--tile", 64, "-n", 0)
    assert len({name.partition("_")[0] for name in project.images()} & {"val/v", "train/twin"}) == 1


def test_coco_output_lists_each_tile(project):
    project.add("a.jpg", "0 0.1 0.5 0.1 0.25")
    project.run("--tile", 64, "-n", 0, "--format", "coco")
    coco = json.loads(project.files()["annotations/train.json"])
    assert [(image["file_name"], image["width"]) for image in coco["images"]] == [
        ("a_x0_y0.jpg", 64),
        ("a_x32_y0.jpg", 64),
    ]
    assert [each["bbox"] for each in coco["annotations"]] == [pytest.approx([4.8, 24, 9.6, 16], abs=0.1)]


def test_labels_and_masks_end_where_a_tile_meets_its_letterbox(project):
    project.add("a.jpg", "0 0.5 0.5 0.9 0.9", project.photo((192, 64)))
    project.put("masks/a.png", encode(np.ones((64, 192), np.uint8), "PNG"))
    project.run("--tile", 64, "--tile-overlap", 0, "--resize", "128x64", "-n", 0)
    assert rows(project.output / "labels/a_x64_y0.txt") == [pytest.approx([0, 0.5, 0.5, 0.5, 0.9], abs=1e-4)]
    assert cv2.boundingRect(cv2.imread(str(project.output / "masks/a_x64_y0.png"), 0)) == (32, 0, 64, 64)
