"""What training can see is never known to be wrong, and a missing label is not an empty one."""

import re
import shutil

import pytest
from helpers import BOX
from output_helpers import (
    add_yaml_dataset,
    like_a_fresh_run,
    lose_journal,
    pairs,
    rewritten,
    saved_again,
    set_aside,
)


@pytest.mark.parametrize("lost", ["images", "labels", "both"])
@pytest.mark.parametrize("emptied", [False, True])
def test_a_missing_or_empty_source_never_prunes(done, lost, emptied):
    before = done.files()
    for folder in ("images", "labels") if lost == "both" else (lost,):
        shutil.rmtree(done.source / folder)
        if emptied:
            (done.source / folder).mkdir()
    assert "Nothing is pruned" in done.run("--prune", "--unlabelled", "background") and done.files() == before


def test_forgetting_the_label_kind_prunes_nothing(project):
    project.add("a.jpg", "0 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3")
    project.add("b.jpg", "")
    project.run("--label-kind", "obb")
    assert "8 leftover images" in project.run("--prune", code=1) and len(project.images()) == 16


def move(project, old, new, with_label=True):
    for kind, suffix in (("images", ".jpg"), ("labels", ".txt"))[: 2 if with_label else 1]:
        (project.source / kind / new).parent.mkdir(parents=True, exist_ok=True)
        (project.source / kind / f"{old}{suffix}").rename(project.source / kind / f"{new}{suffix}")


@pytest.mark.parametrize(("name", "content"), [("labels/a.txt", "0 320 240 50 60"), ("images/a.jpg", "not an image")])
def test_a_source_that_changes_and_is_rejected_has_its_outputs_set_aside(done, name, content):
    before = done.files()
    done.put(name, content)
    done.run(code=1)
    assert set_aside(done) == {name: before[name] for name in pairs("a", range(8))} and len(done.images()) == 16


def test_a_rejection_by_a_limit_removes_nothing_even_if_the_files_were_touched(done):
    before = done.files()
    (done.source / "images/a.jpg").touch()
    done.configure("MAX_MEGAPIXELS = 0.001")
    done.run("--prune", code=1)
    assert before.items() < done.files().items() and not set_aside(done)


def test_copies_above_a_lowered_n_go_when_their_label_changes(done):
    done.put("labels/a.txt", "1" + BOX[1:])
    done.run("-n", 2)
    assert {name for name in done.files() if "/a" in name} == pairs("a", range(3))


@pytest.mark.parametrize("saved", [False, True])
@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_a_photo_moved_to_val_leaves_train(project, saved, journal):
    add_yaml_dataset(project)
    project.run()
    move(project, "train/a", "val/a")
    if saved:
        project.put("images/val/a.jpg", saved_again((project.source / "images/val/a.jpg").read_bytes()))
    if journal == "lost":
        lose_journal(project)
    project.run()
    assert like_a_fresh_run(project) and bool(set_aside(project)) == (saved or journal == "lost")


@pytest.mark.parametrize("journal", ["kept", "lost"])
def test_a_photo_moved_to_val_leaves_train_before_its_label_follows(project, journal):
    add_yaml_dataset(project)
    project.run()
    if journal == "lost":
        lose_journal(project)
    move(project, "train/a", "val/a", with_label=False)
    assert "Waiting for a label file: 1 image (val/a.jpg)" in project.run()
    assert set_aside(project).keys() == pairs("train/a", range(8))


def test_a_renamed_photo_keeps_its_split_and_has_one_set_of_outputs(project):
    for index in range(8):
        project.add(f"p{index}.jpg")
    project.run("--split", "50/50", "-n", 1)
    before = project.images()
    for index in range(8):
        move(project, f"p{index}", f"renamed{7 - index}")
    project.run("-n", 1)
    assert project.images() == {re.sub(r"p(\d)", lambda found: f"renamed{7 - int(found[1])}", name) for name in before}
    assert not set_aside(project)


def test_a_deleted_sources_outputs_stay_unless_a_class_that_they_use_changes(project):
    add_yaml_dataset(project, "[cat, dog, fox]")
    project.put("labels/train/b.txt", "2" + BOX[1:])
    project.run()
    for stem in "ab":
        (project.source / f"images/train/{stem}.jpg").unlink()
    add_yaml_dataset(project, "[Cat, dog, fox, owl]", "", "")
    project.run()
    assert not set_aside(project)
    add_yaml_dataset(project, "[dog, cat, fox, owl]", "", "")
    project.run()
    assert set_aside(project).keys() == pairs("train/a", range(8)) and "train/b_1.jpg" in project.images()


def test_nothing_is_removed_while_a_folder_at_any_depth_looks_unmounted(project):
    add_yaml_dataset(project)
    project.add("train/site/cam/x.jpg")
    project.run()
    before = project.images()
    shutil.rmtree(project.source / "images/train/site/cam")
    add_yaml_dataset(project, "[dog, cat]", "", "")
    text = project.run("--prune")
    assert "Nothing is pruned" in text and "Do not train yet" in text and project.images() == before
    (project.source / "images/train/site").rmdir()
    project.run()
    assert set_aside(project).keys() == pairs("train/site/cam/x", range(8))


@pytest.mark.parametrize("label", [BOX, ""])
@pytest.mark.parametrize("unlabelled", ["wait", "background"])
def test_a_vanished_label_leaves_its_outputs_and_the_source_waits(project, label, unlabelled):
    add_yaml_dataset(project)
    project.put("labels/train/a.txt", label)
    project.run()
    before = project.times()
    (project.source / "labels/train/a.txt").unlink()
    assert "Waiting for a label file: 1 image (train/a.jpg)" in project.run("--unlabelled", unlabelled, "--prune")
    assert project.times() == before
    if label:
        lose_journal(project)
        assert "Waiting" in project.run("--unlabelled", unlabelled) and project.times() == before


@pytest.mark.parametrize("settled_by", ["an empty file", "the flag"])
def test_only_the_first_pass_takes_photos_with_no_label_as_backgrounds(project, settled_by):
    add_yaml_dataset(project)
    project.add("train/early.jpg", None)
    project.run()
    project.add("train/late.jpg", None)
    text = project.run()
    assert "Waiting for a label file: 1 image (train/late.jpg)" in text and "train/early_1.jpg" in project.images()
    lose_journal(project)
    assert "Waiting for a label file: 1 image (train/late.jpg)" in project.run()
    if settled_by == "an empty file":
        project.put("labels/train/late.txt", "")
    flags = ["--unlabelled", "background"] if settled_by == "the flag" else []
    assert rewritten(project, *flags)[0] == pairs("train/late", range(8))


def test_a_renamed_photo_whose_label_has_not_followed_never_becomes_a_background(done):
    move(done, "a", "new", with_label=False)
    for _ in range(2):
        assert "Waiting for a label file: 1 image (new.jpg)" in done.run("--prune", "--unlabelled", "background")
    assert pairs("a", range(8)) < done.files().keys()


def test_a_deleted_duplicate_leaves_once_the_live_photo_has_other_labels(done):
    done.add("copy.jpg", image=(done.source / "images/a.jpg").read_bytes())
    done.run()
    (done.source / "images/a.jpg").unlink()
    done.run()
    assert "a_1.jpg" in done.images()
    done.put("labels/copy.txt", "1" + BOX[1:])
    done.run()
    assert "copy_1.jpg" in done.images() and pairs("a", range(8)).isdisjoint(done.files())


def test_outputs_that_use_a_class_that_was_removed_leave(project):
    add_yaml_dataset(project, "[cat, dog, fox]")
    project.put("labels/train/b.txt", "2" + BOX[1:])
    project.run()
    add_yaml_dataset(project, "[cat, dog]", "", "")
    project.run(code=1)
    assert set_aside(project).keys() == pairs("train/b", range(8))


def test_after_a_lost_journal_a_changed_and_rejected_source_still_loses_its_outputs(done):
    lose_journal(done)
    done.put("labels/a.txt", "dog 0.2 0.2 0.1 0.1")
    done.run(code=1)
    assert set_aside(done).keys() == pairs("a", range(8))


def test_after_a_lost_journal_a_deleted_sources_outputs_still_leave_when_their_class_changes(project):
    add_yaml_dataset(project)
    project.run()
    lose_journal(project)
    (project.source / "images/train/a.jpg").unlink()
    add_yaml_dataset(project, "[dog, cat]", "", "")
    project.run()
    assert pairs("train/a", range(8)) <= set_aside(project).keys() and "train/a.jpg" not in project.images()


def test_after_a_lost_journal_a_read_error_removes_nothing(done):
    lose_journal(done)
    (done.source / "labels/a.txt").touch()
    done.configure(
        "import sys\n"
        "def fail(event, args):\n"
        "    if event == 'open' and str(args[0]).endswith('data/images/a.jpg'): raise OSError(5, 'I/O error')\n"
        "sys.addaudithook(fail)"
    )
    assert "I/O error" in done.run(code=1) and not set_aside(done)
