"""One output, one dataset; and adopting what is this dataset's."""

import os
import shutil

import pytest
from helpers import BOX, encode, picture, wait_until
from output_helpers import (
    cut_power,
    edit,
    like_a_fresh_run,
    lose_journal,
    pairs,
    rewritten,
    saved_again,
    set_aside,
)
from PIL import Image


def everything(folder):
    return {path: path.read_bytes() if path.is_file() else None for path in folder.rglob("*")}


def add_other_dataset(project, folder):
    for name in ("a.jpg", "b.png", "d.jpg"):
        project.add(name, "3 0.4 0.4 0.2 0.2", images=f"../{folder}/images", labels=f"../{folder}/labels")


def test_a_folder_of_other_photos_is_refused_untouched(project):
    project.add("a.jpg")
    add_other_dataset(project, "mine")
    before = everything(project.folder / "mine")
    assert "another dataset" in project.command("--output", "mine", code=2)
    assert everything(project.folder / "mine") == before


def test_another_datasets_output_is_refused_untouched(done):
    add_other_dataset(done, "other")
    before = everything(done.output)
    text = done.command("--source", "other", code=2)
    assert f"made from another dataset, {done.source}" in text and everything(done.output) == before


def test_a_moved_dataset_is_the_same_even_with_some_photos_renamed_or_gone(done):
    done.source.rename(done.folder / "moved")
    (done.folder / "moved/images/b.png").unlink()
    for name in ("images/a.jpg", "labels/a.txt"):
        (done.folder / "moved" / name).rename(done.folder / "moved" / name.replace("/a.", "/z."))
    assert rewritten(done, "--source", "moved")[0] == pairs("z", range(8))


def fill_as_the_script_does(project, name, copies, picture_of=None):
    stem, suffix = name.split(".")
    original = saved_again((project.source / "images" / (picture_of or name)).read_bytes())
    for number in range(copies + 1):
        base = f"../data-processed/{{}}/{stem}_{number}" if number else f"../data-processed/{{}}/{stem}"
        project.put(f"{base.format('images')}.{suffix}", project.photo() if number else original)
        project.put(f"{base.format('labels')}.txt", "0.0 0.5 0.5 0.25 0.25\n")


def test_the_albumentations_scripts_output_is_adopted_by_its_pictures_and_completed(project):
    turned = Image.Exif()
    turned[0x0112] = 3
    project.add("turned.jpg", image=encode(picture(), exif=turned))
    for name in ("whole.png", "half.jpg", "replaced.jpg"):
        project.add(name)
    for name, copies, picture_of in (
        ("whole.png", 7, None),
        ("half.jpg", 3, None),
        ("turned.jpg", 7, None),
        ("replaced.jpg", 7, "half.jpg"),
    ):
        fill_as_the_script_does(project, name, copies, picture_of)
    os.utime(project.source / "labels/whole.txt", (4e9, 4e9))
    edit(project, "labels/half_3.txt", b"")
    edit(project, "images/half_2.jpg", project.photo()[:500])
    remade = pairs("half", range(2, 8)) | pairs("replaced", range(8)) | pairs("turned", range(8))
    assert rewritten(project)[0] == remade and set_aside(project).keys() == remade - pairs("half", range(4, 8))
    assert not rewritten(project)[0]

    shutil.rmtree(project.output / "set-aside")
    image = (project.source / "images/whole.png").rename(project.folder / "aside")
    project.run("--prune")
    assert len(project.images()) == 32
    image.rename(project.source / "images/whole.png")
    correction = edit(project, "labels/whole_1.txt", b"1 0.2 0.2 0.1 0.1")
    project.run("--rebuild")
    assert like_a_fresh_run(project) and set_aside(project) == {"labels/whole_1.txt": correction}


@pytest.mark.parametrize(("flag", "kept"), [("--rebuild", 0), ("--seed=1", 16)])
def test_adopted_files_are_deleted_only_by_rebuild(project, flag, kept):
    project.add("a.jpg")
    fill_as_the_script_does(project, "a.jpg", 7)
    if kept:
        project.run()
    project.run(flag)
    assert len(set_aside(project)) == kept and like_a_fresh_run(project, flag)


def test_after_a_lost_journal_only_what_shows_the_source_is_adopted(done):
    lose_journal(done)
    os.utime(done.add("a.jpg"), (1e9, 1e9))
    (done.source / "images/sub/c.jpg").unlink()
    cut_power(done.output / "images/b_1.jpg")
    cut_power(done.output / "labels/b_2.txt")
    names, text = rewritten(done)
    assert names == pairs("a", range(8)) | pairs("b", [1, 2]) and "8 images of no known source (sub/c.jpg" in text


def test_a_users_photo_under_a_copys_name_is_never_deleted(project):
    original = project.add("IMG.jpg").read_bytes()
    mine = {"images/IMG_1.jpg": project.photo(), "labels/IMG_1.txt": b"1 0.2 0.2 0.1 0.1"}
    for name, content in {"images/IMG.jpg": original, "labels/IMG.txt": BOX, **mine}.items():
        project.put(f"../data-processed/{name}", content)
    project.run()
    project.run("--rebuild")
    assert set_aside(project) == mine


def test_two_yamls_in_one_folder_can_be_two_datasets(project):
    for name in ("cats", "cars"):
        project.add(f"{name}/{name}.jpg")
        project.put(f"{name}.yaml", f"train: images/{name}\nnames: [{name}]")
    project.run("--source", "data/cats.yaml")
    before = project.files()
    assert "another dataset" in project.run("--source", "data/cars.yaml", code=2) and project.files() == before


def test_a_smaller_version_of_the_photo_is_not_adopted_as_its_original(project):
    project.add("a.jpg", image=encode(picture((192, 128))))
    fill_as_the_script_does(project, "a.jpg", 7)
    small = edit(project, "images/a.jpg", encode(Image.fromarray(picture((192, 128))).resize((96, 64))))
    project.run()
    assert like_a_fresh_run(project) and set_aside(project)["images/a.jpg"] == small


def test_adopted_files_stay_adopted_when_the_run_that_completes_them_is_killed(project):
    project.add("a.jpg", image=project.photo((640, 480)))
    fill_as_the_script_does(project, "a.jpg", 3)
    adopted = project.files()
    process = project.start("-n", 900)
    wait_until((project.output / "images/a_9.jpg").exists)
    os.killpg(process.pid, 9)
    process.wait()
    project.run("-n", 3, "--prune")
    assert project.files() == adopted
