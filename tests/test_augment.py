"""The main job, and how it ends."""

import fcntl
import os
import pty
import re
import signal
import struct
import subprocess
import sys
import termios
from pathlib import Path

import pytest
from helpers import ROOT, as_trainer_reads, encode, picture, wait_until
from PIL import Image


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
    assert lines[0].startswith("Rendering with") and len(lines) == 5
    assert lines[1].startswith("Dataset: 2 images, 2 label files.") and lines[2].startswith("Label kind: box")
    assert re.match(
        r"Done: 2 sources, 14 copies, 0 skipped, 0 rejected; labels: .* clipped, .* dropped; .*/s", lines[-1]
    )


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


def test_ctrl_c_during_start_up_gives_no_traceback(project):
    project.add("a.jpg")
    process = project.start()
    wait_until(lambda: "numpy" in Path(f"/proc/{process.pid}/maps").read_text())
    process.send_signal(signal.SIGINT)
    assert process.wait(20) == 130 and project.log == ""


def test_a_missing_library_exits_with_2(project):
    (project.folder / "simplejpeg.py").write_text("import something_missing")
    environment = {**os.environ, "PYTHONPATH": str(project.folder)}
    done = subprocess.run([sys.executable, ROOT / "augment.py"], env=environment, capture_output=True, text=True)
    assert done.returncode == 2 and "something_missing" in done.stderr and "Traceback" not in done.stderr


def break_function(module, name, when="True"):
    """Settings that make one of the tool's functions raise."""
    return (
        f"import {module} as module\nreal = module.{name}\n"
        f"def broken(*args, **more):\n    return 1 / 0 if {when} else real(*args, **more)\n"
        f"module.{name} = broken\n"
    )


@pytest.mark.parametrize(
    "fault",
    [
        break_function("yolo_augment.datasets.source", "read_labels", "args[2] == (77, 64)"),
        break_function("yolo_augment.render.opencv", "apply_plan", "args[1].size == (77, 64)"),
        break_function("yolo_augment.copies", "move", "any(motion.size == (77, 64) for motion in args[0])"),
    ],
    ids=["reading", "rendering", "labels"],
)
def test_an_unforeseen_error_in_one_source_fails_it_alone_and_is_not_remembered(project, fault):
    project.fill(20, (96, 64))
    project.add("10-odd.jpg", image=project.photo((77, 64)))
    project.configure(fault)
    assert "10-odd.jpg: ZeroDivisionError" in project.run(code=1)
    assert len([name for name in project.images() if "odd" not in name]) == 20 * 8
    project.configure("")
    assert "1 source, 7 copies" in project.run()


def test_any_other_unforeseen_error_exits_with_2(project):
    project.add("a.jpg")
    project.configure(break_function("yolo_augment.job.disk_space", "estimate"))
    assert project.start().wait(20) == 2
    assert "unexpected ZeroDivisionError" in project.log and "Traceback" not in project.log
