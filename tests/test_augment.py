"""The main job, its settings and its packaging."""

import fcntl
import os
import pty
import re
import struct
import subprocess
import sys
import termios
import zipfile

import pytest
from helpers import ROOT, as_trainer_reads, encode, picture
from PIL import Image

from yolo_augment import __version__
from yolo_augment.settings import CHECKS


def test_each_photo_becomes_the_original_and_seven_copies(project, device):
    photo = project.add("a.jpg").read_bytes()
    project.add("sub/a.png", label="")
    lines = project.run("--device", device).splitlines()

    numbered = [f"{folder}a_{number}" for folder in ("", "sub/") for number in range(1, 8)]
    files = project.files()
    assert project.images() == {"a.jpg", "sub/a.png", *(f"{stem}.jpg" for stem in numbered)}
    assert set(project.files(project.output / "labels")) == {f"{stem}.txt" for stem in ("a", "sub/a", *numbered)}
    assert len(files) == 32 and files["images/a.jpg"] == photo and files["labels/sub/a_3.txt"] == b""
    assert len({files[f"images/{stem}.jpg"] for stem in numbered}) == 14
    assert as_trainer_reads(files["images/sub/a_7.jpg"]).shape == (64, 96, 3)
    (project.folder / "95.jpg").write_bytes(encode(picture(), quality=95))
    assert (
        Image.open(project.output / "images/a_1.jpg").quantization == Image.open(project.folder / "95.jpg").quantization
    )
    assert lines[0].startswith("Rendering with") and len(lines) == 3
    assert re.match(
        r"Done: 2 sources, 14 copies, 0 skipped, 0 rejected; boxes: .* clipped, .* dropped; .*/s", lines[-1]
    )


def test_flags_override_a_config_file_which_overrides_the_defaults(project):
    project.add("a.jpg")
    project.configure('NUM_AUGMENTATIONS = 2\nOUTPUT = "elsewhere"\nMAX_SIZE = 48')
    project.run()
    project.run("-n", 3, "--output", "flagged")
    assert [len(os.listdir(project.folder / name / "images")) for name in ("elsewhere", "flagged")] == [3, 4]
    assert Image.open(project.folder / "flagged/images/a_3.jpg").size == (48, 32)


@pytest.mark.parametrize(
    ("config", "flags", "named"),
    [
        ("JPEG_QUALITY = 500", [], "JPEG_QUALITY"),
        ("JPG_QUALITY = 90", [], "did you mean JPEG_QUALITY"),
        ("NUM_AUGMENTATIONS = '7'", [], "NUM_AUGMENTATIONS"),
        ("RECIPE['fog']['p'] = 2", [], "RECIPE['fog']['p']"),
        ("RECIPE['affine']['rotate'] = 25", [], "RECIPE['affine']['rotate']"),
        ("RECIPE['affine']['rotation'] = (1, 2)", [], "rotation"),
        ("RECIPE['frog'] = {'p': 1}", [], "frog"),
        ("RECIPE = {'horizontal_flip': {'p': 0.5}}", [], "RECIPE has too little variety"),
        ("SEED = ", [], "mine.py"),
        ("\nSEED = 1 / 0", [], "mine.py, line 2"),
        ("", ["-n", "-1"], "NUM_AUGMENTATIONS"),
        ("", ["--split", "70/20/20"], "SPLIT"),
        ("", ["--device", "tpu"], "--device"),
        ("", ["--images", "data/images"], "LABELS"),
        ("", ["--label-kind", "pose"], "KPT_SHAPE"),
        ("", ["--source", "nowhere"], "nowhere"),
        ("", ["--output", "data"], "OUTPUT"),
        ("", ["--output", "data/images/more"], "OUTPUT"),
        ("", ["--output", "data/labels/a.txt"], "OUTPUT"),
    ],
)
def test_a_wrong_setting_gets_one_line_that_names_it(project, config, flags, named):
    project.add("a.jpg")
    project.configure(config)
    (line,) = (line for line in project.run(*flags, code=2).splitlines() if not line.startswith("Rendering"))
    assert named in line and not project.images()


def test_the_documented_own_effect_works(project, device):
    example = re.search(
        r"```python\n(.*?)```", (ROOT / "docs/effects.md").read_text().partition("## Your own")[2], re.S
    )[1]
    project.add("a.png", image=encode(Image.new("RGB", (200, 100), "white"), "PNG"))
    project.configure(example + 'RECIPE = {"vignette": {**RECIPE["vignette"], "p": 1}}')
    project.run("--device", device, "-n", 2)
    copy = as_trainer_reads((project.output / "images/a_1.jpg").read_bytes())
    assert copy[0, 0, 0] < 215 and copy[50, 100, 0] > 250


def test_every_setting_is_documented():
    page = (ROOT / "docs/settings.md").read_text()
    assert [name for name in CHECKS if f"`{name}`" not in page] == []


def test_profile_names_the_stages_and_the_bottleneck(project, device):
    project.add("a.jpg")
    text = project.run("--device", device, "--profile")
    assert all(re.search(rf"{stage} +\d", text) for stage in ("read", "labels", "render", "encode", "write"))
    assert re.search(r"^Bottleneck: \w", text, re.M)


def test_a_terminal_gets_a_progress_bar(project):
    project.add("a.jpg")
    ours, theirs = pty.openpty()
    fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
    subprocess.run([sys.executable, ROOT / "augment.py", "--once"], cwd=project.folder, stderr=theirs, check=True)
    assert b"0/1" in os.read(ours, 10_000)


def test_the_wheel_runs_beside_an_unrelated_config(project, tmp_path_factory):
    build = pytest.importorskip("hatchling.builders.wheel")
    site = tmp_path_factory.mktemp("site")
    (wheel,) = build.WheelBuilder(str(ROOT)).build(directory=str(site), versions=["standard"])
    zipfile.ZipFile(wheel).extractall(site)
    assert {path.name for path in site.glob("*.py")} == {"bbox_utils.py"}
    module, function = re.search(
        r"yolo-augment = (.*):(.*)", next(site.glob("*/entry_points.txt")).read_text()
    ).groups()
    (site / "script").write_text(
        f"import sys\nfrom {module} import {function}\nif __name__ == '__main__': sys.exit({function}())"
    )
    (project.folder / "config.py").write_text("raise SystemExit('the wrong config')")
    project.add("a.jpg")

    def run(*args):
        return subprocess.check_output([sys.executable, site / "script", *args], cwd=project.folder, text=True)

    assert run("--version") == f"yolo-augment {__version__}\n" and "--source" in run("--help")
    assert "7 copies" in run("--once", "--device", "dali-cpu") and "Wrote" in run("check", "--out", "page.html")
