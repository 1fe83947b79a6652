"""A folder to run the real command in, and pictures to give it."""

import functools
import io
import os
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from bbox_utils import Rules
from yolo_augment import samples
from yolo_augment.settings import load_settings

ROOT = Path(__file__).parent.parent
FAST_POLLS = "POLL_SECONDS = 0.01\n"
BOX = "0 0.5 0.5 0.25 0.25\n"


def default_settings(**flags):
    return load_settings([ROOT / "config.py"], 7, flags)


def rules(**changes):
    return Rules(
        **{"kind": "auto", "outline": "squircle", "min_visible": 0.1, "min_pixels": 2, "max_rows": 99, **changes}
    )


@functools.cache
def picture(size=(96, 64), seed=0):
    return samples.scene(size, seed)[0]


def encode(image, kind="JPEG", **options):
    file = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(file, kind, **options)
    return file.getvalue()


def as_trainer_reads(data):
    return cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR_RGB)


def rows(path):
    return [[float(value) for value in line.split()] for line in Path(path).read_text().splitlines()]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.005)


class Project:
    def __init__(self, folder):
        self.folder, self.source, self.output = folder, folder / "data", folder / "data-processed"
        self.processes, self._config, self._seed = [], [], 0
        self._script, self._environment = ROOT / "augment.py", dict(os.environ)

    def put(self, name, content):
        path = self.source / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def photo(self, size=(96, 64), kind="JPEG"):
        """A different one each time."""
        self._seed += 1
        return encode(picture(size, self._seed), kind)

    def add(self, name, label=BOX, image=None, images="images", labels="labels"):
        stem, _, suffix = name.rpartition(".")
        if label is not None:
            self.put(f"{labels}/{stem}.txt", label)
        return self.put(
            f"{images}/{name}", self.photo(kind="PNG" if suffix == "png" else "JPEG") if image is None else image
        )

    def fill(self, count, size=(320, 240)):
        """Add many sources quickly, each with its own bytes and class."""
        photos = [self.photo(size) for _ in range(4)]
        for index in range(count):
            self.add(f"{index}.jpg", f"{index} 0.5 0.5 0.3 0.3", photos[index % 4] + bytes([index % 256]))

    def add_together(self, folder, count):
        """Add sources that a poll sees all at once."""
        for index in range(count):
            self.add(f"{folder}/{index}.jpg", images="../arriving")
        (self.folder / "arriving" / folder).rename(self.source / "images" / folder)

    def pretend_cards(self, count):
        self._script = ROOT / "tests/pretend_cards.py"
        self._environment["CARDS"] = str(count)

    def configure(self, text):
        (self.folder / "mine.py").write_text(text)
        self._config = ["--config", "mine.py"]

    def _command(self, args):
        args = [str(arg) for arg in args]
        device = [] if {"--device", "preview", "check"} & set(args) else ["--device", "cpu", "--workers", "2"]
        if device:
            args = device + args
        return [sys.executable, self._script, *args, *self._config]

    def command(self, *args, code=0, **options):
        """What it printed, once it has ended with this exit code and no traceback."""
        done = subprocess.run(
            self._command(args),
            cwd=self.folder,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=200,
            env=self._environment,
            **options,
        )
        text = done.stdout.decode()
        assert done.returncode == code and "Traceback" not in text, text
        return text

    def run(self, *args, **options):
        return self.command("--once", *args, **options)

    def start(self, *args, **options):
        with (self.folder / "log").open("wb") as log:
            process = subprocess.Popen(
                self._command(args),
                cwd=self.folder,
                stdout=log,
                stderr=log,
                start_new_session=True,
                env=self._environment,
                **options,
            )
        self.processes.append(process)
        return process

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def wait_for_polls(self, count=2):
        target = self.log.count("Done:") + count
        wait_until(lambda: self.log.count("Done:") >= target)

    def paths(self, below=None):
        below = below or self.output
        found = (path for path in sorted(below.rglob("*")) if path.is_file() and path.parent.name != ".yolo-augment")
        return {str(path.relative_to(below)): path for path in found}

    def files(self, below=None):
        return {name: path.read_bytes() for name, path in self.paths(below).items()}

    def times(self):
        """Any rewrite shows in these."""
        return {name: (path.stat().st_mtime_ns, path.stat().st_ino) for name, path in self.paths().items()}

    def images(self):
        return set(self.paths(self.output / "images"))
