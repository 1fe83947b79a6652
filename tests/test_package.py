"""The package as a whole: its wheel, its size, and that importing it changes nothing."""

import ast
import os
import re
import subprocess
import sys
import zipfile

import pytest
from helpers import ROOT

from yolo_augment import __version__

SOURCE_FILES = sorted((ROOT / "yolo_augment").rglob("*.py"))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The wheel, unpacked."""
    build = pytest.importorskip("hatchling.builders.wheel")
    folder = tmp_path_factory.mktemp("site")
    (wheel,) = build.WheelBuilder(str(ROOT)).build(
        directory=str(tmp_path_factory.mktemp("dist")), versions=["standard"]
    )
    zipfile.ZipFile(wheel).extractall(folder)
    return folder


def test_the_wheel_installs_one_package_and_needs_what_requirements_txt_lists_but_pytest(site):
    assert sorted(os.listdir(site)) == ["yolo_augment", f"yolo_augment-{__version__}.dist-info"]

    def parts(requirement):
        return sorted(re.split(r"(?=[<>])", requirement.replace(",", "")))

    needed = re.findall(r"^Requires-Dist: ([^;\n]*)$", next(site.glob("*/METADATA")).read_text(), re.M)
    listed = [line for line in (ROOT / "requirements.txt").read_text().split() if not line.startswith("pytest")]
    assert sorted(map(parts, needed)) == sorted(map(parts, listed))


def test_the_installed_command_runs_beside_unrelated_files_of_the_same_names(project, site):
    module, function = re.search(
        r"yolo-augment = (.*):(.*)", next(site.glob("*/entry_points.txt")).read_text()
    ).groups()
    script = project.folder / "yolo-augment"
    script.write_text(f"import sys\nfrom {module} import {function}\nif __name__ == '__main__': sys.exit({function}())")
    for name in ("config.py", "augment.py", "bbox_utils.py"):
        (project.folder / name).write_text("raise SystemExit('the wrong file')")
    project.add("a.jpg")

    def run(*args):
        environment = {**os.environ, "PYTHONPATH": str(site)}
        return subprocess.check_output([sys.executable, script, *args], cwd=project.folder, env=environment, text=True)

    assert run("--version") == f"yolo-augment {__version__}\n" and "Wrote" in run("init")
    assert "dali-cpu 100.0%" in run("--once", "--device", "dali-cpu", "--config", "settings.py")
    assert "Wrote" in run("check", "--out", "page.html")


IMPORT_EVERYTHING = """
import ctypes, gc, importlib, logging, os, pkgutil, signal, sys, warnings
import cv2, jinja2, matplotlib.figure, nvidia.dali, PIL.Image, tqdm, yaml

def state():
    return (
        cv2.getNumThreads(), cv2.utils.logging.getLogLevel(), PIL.Image.MAX_IMAGE_PIXELS, tqdm.tqdm.monitor_interval,
        gc.get_threshold(), gc.get_freeze_count(), list(warnings.filters), dict(os.environ), sys.excepthook,
        sys.getswitchinterval(), [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        logging.getLogger("yolo_augment").handlers[:], logging.getLogger().handlers[:],
    )

before = state()
ctypes.CDLL.__init__ = None  # so no mallopt, and no CUDA driver
sys.modules["torch"] = sys.modules["ray"] = None  # the extras must not be needed
import augment, yolo_augment
for module in pkgutil.walk_packages(yolo_augment.__path__, "yolo_augment."):
    if not module.name.startswith(("yolo_augment.pytorch", "yolo_augment.workers.cluster.")):
        importlib.import_module(module.name)
assert state() == before
"""


def test_importing_changes_nothing_in_the_process():
    subprocess.run([sys.executable, "-c", IMPORT_EVERYTHING], cwd=ROOT, check=True)


def test_no_file_is_longer_than_350_lines():
    assert [path.name for path in SOURCE_FILES if len(path.read_text().splitlines()) > 350] == []


def test_only_the_commands_print():
    def prints(path):
        return any(getattr(node, "id", "") == "print" for node in ast.walk(ast.parse(path.read_text())))

    assert [path.name for path in SOURCE_FILES if path.parent.name != "commands" and prints(path)] == []
