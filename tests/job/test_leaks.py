"""Nothing that is held out reaches training: twins in a user's split, and near copies under --split."""

import os
import shutil
from collections import Counter

import cv2
import pytest
from helpers import encode, texture, video
from output_helpers import SPY_ON_OPEN, add_yaml_dataset, lose_journal, pairs, rewritten, saved_again, set_aside


def halved(pixels):
    return cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)


def split_of(project):
    """By each original's stem. Use it with -n 0."""
    return {name.rpartition("/")[2].rpartition(".")[0]: name.partition("/")[0] for name in project.images()}


def add_frames(project, prefix, frames, first=0):
    for number, frame in enumerate(frames, first):
        project.add(f"{prefix}{number}.jpg", image=encode(frame, quality=90))


@pytest.mark.parametrize("first", ["both", "train", "val"])
def test_a_training_photo_that_is_held_out_too_is_left_out_whichever_came_first(project, first):
    add_yaml_dataset(project)
    photo = encode(texture(99), quality=95)

    def add_val():
        project.add("val/held.jpg", image=photo)

    def add_train():
        project.add("train/same.jpg", image=photo)
        project.add("train/saved.jpg", image=saved_again(photo))
        project.add("train/small.png", image=encode(halved(texture(99)), "PNG"))

    for step, add in enumerate((add_val, add_train) if first == "val" else (add_train, add_val)):
        add()
        if step or first != "both":
            text = project.run("-n", 0)
    assert "held out: 3 photos (train/same.jpg = val/held.jpg" in text and not set_aside(project)
    assert split_of(project) == {"a": "train", "b": "train", "c": "train", "v": "val", "held": "val"}
    project.configure(SPY_ON_OPEN)
    assert not [line for line in project.run("-n", 0).splitlines() if line.endswith((".jpg", ".png"))]


def test_a_twin_comes_back_only_when_the_held_out_picture_has_left_the_output(project):
    add_yaml_dataset(project, val="vw")
    project.add("train/link.jpg").unlink()
    os.link(project.source / "images/val/v.jpg", project.source / "images/train/link.jpg")
    project.run("-n", 0)
    (project.source / "images/val/v.jpg").unlink()
    project.run("-n", 0)
    assert "link" not in split_of(project) and split_of(project)["v"] == "val"
    assert "Left out" not in project.run("-n", 0, "--prune")
    assert "v" not in split_of(project) and split_of(project)["link"] == "train"


def test_a_fixed_cameras_frames_stay_and_only_the_twin_among_them_goes(project):
    frames = video(60, pan=0)
    add_frames(project, "train/t", frames[:40])
    add_frames(project, "val/v", [*frames[40:], halved(frames[17])])
    project.run("-n", 0)
    assert {f"t{number}" for number in range(40)} - split_of(project).keys() == {"t17"}


def test_if_every_training_photo_is_held_out_too_train_is_kept_and_val_is_not(project):
    for number in range(3):
        for split in ("train", "val"):
            project.add(f"{split}/{split}{number}.jpg", image=encode(texture(number), quality=70 + len(split)))
    assert "leaves out val" in project.run("-n", 0) and set(split_of(project).values()) == {"train"}
    assert not rewritten(project, "-n", 0)[0] and "val:" not in (project.output / "data.yaml").read_text()


def test_split_keeps_each_video_and_each_photo_in_two_formats_together(project):
    for seed, length in enumerate([12, 9, 6, 5, 4, 3]):
        add_frames(project, f"video{seed}-", video(length, seed))
    for number in range(8):
        project.add(f"still{number}-a.jpg", image=encode(texture(number)))
        project.add(f"still{number}-b.png", image=encode(halved(texture(number)), "PNG"))
    assert "cut into runs" not in project.run("--split", "70/20/10", "-n", 0)
    add_frames(project, "video0-", video(15)[12:], first=12)
    project.run("-n", 0)
    groups = {(name.partition("-")[0], split) for name, split in split_of(project).items()}
    assert len(groups) == len(dict(groups)) == 14
    counts = Counter(split_of(project).values())
    assert counts["train"] > 35 and counts["val"] >= 9 and counts["test"] >= 4


def test_one_fixed_camera_is_cut_into_runs_and_twins_stay_together_even_so(project):
    frames = video(42, pan=0)
    add_frames(project, "f", frames[:39])
    project.add("f39.png", image=encode(halved(frames[2]), "PNG"))
    assert "cut into runs of consecutive names" in project.run("--split", "70/20/10", "-n", 0)
    assert [split_of(project)[f"f{number}"] for number in range(40)] == ["train"] * 27 + ["val"] * 8 + ["test"] * 4 + [
        "train"
    ]
    add_frames(project, "f", [frames[41], halved(frames[5])], first=40)
    project.run("-n", 0)
    assert (split_of(project)["f40"], split_of(project)["f41"]) == ("val", "train")


def test_split_group_replaces_near_copies_but_twins_stay_together(project):
    frames = video(24, pan=0)
    for part in range(6):
        add_frames(project, f"part{part}_", frames[4 * part : 4 * part + 4])
    for part in range(6):
        project.add(f"copy{part}.png", image=encode(halved(frames[4 * part]), "PNG"))
    assert "cut into runs" not in project.run("--split", "50/50", "--split-group", r"(part\d)_", "-n", 0)
    found = split_of(project)
    assert Counter(found.values()) == {"train": 15, "val": 15}
    assert all(len({found[f"copy{part}"], *(found[f"part{part}_{n}"] for n in range(4))}) == 1 for part in range(6))


def test_a_folder_that_becomes_held_out_loses_its_copies(project):
    for name in ("one/a.jpg", "two/b.jpg"):
        project.add(name)
    project.run()
    project.put("val.txt", "images/two/b.jpg")
    assert "have changed their split" in project.run()
    assert project.files().keys() == pairs("one/a", range(8)) | pairs("val/two/b", [0]) | {"data.yaml"}


def test_test_is_kept_when_val_is_a_copy_of_train(project):
    for number, splits in enumerate([("train", "val"), ("train", "val"), ("train", "test")]):
        for split in splits:
            project.add(f"{split}/{split}{number}.jpg", image=encode(texture(number)))
    assert "given only the train folder" in project.run("-n", 0)
    assert split_of(project) == {"train0": "train", "train1": "train", "test2": "test"}


def val_pictures(project):
    return set(project.files(project.output / "images/val").values())


def test_pictures_keep_their_splits_when_the_files_are_renumbered(project):
    add_frames(project, "p", map(texture, range(8)))
    project.run("--split", "50/50", "-n", 0)
    held_out = val_pictures(project)
    add_frames(project, "p", map(texture, [8, *range(8)]))
    project.run("-n", 0)
    assert held_out <= val_pictures(project) and len(project.images()) == 9


@pytest.mark.parametrize("names", [["a", "a_2", "b", "b_2", "c", "c_2"], list("fedcba")])
def test_pictures_keep_their_splits_when_the_journal_is_lost_and_names_clash_or_change(project, names):
    for number, name in enumerate(["a", "a_2", "b", "b_2", "c", "c_2"]):
        project.add(f"{name}.jpg", image=encode(texture(number)))
    project.run("--split", "50/50", "-n", 0)
    held_out = val_pictures(project)
    lose_journal(project)
    shutil.rmtree(project.source)
    for number, name in enumerate(names):
        project.add(f"{name}.jpg", image=encode(texture(number)))
    project.run("--split", "50/50", "-n", 0, "--seed", 3)
    assert val_pictures(project) == held_out and len(project.images()) == 6


def test_four_versions_of_a_frame_stay_together_when_a_fixed_camera_is_cut_and_every_split_is_filled(project):
    for number, frame in enumerate(video(10, pan=0)):
        for folder, pixels in (("full", frame), ("small", halved(frame))):
            project.add(f"{folder}/{folder}{number}.jpg", image=encode(pixels))
            project.add(f"{folder}-png/{folder}png{number}.png", image=encode(pixels, "PNG"))
    project.run("--split", "60/20/20", "-n", 0)
    splits = split_of(project)
    assert len({(name[-1], split) for name, split in splits.items()}) == 10
    assert Counter(splits.values()) == {"train": 24, "val": 8, "test": 8}


@pytest.mark.parametrize("lines", ["c.jpg\n", "filename,width\nc.jpg,96\n"])
def test_a_csv_list_holds_photos_out(project, lines):
    for name in "abc":
        project.add(f"{name}.jpg")
    project.put("val.csv", lines)
    project.run("-n", 0)
    assert split_of(project) == {"a": "train", "b": "train", "c": "val"}
