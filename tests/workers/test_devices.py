"""Devices on one queue, with real worker processes."""

import os
import re
import signal

import pytest
from helpers import FAST_POLLS, wait_until
from nvidia.dali import backend

from yolo_augment.workers.options import parse_devices

SOURCES = 40


@pytest.fixture
def dataset(project):
    project.fill(SOURCES, (96, 64))
    return project


def cause_fault(project, fault):
    (project.folder / "fault").write_text(fault)


def graph_runs(project):
    """Each run's device id and process id."""
    return [tuple(map(int, line.split())) for line in (project.folder / "graph-runs").read_text().splitlines()]


def shares(text):
    return {name: float(share) for name, share in re.findall(r"([\w:-]+) ([\d.]+)% at [\d,.]+ copies/s", text)}


def fallbacks(text):
    counts = re.search(r"CPU fallbacks: (\d+) decoded, (\d+) rendered, (\d+) encoded", text).groups()
    return dict(zip(("decoded", "rendered", "encoded"), map(int, counts)))


def assert_whole(project, copies=2):
    assert len(project.images()) == len(project.files(project.output / "labels")) == SOURCES * (copies + 1)


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("gpu", ("gpu:0",)),
        ("gpu:1, CPU", ("gpu:1", "cpu")),
        (["gpu", "gpu:0", "dali-cpu"], ("gpu:0", "dali-cpu")),
        ("auto", ("auto",)),
    ],
)
def test_a_device_list_is_read(value, expected):
    assert parse_devices(value) == expected


@pytest.mark.parametrize("value", ["", "gpu,", "gpu:-1", "cpu:1", "auto,cpu", [], [0], None])
def test_a_wrong_device_list_is_refused(value):
    with pytest.raises(ValueError):
        parse_devices(value)


@pytest.mark.parametrize("other", ["dali-cpu", pytest.param("gpu:0", marks=pytest.mark.gpu)])
def test_a_mixed_run_has_the_files_and_labels_of_a_cpu_run_and_a_change_remakes_nothing(dataset, other):
    dataset.run("--output", "reference")
    text = dataset.run("--device", f"{other},cpu", "--profile")
    assert dataset.files().keys() == dataset.files(dataset.folder / "reference").keys()
    assert dataset.files(dataset.output / "labels") == dataset.files(dataset.folder / "reference/labels")
    assert shares(text).keys() == {other, "cpu"} and min(shares(text).values()) > 0
    assert sum(shares(text).values()) == pytest.approx(100, abs=0.1) and not any(fallbacks(text).values())
    assert re.search(rf"^{other} +render +\d", text, re.M) and re.search(r"^cpu +render +\d", text, re.M)
    assert f"0 copies, {SOURCES} skipped" in dataset.run("--device", "cpu")


def test_auto_takes_two_cards_each_with_its_own_id_and_process(dataset):
    dataset.pretend_cards(2)
    text = dataset.run("--device", "auto", "-n", 2)
    first_line = text.splitlines()[0]
    assert "gpu:0 (Pretend 0; encoding with nvJPEG)" in first_line and "gpu:1 (Pretend 1" in first_line
    assert "CPU core" in first_line and "every GPU that passes its self-check" in first_line
    (one, one_pid), (other, other_pid) = sorted(set(graph_runs(dataset)))
    assert (one, other) == (0, 1) and one_pid != other_pid
    assert min(shares(text).values()) > 0 and not any(fallbacks(text).values())
    assert_whole(dataset)


def test_a_named_card_works_alone(dataset):
    dataset.pretend_cards(2)
    assert shares(dataset.run("--device", "gpu:1", "-n", 2)) == {"gpu:1": 100, "cpu": 0}
    assert {device_id for device_id, _ in graph_runs(dataset)} == {1}
    assert "there are only 2 GPUs" in dataset.run("--device", "gpu:2", code=2)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("always", "sticky"),
        ("downloads fail", "no such memory"),
        ("no memory", "ran out of memory"),
        ("hangs", "did not respond"),
        ("freezes", "did not respond"),
        ("is killed", "died"),
    ],
)
def test_a_card_that_keeps_failing_is_dropped_with_one_message_and_loses_nothing(dataset, fault, cause):
    dataset.pretend_cards(1)
    cause_fault(dataset, fault)
    text = dataset.run("--device", "gpu", "--workers", 2, "-n", 2)
    (message,) = (line for line in text.splitlines() if "for the rest of this pass" in line)
    assert "gpu:0" in message and cause in message and len(graph_runs(dataset)) <= 8
    assert fallbacks(text) == {"decoded": SOURCES, "rendered": 2 * SOURCES, "encoded": 2 * SOURCES}
    assert_whole(dataset)


def test_idle_cores_take_back_what_a_slow_card_holds(dataset):
    dataset.pretend_cards(1)
    cause_fault(dataset, "is slow")
    assert "held up the end of the pass" in dataset.run("--device", "gpu,cpu", "-n", 2)
    assert_whole(dataset)


def test_a_card_that_fails_at_every_poll_leaks_no_file_descriptors(dataset):
    dataset.pretend_cards(1)
    cause_fault(dataset, "is killed")
    dataset.configure(FAST_POLLS)
    process, open_files = dataset.start("--device", "gpu", "-n", 1), []
    for poll in range(1, 4):
        wait_until(
            lambda poll=poll: (
                "Done" in dataset.log.rpartition("is dropped")[2] and dataset.log.count("is dropped") == poll
            )
        )
        open_files.append(min(len(os.listdir(f"/proc/{process.pid}/fd")) for _ in range(50)))
        dataset.add_together(f"later{poll}", 2)
    assert open_files[-1] <= open_files[0] + 1


def test_a_card_that_fails_sometimes_stays_and_the_cpu_does_those_sources(dataset):
    dataset.pretend_cards(1)
    cause_fault(dataset, "sometimes")
    text = dataset.run("--device", "gpu", "--workers", 2, "-n", 2)
    assert "for the rest of this pass" not in text and 0 < shares(text)["cpu"] < 70
    assert fallbacks(text)["rendered"] == round(2 * SOURCES * shares(text)["cpu"] / 100)
    assert_whole(dataset)


@pytest.mark.parametrize("fault", ["is killed", "wrong pixels"])
def test_a_card_that_failed_is_tried_again_at_the_next_poll(dataset, fault):
    dataset.pretend_cards(1)
    cause_fault(dataset, fault)
    dataset.configure(FAST_POLLS)
    dataset.start("--device", "auto", "-n", 2)
    dataset.wait_for_polls(1)
    assert ("failed its self-check: its pixels agree" if fault == "wrong pixels" else "gpu:0 is dropped") in dataset.log
    assert_whole(dataset)
    cause_fault(dataset, "")
    dataset.add_together("later", 5)
    wait_until(lambda: shares(dataset.log).get("gpu:0"))


def test_a_named_card_with_wrong_pixels_stops_the_run(dataset):
    dataset.pretend_cards(1)
    cause_fault(dataset, "wrong pixels")
    assert "gpu:0 failed its self-check" in dataset.run("--device", "gpu,cpu", code=2) and not dataset.images()


@pytest.mark.parametrize(
    ("fault", "said", "counted"),
    [
        ("poor JPEGs", "encoding on the CPU, as nvJPEG failed its self-check: its luma", {"encoded": 2 * SOURCES}),
        ("decodes on the CPU", "decoding has fallen back to the CPU", {"decoded": SOURCES}),
    ],
)
def test_what_the_self_check_leaves_to_the_cpu_is_said_and_counted(dataset, fault, said, counted):
    dataset.pretend_cards(1)
    cause_fault(dataset, fault)
    text = dataset.run("--device", "gpu", "-n", 2)
    assert said in text.splitlines()[0] and fallbacks(text) == {"decoded": 0, "rendered": 0, "encoded": 0} | counted


def test_a_named_encoder_that_fails_its_self_check_stops_the_run(dataset):
    dataset.pretend_cards(1)
    cause_fault(dataset, "poor JPEGs")
    assert "nvImageCodec failed" in dataset.run("--device", "gpu", "--encoder", "gpu", code=2)


def test_an_image_that_nvjpeg_fails_on_is_encoded_on_the_cpu_and_counted(dataset):
    dataset.pretend_cards(1)
    cause_fault(dataset, "an encode fails")
    text = dataset.run("--device", "gpu", "-n", 2)
    assert fallbacks(text) == {"decoded": 0, "rendered": 0, "encoded": len(graph_runs(dataset))}
    assert_whole(dataset)


def test_a_hanging_card_does_not_hold_up_a_stop(dataset):
    dataset.pretend_cards(1)
    process = dataset.start("--device", "gpu", "-n", 999)
    wait_until((dataset.folder / "graph-runs").exists)
    cause_fault(dataset, "hangs")
    os.kill(graph_runs(dataset)[0][1], signal.SIGSTOP)
    process.terminate()
    assert process.wait(15) == 143 and "Stopped:" in dataset.log


@pytest.mark.skipif(backend.GetCUDADeviceCount() > 0, reason="there is a GPU")
def test_with_no_card_auto_says_why_and_gpu_exits(project):
    project.add("a.jpg")
    assert "no NVIDIA GPU" in project.run("--device", "gpu,cpu", code=2)
    first_line = project.run("--device", "auto").splitlines()[0]
    assert "OpenCV" in first_line and "no NVIDIA GPU" in first_line


def test_ray_is_needed_only_with_its_flag(project):
    project.add("a.jpg")
    project.configure("import sys\nassert 'ray' not in sys.modules\nsys.modules['ray'] = None")
    assert "7 copies" in project.run()
    assert "--ray needs Ray, which is not installed" in project.run("--ray", "local", code=2)
