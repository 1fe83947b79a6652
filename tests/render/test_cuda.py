"""The driver's version, and which CUDA libraries get loaded."""

import os
import shutil
import subprocess
import sys
from importlib.metadata import files
from types import SimpleNamespace

import pytest
from helpers import ROOT

from yolo_augment.common.errors import DeviceError
from yolo_augment.render.dali import cuda


def test_too_old_a_driver_is_named(monkeypatch):
    def report_cuda_11_8(version):
        version._obj.value = 11080
        return 0

    monkeypatch.setattr(cuda, "_driver", lambda: SimpleNamespace(cuDriverGetVersion=report_cuda_11_8))
    with pytest.raises(DeviceError, match=f"too old .*CUDA 11.8.*{cuda.REQUIREMENTS.driver} or later"):
        cuda.list_cards()


def test_too_old_an_nvjpeg_is_named(monkeypatch):
    monkeypatch.setattr(cuda, "REQUIREMENTS", cuda.REQUIREMENTS._replace(nvjpeg=(cuda.REQUIREMENTS.nvjpeg[0], 99)))
    with pytest.raises(DeviceError, match="too old; run pip install"):
        cuda.load_libraries()


def test_the_wheels_nvjpeg_wins_over_a_toolkits_and_nothing_warns(tmp_path):
    (ours,) = (file.locate() for file in files(cuda.REQUIREMENTS.nvjpeg_wheel) if file.name.startswith("libnvjpeg.so"))
    shutil.copy(ours, tmp_path)
    script = (
        "from yolo_augment.render.dali import cuda, encode\n"
        "cuda.load_libraries()\n"
        "encode.NvEncoder(None, 95, 1)\n"
        "cuda.backend.check_cuda_runtime()\n"
        "print(open('/proc/self/maps').read())"
    )
    environment = {**os.environ, "LD_LIBRARY_PATH": f"{tmp_path}:{os.environ.get('LD_LIBRARY_PATH', '')}"}
    done = subprocess.run([sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True)
    assert str(ours.resolve()) in done.stdout and str(tmp_path) not in done.stdout
    assert "cuFFT" not in done.stderr and "NPP" not in done.stderr


def test_each_card_is_named(monkeypatch):
    def set_to(value):
        return lambda target, *_: setattr(target._obj, "value", value) or 0

    driver = SimpleNamespace(
        cuInit=lambda flags: 0,
        cuDriverGetVersion=set_to(13000),
        cuDeviceGetCount=set_to(2),
        cuDeviceGet=lambda handle, device_id: set_to(device_id)(handle),
        cuDeviceGetName=lambda name, size, handle: setattr(name, "value", b"Card %d" % handle.value) or 0,
    )
    monkeypatch.setattr(cuda, "_driver", lambda: driver)
    assert cuda.list_cards() == ["Card 0", "Card 1"]
