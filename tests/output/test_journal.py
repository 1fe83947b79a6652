"""Knowing what is done: what each event makes again, and what it leaves alone."""

import os
import shutil
import sqlite3

import pytest
from helpers import BOX, ROOT, encode, picture, rows
from PIL import Image


@pytest.fixture
def done(project):
    for name in ("a.jpg", "b.png", "sub/c.jpg"):
        project.add(name)
    project.run()
    return project


def rewritten(project, *args, **options):
    """The names that a run writes, and what it prints."""
    before = project.times()
    text = project.run(*args, **options)
    return {name for name, stamp in project.times().items() if before.get(name) != stamp}, text


def pairs(stem, numbers, suffix=".jpg"):
    names = [(f"{stem}_{n}", ".jpg") if n else (stem, suffix) for n in numbers]
    return {path for name, ending in names for path in (f"images/{name}{ending}", f"labels/{name}.txt")}


def like_a_fresh_run(project, *args):
    project.run("--output", "fresh", *args)
    return project.files() == project.files(project.folder / "fresh")


def test_a_run_with_nothing_new_opens_no_image(done):
    spy = "import sys; sys.addaudithook(lambda event, args: event == 'open' and print('opened', args[0], flush=True))"
    done.configure(spy)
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


def test_a_deleted_or_emptied_output_is_made_again(done, device):
    (done.output / "images/a_2.jpg").unlink()
    (done.output / "labels/a_5.txt").write_bytes(b"")
    (done.output / "images/b.png").write_bytes(b"")
    assert rewritten(done, "--device", device)[0] == pairs("a", [2, 5]) | pairs("b", [0], ".png")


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


def test_leftovers_are_counted_and_prune_removes_only_what_was_written(done):
    (done.source / "images/b.png").unlink()
    theirs = {"images/notes.jpg": b"mine", "images/b_2.jpg": b"replaced"}
    for name, data in theirs.items():
        (done.output / name).write_bytes(data)
    assert "12 leftover images" in done.run("-n", 5) and len(done.images()) == 25
    assert "Pruned 11" in done.run("-n", 5, "--prune")
    assert set(done.files()) == pairs("a", range(6)) | pairs("sub/c", range(6)) | {*theirs, "labels/b_2.txt"}


@pytest.mark.parametrize("lost", ["images", "labels", "both"])
@pytest.mark.parametrize("emptied", [False, True])
def test_a_missing_or_empty_source_never_prunes(done, lost, emptied):
    before = done.files()
    for folder in ("images", "labels") if lost == "both" else (lost,):
        shutil.rmtree(done.source / folder)
        if emptied:
            (done.source / folder).mkdir()
    assert "Nothing is pruned" in done.run("--prune", "--unlabelled", "background") and done.files() == before


def test_a_rejection_is_reported_once_and_tried_again_when_the_file_changes(done):
    done.add("bad.jpg", label=BOX + "0 320 240 50 60")
    assert "labels/bad.txt: line 2: looks like pixel" in done.run(code=1)
    assert "pixel" not in done.run(code=1) and "pixel" in (done.output / "rejected.txt").read_text()
    assert len(done.images()) == 24
    done.put("labels/bad.txt", BOX)
    done.run()
    assert like_a_fresh_run(done)


@pytest.mark.parametrize("fate", ["deleted", "damaged"])
def test_after_losing_the_journal_whole_outputs_are_adopted(done, fate):
    done.add("a_1.jpg")
    done.run()
    journal = done.output / ".yolo-augment/journal.sqlite"
    journal.unlink() if fate == "deleted" else journal.write_bytes(b"rubbish" * 1000)
    (done.output / "images/b_3.jpg").unlink()
    names, text = rewritten(done)
    assert names == pairs("b", [3]) and "31 images adopted" in text
    assert len(rewritten(done, "--rebuild")[0]) == 64


def test_the_albumentations_scripts_output_is_adopted_and_completed(project):
    turned = Image.Exif()
    turned[0x0112] = 6
    for name in ("whole.png", "half.jpg", "old.jpg", "turned.jpg"):
        project.add(name, image=encode(picture(), exif=turned) if name == "turned.jpg" else None)
        stem, suffix = name.split(".")
        for number in range(4 if stem == "half" else 8):
            base = f"{stem}_{number}" if number else stem
            project.put(f"../data-processed/images/{base}.{suffix}", project.photo())
            project.put(f"../data-processed/labels/{base}.txt", "0.0 0.5 0.5 0.25 0.25\n")
    project.put("../data-processed/labels/half_3.txt", "")
    project.put("../data-processed/images/half_2.jpg", project.photo()[:500])
    os.utime(project.source / "labels/old.txt", (4e9, 4e9))
    assert rewritten(project)[0] == pairs("half", range(2, 8)) | pairs("old", range(8)) | pairs("turned", range(8))
    assert not rewritten(project)[0]

    image = (project.source / "images/whole.png").rename(project.folder / "aside")
    project.run("--prune")
    assert len(project.images()) == 32
    image.rename(project.source / "images/whole.png")
    project.run("--rebuild")
    assert like_a_fresh_run(project)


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


def test_an_output_linked_to_a_source_is_replaced_and_not_written_through(done):
    for name in ("labels/a.txt", "images/a.jpg"):
        (done.output / name).unlink()
        (done.output / name).symlink_to(done.source / name)
    sources = done.files(done.source)
    done.run("--rebuild")
    assert done.files(done.source) == sources


def test_a_journal_from_a_newer_version_is_refused(done):
    with sqlite3.connect(done.output / ".yolo-augment/journal.sqlite") as journal:
        journal.execute("PRAGMA user_version = 2")
    assert "format 2" in done.run(code=2)


def test_a_format_1_journal_opens_whole(project):
    """Later versions must keep this passing, with the stored journal unchanged."""
    project.add("a.bmp", image=encode(Image.new("RGB", (16, 16)), "BMP"))
    project.put("../data-processed/.yolo-augment/lock", "")
    with sqlite3.connect(project.output / ".yolo-augment/journal.sqlite") as journal:
        journal.executescript((ROOT / "tests/output/journal-format-1.sql").read_text())
    sizes = {"images/a.bmp": 822, "labels/a.txt": 38, "images/a_1.jpg": 698, "labels/a_1.txt": 38}
    for name, size in sizes.items():
        project.put(f"../data-processed/{name}", b"x" * size)
    assert not rewritten(project, "-n", 1)[0]


def test_a_source_replaced_by_an_older_file_is_not_adopted_and_strays_are_named(done):
    shutil.rmtree(done.output / ".yolo-augment")
    for path in (done.add("a.jpg", "1 0.4 0.4 0.2 0.2"), done.source / "labels/a.txt"):
        os.utime(path, (1e9, 1e9))
    (done.source / "images/sub/c.jpg").unlink()
    names, text = rewritten(done)
    assert names == pairs("a", range(8)) and "8 images of no known source (sub/c.jpg" in text


def test_a_relabel_removes_the_trainers_label_cache(done):
    for name in ("labels.cache", "labels/sub.cache"):
        (done.output / name).write_bytes(b"old labels")
    done.put("labels/a.txt", "1" + BOX[1:])
    done.run()
    assert not list(done.output.rglob("*.cache"))


def test_forgetting_the_label_kind_prunes_nothing(project):
    project.add("a.jpg", "0 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3")
    project.add("b.jpg", "")
    project.run("--label-kind", "obb")
    assert "8 leftover images" in project.run("--prune", code=1) and len(project.images()) == 16
