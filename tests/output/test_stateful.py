"""Any sequence of what users and machines do: no user's bytes are lost, and no visible label is wrong.

Each photo shows one square, red for a cat and green for a dog, on a blue that tells the photo apart. So pixels alone
say what every label must be. STATEFUL_EXAMPLES=600 runs it for longer.
"""

import os
import shutil
import tempfile
from pathlib import Path

import cv2
import numpy as np
import pytest
import yaml
from helpers import Project, encode, rows
from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from output_helpers import cut_power, saved_again

SIDE = 64
BLUE_STEP = 6
RECIPE = 'RECIPE = {"horizontal_flip": {"p": 0.5}, "affine": {"p": 1, "scale": (1, 1), "rotate": (0, 0)}}\n'
KILL_AT_FILE_OPERATION = """
import os, sys
os.setsid()
left = [%d]
def count(event, args):
    if event in ("os.rename", "os.remove") or (event == "open" and args[2] & os.O_CREAT):
        left[0] -= 1
        if left[0] < 0:
            os.killpg(0, 9)
sys.addaudithook(count)
"""
picks = st.integers(0, 1000)


def pick(items, number):
    return sorted(items)[number % len(items)]


def what_is_shown(path):
    """The photo's number, its animal, and the centre of that."""
    assert path.read_bytes().strip(b"\0"), f"{path} is damaged"
    blue, green, red = cv2.split(cv2.imread(str(path)))
    y, x = np.nonzero(np.maximum(red, green) > 128)
    animal = "cat" if red.sum() > green.sum() else "dog"
    return (
        round((np.median(blue[(blue > 9) & (red < 5) & (green < 5)]) - 20) / BLUE_STEP),
        animal,
        (x.mean() / SIDE, y.mean() / SIDE),
    )


class OutputFolder(RuleBasedStateMachine):
    @initialize(own_splits=st.booleans())
    def create(self, own_splits):
        self.project = Project(Path(tempfile.mkdtemp()) / "project")
        self.source, self.output = self.project.source, self.project.output
        self.own_splits, self.flags = own_splits, [] if own_splits else ["--split", "50/50"]
        self.classes, self.seed, self.copies, self.count = ["cat", "dog"], 0, 2, 0
        self.photos = {}  # name: number
        self.users_files = {}  # content: where it was written
        self.beyond_knowing = set()  # photos whose outputs a lost journal has left with no source to judge them by
        self.write_classes()
        for split in ("train", "val"):  # these stay, so that no folder looks unmounted
            self.draw(f"{split if own_splits else 'all'}/{split}-anchor")
        self.photos.clear()
        self.add(0)
        self.make_pass("--once")

    def teardown(self):
        if hasattr(self, "project"):
            self.make_pass("--once")
            self.nothing_that_a_user_wrote_is_lost()
            shutil.rmtree(self.project.folder.parent)

    # ---- The source ----

    def new_name(self, number):
        self.count += 1
        return f"{pick(['train', 'val'], number) if self.own_splits else 'all'}/p{self.count}"

    def write_classes(self):
        self.project.put("classes.txt", "\n".join(self.classes))

    def draw(self, name):
        self.count += 1
        number = self.photos[name] = self.count % 39
        image = np.zeros((SIDE, SIDE, 3), np.uint8)
        image[..., 2] = 20 + BLUE_STEP * number
        left, top, animal = 12 + number % 7 * 4, 12 + number // 7 * 4, number % 2
        image[top : top + 12, left : left + 12] = (0, 255, 0) if animal else (255, 0, 0)
        label = f"{self.classes.index(['cat', 'dog'][animal])} {(left + 6) / SIDE} {(top + 6) / SIDE} 0.1875 0.1875\n"
        self.project.add(f"{name}.jpg", label, encode(image, quality=98, subsampling=0))

    def paths(self, name):
        return self.source / f"images/{name}.jpg", self.source / f"labels/{name}.txt"

    has_photos = precondition(lambda self: self.photos and self.count < 36)

    @precondition(lambda self: self.count < 36)
    @rule(number=picks)
    def add(self, number):
        self.draw(self.new_name(number))

    @has_photos
    @rule(number=picks)
    def replace(self, number):
        self.draw(pick(self.photos, number))

    @has_photos
    @rule(number=picks, how=st.sampled_from(["touch", "respell", "break", "delete"]))
    def change_label(self, number, how):
        _, label = self.paths(pick(self.photos, number))
        if label.exists() and how == "delete":
            label.unlink()
        elif label.exists():
            label.write_text(label.read_text() + {"touch": "", "respell": "\n", "break": "0 320 240 50 60\n"}[how])

    @has_photos
    @rule(number=picks)
    def delete(self, number):
        name = pick(self.photos, number)
        del self.photos[name]
        for path in self.paths(name):
            path.unlink(missing_ok=True)

    @has_photos
    @rule(number=picks, place=picks)
    def rename_or_move(self, number, place):
        old, new = pick(self.photos, number), self.new_name(place)
        self.photos[new] = self.photos.pop(old)
        for before, after in zip(self.paths(old), self.paths(new)):
            if before.exists():
                before.rename(after)

    @rule()
    def reorder_classes(self):
        self.classes.reverse()
        self.write_classes()
        for label in self.source.glob("labels/*/*.txt"):
            text = label.read_text()
            label.write_text(str(1 - int(text[0])) + text[1:])

    # ---- The output ----

    def visible(self, pattern="*/*/**/*.*"):
        paths = self.output.glob(pattern)
        return [
            path
            for path in paths
            if path.relative_to(self.output).parts[0] in ("images", "labels") and path.name[0] != "."
        ]

    def write_as_user(self, path, content):
        self.forget(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        self.users_files[content] = path

    def forget(self, path):
        if path.exists():
            self.users_files.pop(path.read_bytes(), None)

    @rule(number=picks, how=st.sampled_from(["edit", "damage", "delete"]))
    def change_output(self, number, how):
        # The anchors' originals are spared: with no journal, they are what shows that the output is this dataset's.
        paths = [path for path in self.visible() if not path.stem.endswith("anchor")]
        if not paths:
            return
        path = pick(paths, number)
        if how != "edit":
            self.forget(path)
            path.unlink() if how == "delete" else cut_power(path)
        elif path.suffix == ".txt":
            self.write_as_user(path, f"0 0.5 0.5 0.1 0.{1000 + len(self.users_files)}{number}\n".encode())
        elif path.read_bytes().strip(b"\0"):
            self.write_as_user(path, saved_again(path.read_bytes()) + b"%d" % number)

    @rule(number=picks)
    def add_foreign_file(self, number):
        names = ["rejected.txt", "notes.txt", f"labels/{self.new_name(number)}_1.txt", "labels/train/all/p9.txt"]
        self.count -= 1  # so that the next photo may get that name
        self.write_as_user(self.output / pick(names, number), b"0 0.5 0.5 0.2 0.%d" % (number + 1))

    @precondition(lambda self: any(self.output.glob("images/**/*anchor.jpg")))
    @rule()
    def lose_journal(self):
        shutil.rmtree(self.output / ".yolo-augment", ignore_errors=True)
        # --rebuild may replace an adopted image, whoever made it.
        self.users_files = {data: path for data, path in self.users_files.items() if path.suffix != ".jpg"}

    @rule(seed=st.integers(0, 2), copies=st.integers(0, 3))
    def change_settings(self, seed, copies):
        self.seed, self.copies = seed, copies

    # ---- Runs ----

    def run(self, flags, config, codes):
        if not (self.output / ".yolo-augment/journal.sqlite").exists():
            self.journal_is_new = True
        sources = self.project.files(self.source)
        self.project.configure(RECIPE + config)
        note(self.project.run("--workers", 1, "--seed", self.seed, "-n", self.copies, *self.flags, *flags, code=codes))
        assert self.project.files(self.source) == sources

    @rule(operations=st.integers(0, 25))
    def kill(self, operations):
        self.run([], KILL_AT_FILE_OPERATION % operations, (0, 1, -9))

    @rule(flag=st.sampled_from(["--once", "--once", "--prune", "--rebuild"]))
    def make_pass(self, flag):
        self.run([flag], "", (0, 1))
        usable = {
            name
            for name in self.photos
            if self.paths(name)[1].exists() and " 320 " not in self.paths(name)[1].read_text()
        }
        originals = {path.stem: path for path in self.visible("images/**/*.jpg")}
        assert {name.partition("/")[2] for name in usable} <= originals.keys()
        if self.journal_is_new:
            self.journal_is_new = False
            known = {name.partition("/")[2] for name in usable} | {"train-anchor", "val-anchor"}
            self.beyond_knowing |= {path for stem, path in originals.items() if stem.partition("_")[0] not in known}
        self.check_labels(set(originals.values()) - self.beyond_knowing)

    def check_labels(self, images):
        assert list(yaml.safe_load((self.output / "data.yaml").read_text())["names"].values()) == self.classes
        splits = {}
        for image in images:
            photo, animal, centre = what_is_shown(image)
            split = image.relative_to(self.output).parts[1]
            assert splits.setdefault(photo, split) == split, f"{image} is in two splits"
            label = Path(str(image).replace("/images/", "/labels/")).with_suffix(".txt")
            if label.read_bytes() not in self.users_files:
                ((number, x, y, _, _),) = rows(label)
                assert self.classes[int(number)] == animal and np.allclose((x, y), centre, atol=0.04), label

    @invariant()
    def nothing_that_a_user_wrote_is_lost(self):
        assert self.users_files.keys() <= set(self.project.files().values())


TestOutputFolder = OutputFolder.TestCase
TestOutputFolder.settings = settings(
    max_examples=int(os.environ.get("STATEFUL_EXAMPLES", 30)),
    stateful_step_count=30,
    suppress_health_check=list(HealthCheck),
    phases=[Phase.generate],
    report_multiple_bugs=False,
)
pytestmark = pytest.mark.slow
