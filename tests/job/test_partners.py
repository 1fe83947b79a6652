"""Mosaic and copy-paste take pixels from train only, whatever changes."""

import numpy as np
import pytest
from helpers import FAST_POLLS, as_trainer_reads, encode, texture
from output_helpers import lose_journal, rewritten

RECIPE = 'RECIPE = {"mosaic": {"p": 1}, "copy_paste": {"p": 1}}\n'
LABEL = "0 0.5 0.5 0.6 0.6"


def photo(number, red=False):
    """Only a red one has any colour."""
    grey = texture(number, (96, 64))[..., :1] // 2
    return encode(np.uint8(grey + (np.array([150, 0, 0]) if red else np.zeros(3))), quality=95)


def red_in_train(project):
    images = {
        name: as_trainer_reads(data).astype(int)
        for name, data in project.files(project.output / "images/train").items()
    }
    return {name for name, rgb in images.items() if (rgb[..., 0] - rgb[..., 1]).max() > 40}


@pytest.fixture
def mixed(project):
    for number in range(4):
        project.add(f"train/{number}.jpg", LABEL, photo(number))
    project.add("val/v.jpg", LABEL, photo(20, red=True))
    project.configure(RECIPE + FAST_POLLS)
    return project


def move(project, old, new):
    for kind, suffix in (("labels", "txt"), ("images", "jpg")):
        (project.source / f"{kind}/{old}.{suffix}").rename(project.source / f"{kind}/{new}.{suffix}")


def test_no_held_out_pixel_reaches_train_across_polls_and_changes_of_split(mixed, device):
    mixed.add("train/red.jpg", LABEL, photo(21, red=True))
    mixed.start("--device", device, "-n", 3)
    mixed.wait_for_polls(1)
    assert any(not name.startswith("red") for name in red_in_train(mixed))
    move(mixed, "train/red", "val/red")
    mixed.wait_for_polls(3)
    assert not red_in_train(mixed) and len(mixed.images()) == 4 * 4 + 2


@pytest.mark.parametrize(
    "change", ["twin arrives in val", "deleted", "edited", "journal lost", "hosts deleted", "lower N"]
)
def test_a_partner_takes_its_copies_with_it(mixed, change):
    red = mixed.add("train/red.jpg", LABEL, photo(21, red=True))
    mixed.run("-n", 4)
    if change == "twin arrives in val":
        mixed.add("val/twin.png", LABEL, encode(as_trainer_reads(red.read_bytes()), "PNG"))
    elif change == "deleted":
        red.unlink()
    elif change == "edited":
        red.write_bytes(photo(21))
    else:
        move(mixed, "train/red", "val/red")
    if change == "journal lost":
        lose_journal(mixed)
    if change == "hosts deleted":
        for number in range(3):
            (mixed.source / f"images/train/{number}.jpg").unlink()
    if change == "lower N":
        mixed.configure("")
    mixed.run("-n", 1 if change == "lower N" else 4)
    assert {name[:3] for name in red_in_train(mixed)} == ({"red"} if change == "deleted" else set())


def test_new_arrivals_remake_nothing_and_a_missing_copy_comes_back_the_same(mixed):
    mixed.run("-n", 2)
    before = mixed.files()["images/train/0_2.jpg"]
    (mixed.output / "images/train/0_2.jpg").unlink()
    mixed.add("train/new.jpg", LABEL, photo(9))
    written, _ = rewritten(mixed, "-n", 2)
    assert {name for name in written if "new" not in name} == {"images/train/0_2.jpg", "labels/train/0_2.txt"}
    assert mixed.files()["images/train/0_2.jpg"] == before


def test_partners_come_from_the_train_that_split_makes(project):
    for number in range(12):
        project.add(f"{number}.jpg", f"{number} 0.5 0.5 0.9 0.9", photo(number))
    project.configure(RECIPE)
    project.run("--split", "50/50", "-n", 3)
    labels = project.files(project.output / "labels/train")
    assert {line.split()[0] for text in labels.values() for line in text.decode().splitlines()} == {
        name[:-4] for name in labels if "_" not in name
    }


def test_a_damaged_partner_costs_only_itself(mixed):
    mixed.add("train/cut.jpg", LABEL, photo(5)[:900])
    assert "1 rejected" in mixed.run("-n", 3, code=1) and len(mixed.images()) == 4 * 4 + 1
