"""Knowing what is done: what each event makes again, and what it leaves alone."""

import os
import shutil

import pytest
from helpers import BOX, rows
from output_helpers import (
    SPY_ON_OPEN,
    like_a_fresh_run,
    pairs,
    rewritten,
)


def test_a_run_with_nothing_new_opens_no_image(done):
    done.configure(SPY_ON_OPEN)
    names, text = rewritten(done)
    assert not names and "3 skipped" in text and "opened" in text and ".jpg" not in text and ".png" not in text


def test_an_edit_remakes_that_source_alone(done):
    done.put("labels/a.txt", BOX.replace("0 ", "1 ", 1))
    done.put("images/b.png", done.photo(kind="PNG"))
    assert rewritten(done)[0] == pairs("a", range(8)) | pairs("b", range(8), ".png") and like_a_fresh_run(done)


def test_an_edit_that_keeps_size_and_time_is_seen(done):
    before = (done.source / "labels/a.txt").stat()
    os.utime(done.put("labels/a.txt", "1" + BOX[1:]), ns=(before.st_atime_ns, before.st_mtime_ns))
    done.run()
    assert rows(done.output / "labels/a_4.txt")[0][0] == 1


def test_copying_the_dataset_to_another_place_remakes_nothing(done):
    shutil.copytree(done.source, done.folder / "moved", copy_function=shutil.copyfile)
    assert not rewritten(done, "--source", "moved")[0]


def test_an_image_waits_for_its_label_unless_it_is_a_background(done):
    done.add("late.jpg", label=None)
    done.put("labels/orphan.txt", BOX)
    done.put("labels/classes.txt", "car")
    names, text = rewritten(done)
    assert not names and "1 image (late.jpg)" in text and "1 orphan label" in text
    assert rewritten(done, "--unlabelled", "background")[0] == pairs("late", range(8))
    assert not rows(done.output / "labels/late_1.txt")
    done.put("labels/late.txt", BOX)
    assert rewritten(done)[0] == pairs("late", range(8)) and like_a_fresh_run(done)


def test_raising_n_makes_only_the_new_copies(done):
    assert rewritten(done, "-n", 9)[0] == pairs("a", [8, 9]) | pairs("b", [8, 9]) | pairs("sub/c", [8, 9])
    assert like_a_fresh_run(done, "-n", 9)


@pytest.mark.parametrize(("config", "why"), [("SEED = 5", "SEED"), ("RECIPE['fog']['p'] = 0.9", "RECIPE")])
def test_a_new_seed_or_recipe_remakes_all_and_says_why(done, config, why):
    done.configure(config)
    names, text = rewritten(done)
    assert len(names) == 48 and f"because {why} changed" in text and like_a_fresh_run(done)


def test_copies_above_a_lowered_n_are_not_trusted_after_an_edit(done):
    done.put("labels/a.txt", "1" + BOX[1:])
    done.run("-n", 2)
    assert rewritten(done)[0] == pairs("a", range(3, 8)) and like_a_fresh_run(done)


def test_a_rejection_is_reported_once_and_tried_again_when_the_file_changes(done):
    done.add("bad.jpg", label=BOX + "0 320 240 50 60")
    assert "labels/bad.txt: line 2: looks like pixel" in done.run(code=1)
    assert "pixel" not in done.run(code=1) and "pixel" in (done.output / "rejected.txt").read_text()
    assert len(done.images()) == 24
    done.put("labels/bad.txt", BOX)
    done.run()
    assert like_a_fresh_run(done)


@pytest.mark.parametrize("later", [False, True])
@pytest.mark.parametrize("names", [("a.jpg", "a_1.jpg"), ("a_1.jpg", "a.jpg"), ("a.jpg", "a.png"), ("a.jpg", "A.jpg")])
def test_sources_with_clashing_names_each_get_all_their_outputs(project, names, later):
    photos = [project.add(names[0]).read_bytes()]
    if later:
        project.run()
    first = project.files()
    photos.append(project.add(names[1]).read_bytes())
    assert "Renamed" in project.run()
    files = project.files()
    assert len({name.lower() for name in files}) == 32 and first.items() <= files.items()
    assert all(photo in files.values() for photo in photos)


def test_a_name_too_long_for_its_copies_costs_only_that_source(done):
    done.add("x" * 251 + ".jpg")
    done.add("fine.jpg")
    assert "too long" in done.run(code=1) and len(done.images()) == 32


def test_a_relabel_removes_the_trainers_label_cache(done):
    for name in ("labels.cache", "labels/sub.cache"):
        (done.output / name).write_bytes(b"old labels")
    done.put("labels/a.txt", "1" + BOX[1:])
    done.run()
    assert not list(done.output.rglob("*.cache"))
