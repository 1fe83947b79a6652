"""Prove on a probe that a device gives the same pixels as DALI's CPU back end, and that its JPEGs are as good."""

import functools
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import cv2
import numpy as np
import simplejpeg

from yolo_augment import samples
from yolo_augment.common.errors import DeviceError
from yolo_augment.common.geometry import Rect, Size
from yolo_augment.effects import photometric
from yolo_augment.images.decode import SourceImage
from yolo_augment.plan import Patch, Plan
from yolo_augment.render.base import RenderRequest
from yolo_augment.render.dali import cuda
from yolo_augment.render.dali.encode import TensorPixels
from yolo_augment.render.dali.feed import as_file, extras_of
from yolo_augment.render.dali.pipeline import DaliOptions, Pipeline, describe_error

MIN_PSNR = 38
MOST_LUMA_LOSS = 1.0  # dB below the CPU's encoder
MOST_CHROMA_LOSS = 8.0  # encoders subsample chroma in different ways, which are all valid
BRANCHES = 4
LARGE = (1280, 800)  # above one megapixel, nvJPEG does its Huffman decoding on the GPU
SMALL = (321, 200)


class Verdict(NamedTuple):
    """What a device that renders correctly still leaves to the CPU."""

    decodes_on_cpu: bool = False
    encoder_error: str = ""  # why nvImageCodec cannot be trusted, if it cannot

    @property
    def shortfalls(self) -> list[str]:
        found = ["decoding has fallen back to the CPU"] if self.decodes_on_cpu else []
        if self.encoder_error:
            found.append(f"encoding on the CPU, as nvJPEG failed its self-check: {self.encoder_error}")
        return found


def check_device(options: DaliOptions) -> Verdict:
    """Run the probe as a pass would. Raises DeviceError if the device fails or its pixels are wrong."""
    pipeline = Pipeline(replace(options, branches=BRANCHES))
    copies, first_is_exact = _compared(pipeline, probe_requests())
    # DALI falls back to libjpeg-turbo without a word. nvJPEG rounds differently, so equal pixels give that away.
    decodes_on_cpu = options.device_id is not None and first_is_exact
    return Verdict(decodes_on_cpu, _encoder_error(pipeline, copies) if options.nv_encoder else "")


def check_extras(options: DaliOptions, requests: Sequence[RenderRequest]) -> None:
    """Prove each optional primitive on a card before its first use there. Raises DeviceError."""
    if options.device_id is not None:
        for extra in sorted(extras_of(requests)):
            _check_extra(options, extra)


@functools.cache
def _check_extra(options: DaliOptions, extra: str) -> None:
    image = as_file(SourceImage(SMALL, rgb=samples.scene(SMALL, 1)[0]))
    _compared(Pipeline(replace(options, branches=1)), [RenderRequest("extra", image, {1: extra_plan(extra)})])


def _compared(pipeline: Pipeline, requests: list[RenderRequest]) -> tuple[list[TensorPixels], bool]:
    """Return the copies if they agree with the CPU back end's, and whether the first does so exactly."""
    options = pipeline.options
    try:
        card = None if options.device_id is None else cuda.Card(options.device_id)
        copies = [TensorPixels(tensor, card, options.jpeg_quality) for tensor in pipeline.render(requests)]
        images = [copy.to_rgb() for copy in copies]
    except Exception as error:
        raise DeviceError(describe_error(error)) from None
    expected = [np.asarray(tensor) for tensor in Pipeline(replace(options, device_id=None)).render(requests)]
    worst = min(map(_psnr, images, expected))
    if worst < MIN_PSNR:
        raise DeviceError(f"its pixels agree with the CPU's to only {worst:.0f} dB")
    return copies, np.array_equal(images[0], expected[0])


def _encoder_error(pipeline: Pipeline, copies: list[TensorPixels]) -> str:
    try:
        for copy, jpeg in zip(copies, pipeline.encode([copy.tensor for copy in copies])):
            if jpeg is None:
                return "it could not encode the probe"
            if error := jpeg_error(copy.to_rgb(), jpeg, copy.to_jpeg()):
                return error
    except Exception as error:
        return describe_error(error)
    return ""


def jpeg_error(rgb: np.ndarray, jpeg: bytes, reference: bytes) -> str:
    """Return how a JPEG of these pixels is worse than the reference JPEG, or "" if it is good enough."""
    original = cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb)
    ours, best = (cv2.cvtColor(simplejpeg.decode_jpeg(data), cv2.COLOR_RGB2YCrCb) for data in (jpeg, reference))
    for name, channels, most_loss in (("luma", [0], MOST_LUMA_LOSS), ("chroma", [1, 2], MOST_CHROMA_LOSS)):
        reached = _psnr(ours[..., channels], original[..., channels])
        # Above 50 dB only rounding is left, where one level more or less moves the figure a long way.
        expected = min(50, _psnr(best[..., channels], original[..., channels]))
        if reached < expected - most_loss:
            return f"its {name} reaches {reached:.1f} dB where the CPU's reaches {expected:.1f}"
    return ""


def _psnr(one: np.ndarray, other: np.ndarray) -> float:
    return cv2.PSNR(one, other) if one.shape == other.shape else 0


def probe_requests() -> list[RenderRequest]:
    """Return each kind of source with each primitive, alone and together. The first copy is only decoded.

    No source has a plan for the last branch, and most conditions of the others hold for no sample.
    """
    large, small = samples.scene(LARGE, 0)[0], samples.scene(SMALL, 1)[0]
    colour = SourceImage(LARGE, encoded=simplejpeg.encode_jpeg(large, 92, colorsubsampling="420"))
    grey = SourceImage(SMALL, encoded=simplejpeg.encode_jpeg(small[..., 1:2].copy(), 92, "GRAY"))
    not_jpeg = as_file(SourceImage(SMALL, rgb=small))
    turned = SourceImage(SMALL, encoded=simplejpeg.encode_jpeg(small, 92, colorsubsampling="420")).oriented(6)
    shrunk = (125, 200)
    return [
        RenderRequest("large", colour, {1: _plan(LARGE), 2: _plan(LARGE, "colour")}),
        RenderRequest("grey", grey, {1: _plan(SMALL, "noise"), 2: _plan(SMALL, "kernel")}),
        RenderRequest("bmp", not_jpeg, {1: _plan(SMALL), 2: _plan(SMALL, "field"), 3: _plan(SMALL, "matrix")}),
        RenderRequest("turned", turned, {1: _plan(shrunk, "colour", "field", "matrix", "kernel", "noise")}),
    ]


def _plan(size: Size, *primitives: str) -> Plan:
    plan, rng = Plan(size, size), random.Random(0)
    if "colour" in primitives:
        plan.recolour(gain=1.1, offset=-9, saturation=0.8, hue=20)
    if "field" in primitives:
        photometric.fog(plan, rng, (0.3, 0.3))
    if "matrix" in primitives:
        plan.transform(-0.9, 0.3, 0.3, 1.1, shift=(7, -5))
    if "kernel" in primitives:
        photometric.motion_blur(plan, rng, (5, 5))
    if "noise" in primitives:
        photometric.noise(plan, rng, (6, 6))
    return plan


def extra_plan(extra: str) -> Plan:
    changes: dict[str, dict[str, Any]] = {
        "tones": {"gamma": 0.7},
        "equalises": {"equalised": 0.6},
        "projects": {"horizon": (4e-4, -3e-4, 1.0)},
        "fills": {"fill": (200, 114, 30)},
        "overlays": {"patches": (Patch(Rect(20, 30, 90, 50)),)},
        "compresses": {"jpeg_quality": 70},
    }
    return replace(_plan(SMALL, "matrix"), **changes[extra])
