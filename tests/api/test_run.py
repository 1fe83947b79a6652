"""run(), and the examples of docs/python.md that need no PyTorch."""

import subprocess
import sys

import pytest
from helpers import ROOT
from output_helpers import add_yaml_dataset, like_a_fresh_run
from python_docs import run_examples

from yolo_augment import CannotRun, run

UNGUARDED_SCRIPT = """
import gc, logging, os, signal, sys, warnings
import cv2, numpy, PIL.Image

def state():
    return (
        cv2.getNumThreads(), PIL.Image.MAX_IMAGE_PIXELS, gc.get_threshold(), gc.get_freeze_count(), dict(os.environ),
        signal.getsignal(signal.SIGINT), logging.getLogger().handlers[:], sys.path[:], numpy.random.get_state()[2],
        list(warnings.filters),
    )

sys.path.append(sys.argv[1])
cv2.GaussianBlur(numpy.zeros((2000, 2000), "uint8"), (9, 9), 0)  # starts OpenCV's threads
before = state()
from yolo_augment import Augmenter, run
Augmenter()(numpy.zeros((64, 64, 3), "uint8"), boxes=[[0.5, 0.5, 0.2, 0.2]])
def darken(plan, rng): plan.recolour(gain=rng.uniform(0.2, 0.8))
summary = run("data", "out", num_augmentations=2, device="dali-cpu", recipe={darken: {"p": 1}})
assert summary.copies == 2 and state() == before, [pair for pair in zip(state(), before) if pair[0] != pair[1]]
"""


def test_run_makes_what_the_command_does_and_says_what_it_did(project, capfd):
    add_yaml_dataset(project)
    project.add("train/bad.jpg", image=b"no image")
    summary = run(source=project.source / "data.yaml", output=project.output, num_augmentations=3, device="cpu")
    assert (summary.sources, summary.copies, summary.rejected) == (4, 9, 1) and capfd.readouterr() == ("", "")
    assert any("Rejected" in note and "bad.jpg" in note for note in summary.notes)
    (project.source / "images/train/bad.jpg").unlink()
    assert run(project.source, project.output, num_augmentations=3, device="cpu").skipped == 4
    assert like_a_fresh_run(project, "-n", 3)


@pytest.mark.parametrize(
    ("settings", "error", "text"),
    [
        ({}, CannotRun, "does not exist"),
        ({"seed": 0.5}, ValueError, "SEED"),
        ({"num_augmentation": 1}, TypeError, "did you mean"),
    ],
)
def test_run_raises_where_the_command_would_exit_with_2(project, settings, error, text):
    with pytest.raises(error, match=text):
        run(project.source, project.output, **settings)


def test_a_plain_script_can_call_the_api_and_keeps_its_settings_and_its_silence(project):
    project.add("a.jpg")
    (project.folder / "script.py").write_text(UNGUARDED_SCRIPT)
    done = subprocess.run([sys.executable, "script.py", ROOT], cwd=project.folder, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_the_examples_in_the_docs_run(tmp_path):
    assert run_examples(tmp_path, with_torch=False) >= 3
