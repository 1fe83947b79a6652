"""Damage is found and mended, and only a file's own fault is remembered against it."""

import os
import resource
import sqlite3

from helpers import encode, wait_until
from output_helpers import (
    SPY_ON_OPEN,
    cut_power,
    edit,
    pairs,
    rewritten,
    set_aside,
)
from PIL import Image

from yolo_augment.output.schema import note_row


def zero_the_middle(data):
    return data[:1024] + bytes(512) + data[1536:]


def test_deleted_and_damaged_outputs_are_made_again_and_not_taken_for_edits(done, device):
    (done.output / "images/a_1.jpg").unlink()
    for name in ("images/a_2.jpg", "labels/a_3.txt", "images/b.png"):
        cut_power(done.output / name)
    cut_power(done.output / "labels/a_4.txt", lambda data: b"")
    cut_power(done.output / "images/a_5.jpg", lambda data: data[:1024])
    cut_power(done.output / "images/a_6.jpg", zero_the_middle)
    edit(done, "images/a_7.jpg", b"")
    assert rewritten(done, "--device", device)[0] == pairs("a", range(1, 8)) | pairs("b", [0], ".png")
    assert not set_aside(done)


def note(project, key, value):
    with sqlite3.connect(project.output / ".yolo-augment/journal.sqlite") as journal:
        journal.execute("REPLACE INTO notes VALUES (CAST(? AS TEXT), CAST(? AS TEXT), ?)", note_row(key, value))


def outputs_read(project):
    project.configure(SPY_ON_OPEN)
    lines = project.run().splitlines()
    return {
        line.rpartition("data-processed/")[2]
        for line in lines
        if "data-processed/" in line and line.endswith((".jpg", ".png", ".txt"))
    }


def test_after_a_restart_only_what_was_written_since_the_last_sync_is_read(done):
    done.configure("from yolo_augment.job import keeper\nkeeper.SYNC_AFTER_SECONDS = 0")
    done.run()
    done.configure("")
    done.add("late.jpg")
    done.run()
    assert not outputs_read(done)
    note(done, "power cycle", "an earlier boot")
    assert outputs_read(done) == pairs("late", range(8))
    assert not outputs_read(done)


def test_an_image_whose_label_cannot_be_mended_leaves_training(done):
    (done.source / "images/a.jpg").unlink()
    cut_power(done.output / "labels/a_1.txt")
    done.run()
    assert list(set_aside(done)) == ["images/a_1.jpg"] and len(done.images()) == 23


def test_an_edit_made_after_a_kill_stays_and_nothing_of_ours_is_set_aside(project):
    project.add("a.jpg", image=project.photo((640, 480)))
    process = project.start("-n", 900)
    wait_until((project.output / "images/a_9.jpg").exists)
    os.killpg(process.pid, 9)
    process.wait()
    correction = edit(project, "labels/a_1.txt", b"1 0.1 0.1 0.05 0.05\n")
    project.run("-n", 3, "--prune")
    assert project.files()["labels/a_1.txt"] == correction and project.files().keys() == pairs("a", range(4))


def test_a_lack_of_memory_is_not_remembered(project):
    project.add("a.png", image=encode(Image.new("1", (15_000, 15_000)), "PNG"))
    project.configure("MAX_SIZE = 64")
    assert "not enough memory" in project.run("-n", 1, code=1, limits={resource.RLIMIT_DATA: 900_000_000})
    assert "1 copy" in project.run("-n", 1)


def test_a_worker_killed_from_outside_is_not_remembered(project):
    project.add("a.jpg")
    project.configure(
        "import os\n"
        "def die(plan, rng):\n"
        "    if plan.size[0] == 96 and os.path.exists('killer'): os.kill(os.getpid(), 9)\n"
        "RECIPE['die'] = {'p': 1}"
    )
    (project.folder / "killer").touch()
    project.run(code=1)
    (project.folder / "killer").unlink()
    assert "7 copies" in project.run()


def test_a_run_needs_few_open_files_however_many_it_writes(project):
    project.add("a.jpg")
    assert "200 copies" in project.run("-n", 200, limits={resource.RLIMIT_NOFILE: 200})
