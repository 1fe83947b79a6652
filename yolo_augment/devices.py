"""Choose the renderer and the encoder, after proving that the GPU gives the same results as the CPU."""

import contextlib
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import cv2
import simplejpeg
from nvidia.dali import backend

from yolo_augment import effects, samples
from yolo_augment.encoders import NvEncoder, encode_on_cpu, to_array
from yolo_augment.engine import Engine
from yolo_augment.errors import CannotRun
from yolo_augment.gpu import GraphEngine
from yolo_augment.graph import Definition, Graph, Row
from yolo_augment.images import UPRIGHT, Photo
from yolo_augment.journal import Journal
from yolo_augment.plan import Plan, Size, draw_plans
from yolo_augment.renderer import GRAPHS, GraphRenderer, Order, in_brief
from yolo_augment.settings import Settings

MIN_PSNR = 38
RACE_SECONDS = 0.7


def choose_engine(settings: Settings, define: Definition, journal: Journal) -> Engine:
    def opencv(why: str, fork: bool = True) -> Engine:
        description = f"Rendering with OpenCV on {settings.workers} CPU cores, because {why}."
        return Engine(settings, description, settings.workers, fork)

    if settings.device == "cpu":
        return opencv("the device is set to cpu")
    gpu = settings.device != "dali-cpu"
    if gpu:
        has_card = backend.GetCUDADeviceCount() > 0
        fault = renderer_fault(define, gpu) if has_card else "no NVIDIA GPU was found"
        if fault and "gpu" in (settings.device, settings.encoder):
            raise CannotRun(f"the GPU was asked for, but {fault}")
        if fault:
            return opencv(fault, fork=not has_card)
    nv_encoder, encoding = _choose_encoder(settings, define, gpu, journal)
    where = "the GPU, which passed its self-check" if gpu else "its CPU back end, because the device is set to dali-cpu"
    renderer = GraphRenderer(settings, define, gpu, nv_encoder)
    return GraphEngine(settings, f"Rendering with DALI on {where}; encoding {encoding}.", renderer)


def renderer_fault(define: Definition, gpu: bool) -> str | None:
    """Why the graph cannot be trusted on this device, if it cannot."""
    rows = probe_rows()
    try:
        images = [to_array(tensor) for tensor in Graph(define, 1, gpu, True, 1).render(rows)]
    except Exception as error:
        return f"the GPU self-check failed: {in_brief(error)}"
    expected = [to_array(tensor) for tensor in Graph(define, 1, False, True, 2).render(rows)]
    worst = min(cv2.PSNR(a, b) if a.shape == b.shape else 0 for a, b in zip(images, expected))
    return None if worst >= MIN_PSNR else f"the GPU self-check failed: it agrees with the CPU to only {worst:.0f} dB"


def encoder_fault(define: Definition, gpu: bool, quality: int) -> str | None:
    """Why nvImageCodec cannot be trusted here, if it cannot: its JPEGs must be as faithful as the CPU's."""
    try:
        tensors = Graph(define, 1, gpu, False, 1).render(probe_rows())
        for tensor, image in zip(tensors, NvEncoder(gpu, quality, 1).encode(tensors)):
            if image is None:
                return "it could not encode the probe"
            theirs, ours = (
                cv2.PSNR(simplejpeg.decode_jpeg(data), to_array(tensor))
                for data in (image, encode_on_cpu(tensor, quality))
            )
            if theirs < ours - 1.5:
                return f"its JPEGs reach {theirs:.1f} dB where the CPU's reach {ours:.1f}"
    except Exception as error:
        return in_brief(error)
    return None


def probe_rows() -> list[Row]:
    """Each primitive alone, then all of them on a photo that is stored turned and gets shrunk."""
    photo = _probe_photo((321, 200))
    turned = replace(photo, upright=replace(photo.upright))
    turned.upright.transform(*UPRIGHT[6], size=photo.size[::-1])
    rng = random.Random(0)
    steps = (
        lambda plan: plan.recolour(gain=1.1, offset=-9, saturation=0.8, hue=20),
        lambda plan: effects.fog(plan, rng, (0.3, 0.3)),
        lambda plan: plan.transform(-0.9, 0.3, 0.3, 1.1, shift=(7, -5)),
        lambda plan: effects.motion_blur(plan, rng, (5, 5)),
        lambda plan: effects.noise(plan, rng, (6, 6)),
    )
    rows, everything = [], Plan((125, 200), (125, 200))
    for step in steps:
        rows.append(Row(photo, [Plan(photo.size, photo.size)]))
        step(rows[-1].plans[0])
        step(everything)
    return [*rows, Row(turned, [everything])]


def _probe_photo(size: Size) -> Photo:
    return Photo(
        Plan(size, size), encoded=simplejpeg.encode_jpeg(samples.scene(size, 0)[0], 92, colorsubsampling="420")
    )


def _choose_encoder(settings: Settings, define: Definition, gpu: bool, journal: Journal) -> tuple[bool, str]:
    """Whether nvImageCodec encodes, and words for that."""
    on_cpu = f"on {settings.workers} CPU threads"
    if settings.encoder == "cpu" or (settings.encoder == "auto" and not gpu):
        return False, on_cpu
    fault = encoder_fault(define, gpu, settings.jpeg_quality)
    if fault and settings.encoder == "gpu":
        raise CannotRun(f"ENCODER is 'gpu', but nvImageCodec failed its self-check: {fault}")
    if fault:
        return False, f"{on_cpu}, because nvImageCodec failed its self-check: {fault}"
    if settings.encoder == "gpu":
        return True, "with nvImageCodec"
    # The two give different bytes, so an output keeps its first winner and a restart changes nothing.
    key = f"encoder rates with {settings.workers} workers"
    cpu_rate, nv_rate = journal.recall(key) or [measure_rate(settings, define, gpu, nv) for nv in (False, True)]
    journal.remember(key, [cpu_rate, nv_rate])
    rates = f"{max(cpu_rate, nv_rate):,.0f} against {min(cpu_rate, nv_rate):,.0f} copies/s on a probe"
    return (
        nv_rate > cpu_rate,
        f"{'with nvImageCodec' if nv_rate > cpu_rate else on_cpu}, which measured faster ({rates})",
    )


def measure_rate(
    settings: Settings, define: Definition, gpu: bool, nv_encoder: bool, size: Size = (1920, 1080)
) -> float:
    """Copies a second through the graphs and an encoder, with nothing read or written."""
    plans = draw_plans(settings.recipe, 0, "probe", size, settings.max_size, settings.num_augmentations or 1)
    photo, delivered = _probe_photo(size), []
    orders = [Order(photo, dict(enumerate(plans)), lambda number, _: delivered.append(number)) for _ in range(4)]

    def work_until(end: float) -> None:
        while not renderer.render(orders) and time.perf_counter() < end:
            pass

    with (
        contextlib.closing(GraphRenderer(settings, define, gpu, nv_encoder)) as renderer,
        ThreadPoolExecutor(GRAPHS) as lanes,
    ):
        list(lanes.map(work_until, [0] * GRAPHS))  # builds the graphs
        delivered.clear()
        start = time.perf_counter()
        list(lanes.map(work_until, [start + RACE_SECONDS] * GRAPHS))
        return len(delivered) / (time.perf_counter() - start)
