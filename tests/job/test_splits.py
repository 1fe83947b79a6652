"""Splits that do not leak, and class balance."""

import re
import shutil
from collections import Counter, defaultdict

import pytest
import yaml
from helpers import BOX, rows, wait_until
from output_helpers import lose_journal, saved_again


def splits_of(project):
    """For each source, the splits that it has outputs in."""
    found = defaultdict(set)
    for name in project.images():
        split, file = name.split("/")
        found[re.sub(r"(_\d)?\.jpg", "", file)].add(split)
    assert all(len(places) == 1 for places in found.values()), found
    return {name: places.pop() for name, places in found.items()}


def move_a_to_val(project):
    for path in ("images/{}/a.jpg", "labels/{}/a.txt"):
        (project.source / path.format("train")).rename(project.source / path.format("val"))


def test_no_source_is_ever_in_two_splits_across_polls_and_restarts(project):
    for index in range(20):
        project.add(f"p{index}.jpg")
    project.put("classes.txt", "car\r\nbus\r\n")
    project.configure("POLL_SECONDS = 0.01")
    process = project.start("--split", "70/20/10", "-n", 2)
    project.wait_for_polls()
    known = splits_of(project)
    assert Counter(known.values()) == {"train": 14, "val": 4, "test": 2} and len(project.images()) == 14 * 3 + 6
    for index in range(20, 30):
        project.add(f"p{index}.jpg")
        project.wait_for_polls()
    process.kill()
    assert known.items() <= splits_of(project).items()
    assert Counter(splits_of(project).values()) == {"train": 21, "val": 6, "test": 3}

    for step, flags in enumerate([[], ["--split", "40/60", "--seed", 3], ["--rebuild"], ["--split", "70/20/10"]]):
        known = splits_of(project)
        project.add(f"later{step}.jpg")
        project.add("p3.jpg")
        if step == 3:
            shutil.rmtree(project.output / ".yolo-augment")
        project.run("-n", 2, *flags)
        assert known.items() < splits_of(project).items()
    assert yaml.safe_load((project.output / "data.yaml").read_text())["names"] == {0: "car", 1: "bus"}


def test_frames_of_a_video_and_identical_files_stay_together(project):
    for video in range(6):
        project.add(f"video{video}-0.jpg")
        twin = project.add(f"still{video}.jpg").read_bytes()
        project.add(f"twin{video}.jpg", image=twin)
    project.run("--split", "50/50", "--split-group", r"(video\d)-", "-n", 1)
    for video in range(6):
        project.add(f"video{video}-1.jpg")
        project.add(f"video{video}-2.jpg")
    project.run("-n", 1)
    found = splits_of(project)
    for video in range(6):
        assert len({found[f"video{video}-{frame}"] for frame in range(3)}) == 1
        assert found[f"still{video}"] == found[f"twin{video}"]


def test_splitting_an_output_that_was_flat_moves_it(project):
    for index in range(5):
        project.add(f"p{index}.jpg")
    project.run("-n", 1)
    project.run("-n", 1, "--split", "80/20")
    assert Counter(splits_of(project).values()) == {"train": 4, "val": 1}


def test_split_is_refused_where_the_source_has_its_own(project):
    project.add("val/a.jpg")
    assert "of its own" in project.run("--split", "80/20", code=2)


def test_a_photo_moved_from_train_to_val_leaves_no_copy_behind(project):
    for name in ("train/a.jpg", "train/b.jpg", "val/c.jpg"):
        project.add(name)
    project.run()
    move_a_to_val(project)
    project.run()
    assert splits_of(project) == {"a": "val", "b": "train", "c": "val"}


@pytest.mark.parametrize(
    ("train", "val", "said", "expected"),
    [
        ("a b", "b c", "two splits", {"a": "train", "b": "val", "c": "val"}),
        ("a b c", "a b c", "leaves out val.", {"a": "train", "b": "train", "c": "train"}),
    ],
)
def test_a_source_listed_in_two_splits_is_reported_and_kept_in_one(project, train, val, said, expected):
    for name in "abc":
        project.add(f"{name}.jpg")
    project.put("data.yaml", "train: train.txt\nval: val.txt\n")
    for lists in (("a b", "c"), (train, val)):
        for split, names in zip(("train", "val"), lists):
            project.put(f"{split}.txt", "".join(f"./images/{name}.jpg\n" for name in names.split()))
        text = project.run()
    assert said in text and splits_of(project) == expected


def test_balance_favours_rare_classes_up_to_a_cap_and_arrivals_remake_nothing(project):
    for index in range(36):
        project.add(f"common{index}.jpg")
    for index in range(9):
        project.add(f"fewer{index}.jpg", "1" + BOX[1:])
    project.add("rare0.jpg", "2" + BOX[1:])
    project.add("empty0.jpg", "")
    project.put("classes.txt", "car\nbus\ntram")
    project.configure("BALANCE_CAP = 3")
    text = project.run("--balance", "-n", 3)
    made = Counter(re.match(r"\D+\d+", name)[0] for name in project.images())
    assert [made[f"{kind}0"] for kind in ("common", "fewer", "rare", "empty")] == [4, 5, 12, 4]
    written = Counter(row[0] for path in project.output.glob("labels/*.txt") for row in rows(path))
    for number, (name, before) in enumerate([("car", 36), ("bus", 9), ("tram", 1)]):
        assert re.search(rf"^{name} +{before} +\S+% +{written[number]} ", text, re.M)

    before = project.times()
    for index in range(1, 30):
        project.add(f"rare{index}.jpg", "2" + BOX[1:])
    text = project.run("--balance", "-n", 3)
    assert before.items() < project.times().items() and "29 sources, 87 copies" in text and "leftover" not in text


def test_an_output_with_only_a_train_folder_can_be_split(project):
    for index in range(5):
        project.add(f"train/p{index}.jpg")
    project.run("-n", 1)
    project.run("-n", 1, "--split", "80/20")
    assert Counter(splits_of(project).values()) == {"train": 4, "val": 1}


def test_a_split_is_not_undone_by_a_lost_journal_or_a_late_pattern(project):
    for index in range(6):
        project.add(f"video-{index}.jpg")
    project.run("--split", "50/50")
    before = project.files()
    assert "in two splits" in project.run("--split-group", "(.*)-", code=2)
    shutil.rmtree(project.output / ".yolo-augment")
    assert "give --split again" in project.run(code=2) and project.files() == before


def test_a_half_copied_photo_ends_in_the_split_of_its_twin(project):
    photo = project.add("a.jpg").read_bytes()
    project.add("twin.jpg", image=photo[:900])
    project.run("--split", "50/50", code=1)
    project.put("images/twin.jpg", photo)
    project.run()
    assert splits_of(project)["a"] == splits_of(project)["twin"]


def test_an_interrupted_photo_that_moves_to_val_leaves_no_copy_behind(project):
    project.add("train/a.jpg", image=project.photo((1600, 1200)))
    project.add("val/b.jpg")
    process = project.start("-n", 900)
    wait_until((project.output / "images/train/a_1.jpg").exists)
    process.terminate()
    process.wait()
    move_a_to_val(project)
    project.run()
    assert splits_of(project) == {"a": "val", "b": "val"}


@pytest.mark.parametrize("split", ["train", "val"])
def test_a_split_that_vanishes_is_not_pruned_and_stays_in_the_yaml(project, split):
    for name in ("train", "val"):
        project.add(f"{name}.jpg", images=f"{name}/images", labels=f"{name}/labels")
    project.run()
    before = project.files()
    shutil.rmtree(project.source / split)
    assert "Nothing is pruned" in project.run("--prune") and project.files() == before


def test_a_photo_that_was_saved_again_keeps_its_split_after_a_lost_journal(project):
    photos = [project.add(f"p{index}.jpg") for index in range(10)]
    project.run("--split", "50/50", "-n", 0)
    before = splits_of(project)
    lose_journal(project)
    for photo in photos:
        photo.write_bytes(saved_again(photo.read_bytes()))
    project.run("--split", "50/50", "-n", 0, "--seed", 1)
    assert splits_of(project) == before


def test_held_out_photos_do_not_count_towards_the_balance_of_an_arrival(project):
    for index in range(8):
        project.add(f"train/common{index}.jpg")
        project.add(f"val/rare{index}.jpg", "1" + BOX[1:])
    project.run("--balance", "-n", 3)
    project.add("train/rare.jpg", "1" + BOX[1:])
    assert "1 source, 7 copies" in project.run("--balance", "-n", 3)
