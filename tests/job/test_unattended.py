"""Real processes that are killed, stopped, starved of disk, and left polling."""

import contextlib
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from helpers import BOX, FAST_POLLS, ROOT, wait_until


def family(process):
    """The process and all its descendants."""
    pids = [process.pid]
    for pid in pids:
        with contextlib.suppress(OSError):  # it has just ended
            for listing in Path(f"/proc/{pid}/task").glob("*/children"):
                pids += map(int, listing.read_text().split())
    return pids


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def kill(process, whole_group):
    pids = family(process)
    (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)
    process.wait()
    wait_until(lambda: not any(map(is_running, pids)), 5)


def assert_every_image_has_its_label(files, *versions):
    for name in files:
        if name.startswith("images/") and ".yolo-augment-part" not in name:
            label = f"labels/{name[7:-4]}.txt"
            assert any((files[name], files.get(label)) == (good.get(name), good.get(label)) for good in versions), name


@pytest.mark.slow
@pytest.mark.parametrize(("device", "kills"), [("cpu", 24), ("dali-cpu", 6)])
def test_killing_at_random_moments_ends_like_an_unbroken_run(project, device, kills):
    project.fill(10 * kills, (320, 240) if device == "cpu" else (160, 120))
    rng, versions = random.Random(0), []
    for version in (1, 2):  # the second round replaces the files of the first
        project.configure(f"RECIPE['affine']['rotate'] = (0, {20 * version})")
        flags = ["--device", device, "--workers", 2, "--split", "80/20"]
        project.run(*flags, "--output", version)
        versions.append(project.files(project.folder / str(version)))
        for _ in range(kills // 2):
            process = project.start(*flags)
            wait_until(lambda: "Rendering" in project.log)
            time.sleep(rng.uniform(0, 0.15) if device == "cpu" else rng.uniform(0.7, 1.6))
            kill(process, whole_group=rng.random() < 0.5)
            assert_every_image_has_its_label(project.files(), *versions)
        project.run(*flags)
        assert project.files() == versions[-1]


@pytest.mark.parametrize("other", ["dali-cpu", pytest.param("gpu", marks=pytest.mark.gpu)])
def test_killing_a_mixed_run_ends_like_an_unbroken_one_in_names_and_labels(project, other):
    project.fill(150)
    project.run("--output", "unbroken")
    unbroken, rng = project.files(project.folder / "unbroken"), random.Random(0)
    flags = ["--device", f"{other},cpu", "--workers", 2]
    for whole_group in (False, True, False):
        process = project.start(*flags)
        wait_until(lambda: "Rendering" in project.log)
        time.sleep(rng.uniform(0.2, 1.2))
        kill(process, whole_group)
    project.run(*flags)
    assert project.files().keys() == unbroken.keys()
    assert project.files(project.output / "labels") == project.files(project.folder / "unbroken/labels")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_work_with_a_summary(project, device, number):
    project.fill(400)
    process = project.start("--device", device, "-n", 30)
    wait_until(lambda: any(project.output.glob("images/*_1.jpg")))
    os.killpg(process.pid, number)
    assert process.wait(20) == 128 + number
    assert "Stopped:" in project.log and "left for the next run" in project.log and "Traceback" not in project.log
    assert {name[:-4] for name in project.images()} == {path.stem for path in project.output.glob("labels/*")}


def test_a_signal_while_sleeping_ends_it_cleanly(project):
    project.add("a.jpg")
    process = project.start()
    wait_until(lambda: "Done:" in project.log)
    process.terminate()
    assert process.wait(20) == 0


def test_a_second_copy_is_refused_and_the_first_is_named(project):
    project.add("a.jpg")
    project.put("../data-processed/.yolo-augment/lock", "left by a killed run")
    first = project.start()
    wait_until(lambda: "Done:" in project.log)
    assert f"yolo-augment: process {first.pid} " in project.run(code=2)


def test_a_source_that_kills_its_worker_costs_no_other(project):
    project.fill(40, (64, 48))
    project.add("poison.jpg", image=project.photo((77, 48)))
    project.configure(
        "import os\n"
        "def crash(plan, rng):\n"
        "    if plan.size[0] == 77: os.kill(os.getpid(), 9)\n"
        "RECIPE['crash'] = {'p': 1}"
    )
    assert "poison.jpg: its worker process died" in project.run(code=1)
    assert len(project.images()) == 40 * 8


def test_polling_follows_arrivals_half_copied_files_and_vanishing_folders(project):
    project.add("a.jpg")
    project.configure(FAST_POLLS)
    project.start()
    project.wait_for_polls()
    photo = project.photo()
    project.add("b.jpg", image=photo[:900])
    project.wait_for_polls(3)
    assert len(project.images()) == 8
    project.put("images/b.jpg", photo)
    wait_until(lambda: len(project.images()) == 16)

    project.source.rename(project.folder / "away")
    wait_until(lambda: "does not exist" in project.log)
    (project.folder / "away").rename(project.source)
    project.add("c.jpg")
    project.wait_for_polls()
    expected = project.files()
    assert len(expected) == 48

    (project.output / "images/a_3.jpg").unlink()
    project.wait_for_polls()
    assert project.files() == expected
    project.output.rename(project.folder / "gone")
    project.wait_for_polls(3)
    assert project.files() == expected and "Traceback" not in project.log


def test_a_file_that_cannot_be_written_leaves_nothing_half_done(project, device):
    project.fill(3)
    project.add("large.jpg", image=project.photo((1600, 1200)))

    flags = ["--device", device, "--encoder", "cpu", "-n", 2]
    assert "cannot write to" in project.run(*flags, code=2, limits={resource.RLIMIT_FSIZE: 120_000})
    partial = project.files()
    project.run(*flags)
    assert partial.items() <= project.files().items() and len(project.images()) == 12


@pytest.fixture
def small_disk(project):
    project.output.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=1m", "none", project.output], capture_output=True
    ).returncode:
        pytest.skip("mounting needs root")
    yield lambda options: subprocess.run(["mount", "-o", f"remount,{options}", project.output], check=True)
    subprocess.run(["umount", "--lazy", project.output], check=True)


def test_a_full_disk_is_foreseen_and_the_work_resumes(project, small_disk):
    project.fill(20)
    project.run("--output", "fresh")
    expected = project.files(project.folder / "fresh")
    small_disk("ro")
    assert "Read-only file system" in project.run(code=2)
    small_disk("rw")
    text = project.run(code=2)
    assert "looks too small" in text and ("No space left" in text or "disk is full" in text)
    assert project.files().items() <= expected.items()
    shutil.rmtree(project.output / "images")
    project.configure(FAST_POLLS)
    project.start()
    wait_until(lambda: "Trying again" in project.log)
    small_disk("size=50m")
    project.wait_for_polls()
    assert project.files() == expected


@pytest.mark.parametrize("device", ["cpu", "dali-cpu"])
@pytest.mark.slow
def test_200_polls_leave_memory_and_open_files_flat(project, device):
    project.add("first.jpg")
    project.configure(FAST_POLLS)
    process = project.start("--device", device, "--workers", 2, "-n", 1)
    photo, usage = project.photo((320, 240)), {}
    for poll in range(201):
        project.add(f"good{poll}.jpg", image=photo)
        project.add(f"bad{poll}.jpg", *((BOX, photo[:2000]) if poll % 2 else ("car", photo)))
        project.wait_for_polls(1)
        if poll in (50, 200):
            project.wait_for_polls()
            usage[poll] = {
                pid: (int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4096, len(os.listdir(f"/proc/{pid}/fd")))
                for pid in family(process)
            }
    for pid, (memory, files) in usage[50].items():
        assert usage[200][pid][0] < memory + 25e6 and usage[200][pid][1] <= files + 2
    assert len(project.images()) == 2 * 202 and "201 rejected" in project.log


def test_the_work_goes_on_when_nobody_reads_the_log(project):
    project.add("a.jpg")
    subprocess.run(f"'{sys.executable}' '{ROOT}/augment.py' --once --device cpu | true", shell=True, cwd=project.folder)
    assert len(project.images()) == 8
