"""The benchmarks still run. Nothing here judges a speed."""

import subprocess
import sys

import pytest
from helpers import ROOT, rows

from benchmarks import formats, gpu_check

pytestmark = pytest.mark.slow


def test_compare_prints_a_row_for_each_contender(project):
    project.add("a.jpg")
    flags = ["--source", project.source, "--sources=3", "--repeats=1", "--owner-limit=0"]
    text = subprocess.check_output([sys.executable, "-m", "benchmarks.compare", *flags], cwd=ROOT, text=True)
    assert "3 sources, N=7" in text and "| yolo-augment cpu |" in text and "| floor |" in text


def test_devices_times_each_mix_and_the_main_loop():
    flags = ["--sources=2", "--loop-sources=300", "--repeats=1"]
    text = subprocess.check_output([sys.executable, "-m", "benchmarks.devices", *flags], cwd=ROOT, text=True)
    assert "| auto |" in text and "a whole pass over 300 sources" in text


def test_the_plain_dali_port_does_the_whole_job(project):
    project.add("a.jpg")
    subprocess.check_call(
        [sys.executable, ROOT / "benchmarks/peers.py", "dali-cpu", project.source, project.output, "7", "2", "0"]
    )
    assert len(set(project.files(project.output / "images").values())) > 4 and len(project.images()) == 8
    assert all(0.3 < rows(path)[0][1] < 0.7 for path in project.output.glob("labels/*.txt"))


def test_gpu_check_keeps_what_a_step_printed_before_its_time_ran_out():
    passed, output = gpu_check.run(["sh", "-c", "echo begun; sleep 60"], 1)
    assert not passed and "begun" in output and "Stopped after 1 s" in output


def test_gpu_check_profiles_a_polling_run(tmp_path, monkeypatch):
    monkeypatch.setattr(gpu_check, "GPU_MEMORY", ["echo", "5"])
    on_cpu = 'exec "$0" "$@" --device dali-cpu -n 1'
    monkeypatch.setattr(gpu_check, "TOOL", ["sh", "-c", on_cpu, *gpu_check.TOOL])
    passed, output = gpu_check.profile_and_memory(tmp_path, 1, 60)
    assert passed and "1 source, 1 copy" in output and "0 MiB at the peak" in output


def test_the_formats_benchmark_times_each_direction(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(formats, "JOB_CASES", {"tiny": (1, (96, 64))})
    monkeypatch.setattr(formats, "REPEATS", 1)
    formats.job(tmp_path)
    assert capsys.readouterr().out.splitlines()[-1].count("%") == 5
