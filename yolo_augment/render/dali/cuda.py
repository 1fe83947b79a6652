"""The few calls to NVIDIA's driver that DALI does not offer, and the loading of the right CUDA libraries."""

import ctypes
import functools
import importlib.metadata
import queue
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from nvidia.dali import __cuda_version__, backend

from yolo_augment.common.errors import DeviceError

NO_GPU = "no NVIDIA GPU was found"
_NO_DEVICE = 100  # CUDA_ERROR_NO_DEVICE


class Requirements(NamedTuple):
    """What one build of DALI and nvImageCodec needs."""

    driver: str
    driver_cuda: tuple[int, int]  # the CUDA version that this driver reports
    nvjpeg_wheel: str
    nvjpeg: tuple[int, int]


_BUILDS = {
    12: Requirements("530.30.02", (12, 1), "nvidia-nvjpeg-cu12", (12, 4)),
    13: Requirements("580", (13, 0), "nvidia-nvjpeg", (13, 0)),
}
REQUIREMENTS = _BUILDS[int(str(__cuda_version__)[:2])]


@functools.cache
def _driver() -> Any:
    try:
        return ctypes.CDLL("libcuda.so.1")
    except OSError:
        raise DeviceError(NO_GPU) from None


def _call(function: str, *args: Any) -> None:
    status = getattr(_driver(), function)(*args)
    if status == _NO_DEVICE:
        raise DeviceError(NO_GPU)
    if status:
        text = ctypes.c_char_p()
        _driver().cuGetErrorString(status, ctypes.byref(text))
        raise DeviceError(f"{function} failed: {(text.value or b'unknown error').decode()} ({status})")


def _handle(device_id: int) -> ctypes.c_int:
    handle = ctypes.c_int()
    _call("cuInit", 0)
    _call("cuDeviceGet", ctypes.byref(handle), device_id)
    return handle


def list_cards() -> list[str]:
    """Return the name of each GPU, by device id. Raises DeviceError if there is none that can be used."""
    version, count = ctypes.c_int(), ctypes.c_int()
    _call("cuDriverGetVersion", ctypes.byref(version))
    major, minor = version.value // 1000, version.value % 1000 // 10
    if (major, minor) < REQUIREMENTS.driver_cuda:
        raise DeviceError(
            f"the NVIDIA driver is too old (it supports CUDA {major}.{minor}); install {REQUIREMENTS.driver} or later"
        )
    _call("cuInit", 0)
    _call("cuDeviceGetCount", ctypes.byref(count))
    if not count.value:
        raise DeviceError(NO_GPU)
    names = []
    for device_id in range(count.value):
        name = ctypes.create_string_buffer(256)
        _call("cuDeviceGetName", name, len(name), _handle(device_id))
        names.append(name.value.decode())
    return names


def load_libraries() -> None:
    """Prepare this process for a GPU pipeline. Raises DeviceError if nvJPEG is missing or too old."""
    wheel, least = REQUIREMENTS.nvjpeg_wheel, REQUIREMENTS.nvjpeg
    advice = f"run pip install '{wheel}>={least[0]}.{least[1]}'"
    try:
        files = importlib.metadata.files(wheel) or []
        (library,) = (file for file in files if file.name == f"libnvjpeg.so.{least[0]}")
    except (importlib.metadata.PackageNotFoundError, ValueError):
        raise DeviceError(f"nvJPEG is not installed; {advice}") from None
    # nvImageCodec asks for it by name, and would get a system toolkit's from LD_LIBRARY_PATH unless one is loaded.
    nvjpeg = ctypes.CDLL(str(library.locate()))
    major, minor = ctypes.c_int(), ctypes.c_int()
    nvjpeg.nvjpegGetProperty(0, ctypes.byref(major))
    nvjpeg.nvjpegGetProperty(1, ctypes.byref(minor))
    if (major.value, minor.value) < least:
        raise DeviceError(f"nvJPEG {major.value}.{minor.value} is too old; {advice}")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        backend.check_cuda_runtime()  # DALI does this once, and warns about cuFFT and NPP, which the graph never uses


class Card:
    """One GPU, through the same context that DALI uses. Any thread may call it."""

    def __init__(self, device_id: int) -> None:
        self._context = ctypes.c_void_p()
        _call("cuDevicePrimaryCtxRetain", ctypes.byref(self._context), _handle(device_id))
        self._idle_buffers: queue.LifoQueue[tuple[ctypes.c_void_p, int]] = queue.LifoQueue()

    def free_bytes(self) -> int:
        free, total = ctypes.c_size_t(), ctypes.c_size_t()
        _call("cuCtxSetCurrent", self._context)
        _call("cuMemGetInfo_v2", ctypes.byref(free), ctypes.byref(total))
        return free.value

    @contextmanager
    def downloaded(self, tensor: Any) -> Iterator[np.ndarray]:
        """Lend a uint8 tensor's pixels in pinned memory.

        DALI's own downloads go to pageable memory one at a time, and `as_cpu` holds the GIL as well.
        """
        shape = tuple(tensor.shape())
        size = int(np.prod(shape))
        _call("cuCtxSetCurrent", self._context)
        address, capacity = self._take_buffer(size)
        try:
            _call("cuMemcpyDtoH_v2", address, ctypes.c_uint64(tensor.data_ptr()), ctypes.c_size_t(size))
            yield np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_uint8)), (size,)).reshape(shape)
        finally:
            self._idle_buffers.put((address, capacity))

    def _take_buffer(self, size: int) -> tuple[ctypes.c_void_p, int]:
        try:
            address, capacity = self._idle_buffers.get_nowait()
            if capacity >= size:
                return address, capacity
            _call("cuMemFreeHost", address)
        except queue.Empty:
            pass
        address = ctypes.c_void_p()
        _call("cuMemAllocHost_v2", ctypes.byref(address), ctypes.c_size_t(size))
        return address, size

    def release_memory(self) -> None:
        """Give back the pinned buffers and DALI's pools, as far as they are not in use."""
        _call("cuCtxSetCurrent", self._context)
        try:
            while True:
                address, _ = self._idle_buffers.get_nowait()
                _call("cuMemFreeHost", address)
        except queue.Empty:
            backend.ReleaseUnusedMemory()
