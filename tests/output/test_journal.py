"""The journal: damage, loss, and the migration from format 1."""

import contextlib
import random
import sqlite3
import tarfile

import pytest
from helpers import ROOT
from output_helpers import cut_power, edit, pairs, rewritten, set_aside

from yolo_augment.output.journal import Journal


def test_a_journal_from_a_newer_version_is_refused(done):
    with sqlite3.connect(done.output / ".yolo-augment/journal.sqlite") as journal:
        journal.execute("PRAGMA user_version = 3")
    assert "format 3" in done.run(code=2)


@pytest.mark.parametrize("fate", ["deleted", "damaged"])
def test_after_losing_the_journal_whole_outputs_are_adopted(done, fate):
    done.add("a_1.jpg")
    done.run()
    journal = done.output / ".yolo-augment/journal.sqlite"
    journal.unlink() if fate == "deleted" else journal.write_bytes(b"rubbish" * 1000)
    (done.output / "images/b_3.jpg").unlink()
    names, text = rewritten(done)
    assert names == pairs("b", [3]) and "31 images adopted" in text
    assert len(rewritten(done, "--rebuild")[0]) == 64 and not set_aside(done)


def journal_file(project):
    return project.output / ".yolo-augment/journal.sqlite"


def test_a_byte_damaged_anywhere_never_yields_a_wrong_record(done):
    path = journal_file(done)
    sound = path.read_bytes()
    journal = Journal(str(done.output))
    expected = dict(journal.records)
    journal.close()
    rng, used = random.Random(0), [position for position, byte in enumerate(sound) if byte]
    for position in [*range(120), *rng.sample(used, 300)]:
        if position in (62, 63):  # the format's number, which would read as a newer format
            continue
        path.write_bytes(sound[:position] + bytes([sound[position] ^ rng.randrange(1, 256)]) + sound[position + 1 :])
        journal = Journal(str(done.output))
        journal.remember("still works", position)
        records = dict(journal.records)
        journal.close()
        assert records.items() <= expected.items(), position
        assert records == expected or list(path.parent.glob("journal.damaged")), position
        for aside in path.parent.glob("journal.damaged*"):
            aside.unlink()


@pytest.mark.parametrize("damage", [lambda data: data.replace(b"[[1,1,", b"[[1,0,", 1), lambda data: bytes(len(data))])
def test_a_damaged_journal_is_set_aside_and_rebuilt_with_the_splits_kept(project, damage):
    for index in range(10):
        project.add(f"p{index}.jpg")
    project.run("--split", "60/40", "--seed", 5)
    for name in ("journal.damaged", "journal.damaged-2"):
        with contextlib.closing(sqlite3.connect(journal_file(project))) as db:
            db.executescript("PRAGMA secure_delete = ON; VACUUM")  # or the damage may hit the remains of an old row
        cut_power(journal_file(project), damage)
        names, text = rewritten(project, "--seed", 5)
        assert not names and "journal is damaged" in text and journal_file(project).with_name(name).exists()
        project.run("--seed", 5, "--rebuild")
    assert not set_aside(project)


def unpack(project, name):
    with tarfile.open(ROOT / "tests/output" / name) as archive:
        for member in filter(tarfile.TarInfo.isfile, archive):
            project.put(f"../{member.name}", archive.extractfile(member).read())


@pytest.fixture
def format_1(project):
    """Eight drawn photos and their output, as commit 2d558b9 wrote it with FORMAT_1_FLAGS."""
    unpack(project, "format-1.tar.gz")
    return project


FORMAT_1_FLAGS = ["-n", 1, "--split", "75/25", "--balance"]


def journal_format(project):
    with sqlite3.connect(journal_file(project)) as journal:
        return journal.execute("PRAGMA user_version").fetchone()[0]


def test_a_format_1_output_opens_with_nothing_remade(format_1):
    assert journal_format(format_1) == 1
    before = format_1.times()
    text = format_1.run("-n", 1, "--balance")
    assert "0 copies, 8 skipped" in text and "keeps the 75/25 split" in text
    assert format_1.times() == before and journal_format(format_1) == 2


def test_after_the_migration_our_files_are_replaced_and_edits_are_kept(format_1):
    label, other = (
        path.relative_to(format_1.output) for path in sorted(format_1.output.glob("labels/train/*_1.txt"))[:2]
    )
    longer = edit(format_1, label, b"0 0.5 0.5 0.1 0.1\n" * 9)
    format_1.run(*FORMAT_1_FLAGS)
    same_size = edit(format_1, other, b"2" + (format_1.output / other).read_bytes()[1:])
    assert not rewritten(format_1, *FORMAT_1_FLAGS)[0]
    format_1.run(*FORMAT_1_FLAGS, "--seed", 1)
    assert set_aside(format_1) == {str(label): longer, str(other): same_size}


@pytest.mark.parametrize("statement", ["DROP TABLE notes", "REPLACE INTO sources", "COMMIT"])
def test_a_migration_that_is_killed_leaves_format_1_whole(format_1, statement):
    format_1.configure(f"""
import os, sqlite3
connect = sqlite3.connect
def connect_to_die(path):
    db = connect(path)
    db.set_trace_callback(lambda sql: sql.startswith("{statement}") and os.kill(os.getpid(), 9))
    return db
sqlite3.connect = connect_to_die
""")
    format_1.run(*FORMAT_1_FLAGS, code=-9)
    assert journal_format(format_1) == 1
    format_1.configure("")
    names, text = rewritten(format_1, *FORMAT_1_FLAGS)
    assert not names and "8 skipped" in text and "damaged" not in text


def test_an_output_of_a_misread_dataset_is_corrected_and_keeps_its_paths_and_draws(project):
    """Commit 2d558b9 wrote it with -n 1. It overlooked pets.yaml, and so trained on holdout/v.jpg and its twin."""
    unpack(project, "format-1-misread.tar.gz")
    before = project.files()
    text = project.run("-n", 1)
    assert project.images() == {"val/holdout/v.jpg", *(f"pets/train/{stem}.jpg" for stem in ("a", "a_1", "b", "b_1"))}
    assert "0 copies" in text and "train/twin.jpg = holdout/v.jpg" in text and "suffix" in text
    assert project.files()["images/pets/train/b.jpg"] == before["images/pets/train/b.jfif"]
    assert "train: images/pets\nval: images/val" in (project.output / "data.yaml").read_text()

    project.run("-n", 1, "--rebuild")
    for label in ("labels/pets/train/a_1.txt", "labels/pets/train/b_1.txt"):
        assert project.files()[label] == before[label]
    assert not set_aside(project)


def test_the_migration_keeps_an_edited_data_yaml(format_1):
    mine = edit(format_1, "data.yaml", (format_1.output / "data.yaml").read_bytes() + b"cache: true\n")
    format_1.run(*FORMAT_1_FLAGS)
    assert mine in format_1.files().values()


def test_the_migration_finds_an_image_that_was_zero_filled_before_it(format_1):
    image = min(format_1.output.glob("images/train/*_1.jpg"))
    cut_power(image)
    assert "1 copy" in format_1.run(*FORMAT_1_FLAGS) and image.read_bytes().startswith(b"\xff\xd8")
