"""augment.py on a machine with pretend GPUs, whose graphs run on DALI's CPU back end. No real card fails on request.

Worker processes import this file again, so they are patched too. CARDS is the number of cards. The file `fault` in the
current folder names what goes wrong on them, and each run of a graph adds a line to `graph-runs`.
"""

import contextlib
import os
import signal
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parent.parent))

import augment
from yolo_augment.render.dali import cuda, pipeline
from yolo_augment.workers import dali, task_queue

real_graph, real_render, real_encoder = augment.augmentation_graph, pipeline.Pipeline.render, pipeline.NvEncoder


class Card:
    def __init__(self, device_id):
        pass

    def free_bytes(self):
        return 24e9

    @contextlib.contextmanager
    def downloaded(self, tensor):
        if fault() == "downloads fail" and os.path.exists("graph-runs"):
            raise ValueError("no such memory")
        yield np.asarray(tensor)

    def release_memory(self):
        if fault() == "always" and os.path.exists("graph-runs"):
            raise RuntimeError("still sticky")


def fault():
    return Path("fault").read_text() if os.path.exists("fault") else ""


def graph(copies, gpu, device_id, **options):
    built = real_graph(copies, False, device_id=None, **options)
    built.pretended_id = device_id
    return built


def render(self, requests):
    if self.options.device_id is None:
        return real_render(self, requests)
    if requests[0].name == "large":  # the self-check
        tensors = [np.asarray(tensor) for tensor in real_render(self, requests)]
        if fault() == "wrong pixels":
            return [np.roll(tensor, 1, axis=1) for tensor in tensors]
        return tensors if fault() == "decodes on the CPU" else [tensor ^ 1 for tensor in tensors]
    with open("graph-runs", "a") as runs:
        print(self.options.device_id, os.getpid(), file=runs)
    if fault() == "always" or (fault() == "sometimes" and len(Path("graph-runs").read_text().splitlines()) % 4 == 1):
        raise RuntimeError("CUDA error: an illegal memory access was encountered: sticky")
    if fault() == "no memory":
        raise RuntimeError("Can't allocate 2147483648 bytes on device 0.")
    if fault() in ("hangs", "is slow"):
        time.sleep(600)
    if fault() in ("freezes", "is killed"):
        os.kill(os.getpid(), signal.SIGSTOP if fault() == "freezes" else signal.SIGKILL)
    tensors = real_render(self, requests)
    assert self._built.pretended_id == self.options.device_id
    return tensors


class Encoder(real_encoder):
    def __init__(self, device_id, jpeg_quality, threads):
        super().__init__(None, 75 if fault() == "poor JPEGs" else jpeg_quality, threads)

    def encode(self, tensors):
        fails_on_first = fault() == "an encode fails" and os.path.exists("graph-runs")
        if fault() == "downloads fail" and os.path.exists("graph-runs"):
            return [None] * len(tensors)
        return super().encode(["not an image", *tensors[1:]] if fails_on_first else tensors)


augment.DALI_PARTS = augment.DALI_PARTS._replace(graph=graph)
pipeline.Pipeline.render, pipeline.NvEncoder = render, Encoder
cuda.Card = Card
cuda.list_cards = lambda: [f"Pretend {number}" for number in range(int(os.environ["CARDS"]))]
if fault() in ("hangs", "freezes"):
    dali.HANG_SECONDS = 1
if fault() == "is slow":
    task_queue.END_OF_PASS_SECONDS = 0.5

if __name__ == "__main__":
    sys.exit(augment.main())
