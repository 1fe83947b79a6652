"""Nothing that a user wrote is destroyed, and no write goes through a link."""

import os
import shutil

import pytest
import yaml
from helpers import BOX
from output_helpers import (
    add_yaml_dataset,
    cut_power,
    edit,
    like_a_fresh_run,
    pairs,
    rewritten,
    saved_again,
    set_aside,
    visible,
)

CORRECTION = b"1 0.1 0.1 0.05 0.05\n"


@pytest.mark.parametrize("change", ["--rebuild", "--seed=1", "source"])
def test_edits_stay_until_their_copy_is_made_again_and_are_then_set_aside(done, change):
    files = done.files()
    edits = {
        "labels/a_1.txt": CORRECTION,
        "labels/a_2.txt": b"1" + files["labels/a_2.txt"][1:],
        "labels/a_3.txt": b"",
        "images/a.jpg": saved_again(files["images/a.jpg"]),
    }
    for name, content in edits.items():
        edit(done, name, content)
    assert not rewritten(done)[0] and not rewritten(done)[0]
    flags = [change] if change != "source" else []
    if change == "source":
        done.put("labels/a.txt", BOX + "2 0.2 0.2 0.1 0.1")
    assert "Set aside 4 files" in done.run(*flags)
    assert set_aside(done) == edits and like_a_fresh_run(done, *flags)


def test_an_edit_that_keeps_size_and_times_is_kept_too(done):
    cut_power(done.output / "labels/a_1.txt", lambda data: b"1" + data[1:])
    assert not rewritten(done)[0]
    done.run("--rebuild")
    assert list(set_aside(done)) == ["labels/a_1.txt"]


def test_an_edit_outlives_the_loss_of_the_other_file_of_its_pair(done):
    edit(done, "labels/a_1.txt", CORRECTION)
    (done.output / "images/a_1.jpg").unlink()
    assert rewritten(done)[0] == {"images/a_1.jpg"} and not set_aside(done)


def test_what_is_set_aside_never_replaces_an_earlier_one(done):
    for seed in (1, 2, 3):
        edit(done, "labels/a_1.txt", b"version %d" % seed)
        done.run("--seed", seed)
    assert set_aside(done) == {f"{top}labels/a_1.txt": b"version %d" % n for n, top in enumerate(["", "2/", "3/"], 1)}


def test_a_copied_output_is_not_edited(done):
    done.output.rename(done.folder / "first")
    shutil.copytree(done.folder / "first", done.output, copy_function=shutil.copyfile)
    assert not rewritten(done)[0]
    done.run("--seed", 1)
    assert not set_aside(done)


def test_strangers_in_the_way_are_set_aside_and_others_are_left(done):
    strangers = {"images/d_1.png": done.photo(kind="PNG"), "labels/d_1.txt": CORRECTION, "images/a_8.jpg": b"mine"}
    strangers |= {"images/d_2.jpg/inside": b"a folder", "labels/new": b"a file", "rejected.txt": b"my notes"}
    for name, content in (strangers | {"images/holiday.jpg": b"apart"}).items():
        done.put(f"../data-processed/{name}", content)
    done.add("d.jpg")
    done.add("new/e.jpg")
    assert "holiday.jpg" in done.run("-n", 8)
    (done.output / "images/holiday.jpg").unlink()
    assert set_aside(done) == strangers and like_a_fresh_run(done, "-n", 8)


def test_prune_deletes_our_leftovers_and_sets_edited_ones_aside(done):
    (done.source / "images/b.png").unlink()
    edit(done, "labels/b_2.txt", CORRECTION)
    assert "12 leftover images" in done.run("-n", 5) and len(done.images()) == 24
    assert "Pruned 12" in done.run("-n", 5, "--prune")
    assert set(visible(done)) == pairs("a", range(6)) | pairs("sub/c", range(6))
    assert set_aside(done) == {"labels/b_2.txt": CORRECTION}


def test_an_edited_data_yaml_stays_until_the_classes_change(project):
    add_yaml_dataset(project)
    project.run()
    mine = edit(project, "data.yaml", (project.output / "data.yaml").read_bytes() + b"cache: true\n")
    project.add("train/d.jpg")
    assert "data.yaml" not in rewritten(project)[0]
    add_yaml_dataset(project, "[dog, cat]", "", "")
    project.run()
    assert set_aside(project) == {"data.yaml": mine}
    assert yaml.safe_load((project.output / "data.yaml").read_text())["names"] == {0: "dog", 1: "cat"}


@pytest.mark.parametrize("linked", [("images/val", "labels/val"), ("images/val/v.jpg", "labels/val/v.txt")])
@pytest.mark.parametrize("later", [False, True])
def test_a_link_to_the_source_is_set_aside_and_not_written_through(project, linked, later):
    add_yaml_dataset(project)
    project.put("labels/val/v.txt", "0 0.95 0.5 0.3 0.3")
    if later:
        project.run()
    for name in linked:
        path = project.output / name
        shutil.rmtree(path) if path.is_dir() else path.unlink(missing_ok=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.symlink_to(project.source / name)
    sources = project.files(project.source)
    for seed in (1, 2):
        edit(project, "labels/val/v.txt", CORRECTION) if seed == 2 else None
        project.run("--seed", seed, "--prune")
    assert project.files(project.source) == sources and like_a_fresh_run(project, "--seed", 2)


def test_the_output_or_its_images_may_be_on_another_disk(project):
    project.add("a.jpg")
    for name in ("disk one", "disk two"):
        (project.folder / name).mkdir()
    project.output.symlink_to(project.folder / "disk one")
    (project.output / "images").symlink_to(project.folder / "disk two")
    project.run()
    assert len(os.listdir(project.folder / "disk two")) == 8
    (project.folder / "disk two").rename(project.folder / "away")
    assert "Is its disk mounted?" in project.run(code=2)
    (project.folder / "disk two").mkdir()
    assert "a link to an empty folder" in project.run(code=2)
    assert "7 copies" in project.run("--rebuild")


def test_a_folder_of_outputs_moved_behind_a_link_is_refused_and_left(done):
    (done.output / "images/sub").rename(done.folder / "elsewhere")
    (done.output / "images/sub").symlink_to(done.folder / "elsewhere")
    before = done.files(done.folder / "elsewhere")
    assert "is a link" in done.run("--seed", 1, code=2) and done.files(done.folder / "elsewhere") == before


@pytest.mark.parametrize("name", ["images/a_1.jpg", "labels/a_1.txt"])
def test_a_source_file_that_links_into_the_output_is_refused(done, name):
    done.add("loop.jpg")
    link = done.source / name.replace("a_1", "loop")
    link.unlink()
    link.symlink_to(done.output / name)
    assert "leads into the output" in done.run("--seed", 1, code=2)


def test_the_journals_folder_must_not_be_a_link_into_the_source(project):
    project.add("a.jpg")
    project.output.mkdir()
    (project.output / ".yolo-augment").symlink_to(project.source / "labels")
    assert "overlaps" in project.run(code=2) and os.listdir(project.source / "labels") == ["a.txt"]


def test_a_users_own_data_yaml_is_set_aside_only_when_it_lacks_a_class(project):
    add_yaml_dataset(project)
    project.run()
    mine = edit(project, "data.yaml", b"train: images/train\nval: images/val\nnames: [cat, dog]\n")
    assert "left as it is" in project.run("--rebuild") and project.files()["data.yaml"] == mine
    add_yaml_dataset(project, "[cat, dog, owl]", "", "")
    project.run()
    assert set_aside(project) == {"data.yaml": mine} and b"owl" in project.files()["data.yaml"]


def test_an_emptied_label_stays_even_with_an_old_time(done):
    edit(done, "labels/a_1.txt", b"")
    os.utime(done.output / "labels/a_1.txt", (1e9, 1e9))
    assert not rewritten(done)[0]
