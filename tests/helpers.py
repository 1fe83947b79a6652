"""A folder to run the real command in, and pictures to give it."""

import functools
import io
import multiprocessing
import os
import resource
import runpy
import subprocess
import sys
import time
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from yolo_augment import samples
from yolo_augment.effects.recipe import unused_effects
from yolo_augment.settings.load import load_settings

ROOT = Path(__file__).parent.parent
FAST_POLLS = "POLL_SECONDS = 0.01\n"
BOX = "0 0.5 0.5 0.25 0.25\n"


def default_settings(**flags):
    return load_settings([ROOT / "config.py"], 7, flags)


def always(*names):
    """Steps with p = 1 and their default values."""
    recipe = default_settings().recipe
    return [step._replace(p=1) for step in (*recipe, *unused_effects(recipe)) if step.name in names]


@functools.cache
def picture(size=(96, 64), seed=0):
    return samples.scene(size, seed)[0]


def texture(seed, size=(320, 240)):
    """Unlike the street scenes, no two of these look alike."""
    coarse = np.random.default_rng(seed).integers(40, 200, (size[1] // 16, size[0] // 16, 3), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def video(frames, seed=0, pan=1):
    """A camera that pans by some pixels a frame, while a small object crosses the picture."""
    scene, made = texture(1000 + seed, (320 + pan * frames, 240)), []
    for number in range(frames):
        made.append(scene[:, pan * number : pan * number + 320].copy())
        left, top = 10 + number * 7 % 300, 20 + number * 7 // 300 * 12
        made[-1][top : top + 6, left : left + 6] = 255
    return made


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


def _run_script(command, folder, environment, log, limits):
    os.chdir(folder)
    os.environ.update(environment)
    with open(log, "wb") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    for kind, value in limits.items():
        resource.setrlimit(kind, (value, value))
    sys.argv = command
    runpy.run_path(command[0], run_name="__main__")


# Each command is a real process, forked from one that has done the slow imports. That saves half a second each.
_FORK_SERVER = multiprocessing.get_context("forkserver")
_FORK_SERVER.set_forkserver_preload(["yolo_augment.augment"])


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
        return encode(cv2.addWeighted(picture(size, self._seed), 0.3, texture(self._seed, size), 0.7, 0), kind)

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

    def set_environment(self, **values):
        self._environment.update(values)

    def configure(self, text):
        (self.folder / "mine.py").write_text(text)
        self._config = ["--config", "mine.py"]

    def _command(self, args):
        args = [str(arg) for arg in args]
        device = [] if {"--device", "preview", "check", "init"} & set(args) else ["--device", "cpu", "--workers", "2"]
        if device:
            args = device + args
        return [sys.executable, str(self._script), *args, *self._config]

    def command(self, *args, code=0, limits=()):
        """What it printed, once it has ended with this exit code and no traceback."""
        log = self.folder.parent / f"{self.folder.name}.log"
        arguments = (self._command(args)[1:], self.folder, self._environment, log, dict(limits))
        process = _FORK_SERVER.Process(target=_run_script, args=arguments)
        process.start()
        process.join(200)
        process.kill()
        text = log.read_text()
        assert process.exitcode in np.atleast_1d(code) and "Traceback" not in text and "unexpected" not in text, text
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
