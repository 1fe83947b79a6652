"""The DALI renderer's batches, encoders and self-check."""

import contextlib
from dataclasses import replace

import cv2
import numpy as np
import pytest
import simplejpeg
from helpers import as_trainer_reads, default_settings, encode, picture

from augment import augmentation_graph
from yolo_augment.common.errors import DeviceError
from yolo_augment.effects.draw import draw_plans
from yolo_augment.images.decode import SourceImage, open_image
from yolo_augment.render.base import RenderRequest
from yolo_augment.render.dali import cuda, memory, selfcheck
from yolo_augment.render.dali.encode import NvEncoder
from yolo_augment.render.dali.pipeline import DaliOptions, Pipeline
from yolo_augment.render.dali.renderer import DaliRenderer
from yolo_augment.workers.dali import DaliWorker
from yolo_augment.workers.dali_setup import PIPELINES

RECIPE = default_settings().recipe


@pytest.fixture(params=[None, pytest.param(0, marks=pytest.mark.gpu)])
def options(request):
    if request.param is not None:
        cuda.load_libraries()
    return DaliOptions(augmentation_graph, request.param, branches=7, jpeg_quality=95, threads=2)


def request_for(name, image, copies=7):
    return RenderRequest(name, image, dict(enumerate(draw_plans(RECIPE, 0, name, image.size, None, copies), 1)))


def render(options, copies=7):
    images = [open_image(encode(picture((120 + 9 * index, 80), index)), 10) for index in range(5)]
    requests = [request_for(str(index), image, copies) for index, image in enumerate(images)]
    jpegs = {}
    with contextlib.closing(DaliRenderer(options).render(requests)) as batches:
        for batch in batches:
            jpegs |= {(copy.name, copy.number): copy.pixels.to_jpeg() for copy in batch}
    assert len(jpegs) == 5 * copies
    return jpegs


def test_the_self_check_passes(options):
    assert selfcheck.check_device(replace(options, nv_encoder=True)) == selfcheck.Verdict(False, "")


def test_the_probe_takes_every_path_of_a_run():
    large, grey, bitmap, _ = requests = selfcheck.probe_requests()
    height, width, *_ = simplejpeg.decode_jpeg_header(large.image.encoded)
    assert height * width > 1e6 and b"\xff\xc0" in large.image.encoded[:700]  # the baseline frame marker
    assert simplejpeg.decode_jpeg_header(grey.image.encoded)[2] == "Gray" and bitmap.image.encoded.startswith(b"BM")
    assert 1 < max(len(request.plans) for request in requests) < selfcheck.BRANCHES


def jpeg_from_planes(rgb, subsample, quality=95):
    luma, cr, cb = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    return simplejpeg.encode_jpeg_yuv_planes(luma, subsample(cb).copy(), subsample(cr).copy(), quality, fastdct=False)


@pytest.mark.parametrize(
    ("subsample", "quality", "fault"),
    [
        (lambda plane: plane[::2, ::2], 95, ""),
        (lambda plane: plane[::2, ::2] // 2 + plane[::2, 1::2] // 2, 95, ""),
        (lambda plane: plane[::2, ::2], 90, "its luma"),
        (lambda plane: np.full_like(plane[::2, ::2], 128), 95, "its chroma"),
    ],
)
def test_an_encoder_is_judged_tightly_on_luma_and_loosely_on_chroma(subsample, quality, fault):
    rgb = picture((320, 200), 1)
    reference = simplejpeg.encode_jpeg(rgb, 95, colorsubsampling="420", fastdct=False)
    error = selfcheck.jpeg_error(rgb, jpeg_from_planes(rgb, subsample, quality), reference)
    assert error.partition(" reaches")[0] == fault


def test_nvimagecodec_gives_the_same_pictures(options):
    ours, theirs = render(options), render(replace(options, nv_encoder=True))
    assert min(cv2.PSNR(as_trainer_reads(ours[key]), as_trainer_reads(theirs[key])) for key in ours) >= 38
    assert sum(map(len, theirs.values())) == pytest.approx(sum(map(len, ours.values())), rel=0.15)


def test_nvimagecodec_leaves_nothing_of_the_last_image_in_a_reused_buffer():
    small, encoder = picture((40, 30)), NvEncoder(None, 95, 1)
    encoder.encode([picture((320, 240))])
    assert encoder.encode([small]) == NvEncoder(None, 95, 1).encode([small]) != [None]


def test_bytes_do_not_depend_on_the_number_of_branches(options):
    assert render(replace(options, branches=2), 9) == render(replace(options, branches=12), 9)


def test_running_out_of_memory_shrinks_the_batches_and_loses_nothing(options, monkeypatch):
    expected, real = render(options), Pipeline.render

    def tight(pipeline, requests):
        if sum(len(request.plans) for request in requests) > 3:
            raise RuntimeError("Can't allocate 2147483648 bytes on device 0.")
        return real(pipeline, requests)

    monkeypatch.setattr(Pipeline, "render", tight)
    assert render(options) == expected


def test_a_failed_batch_is_named_and_the_next_one_works(options):
    renderer, image = DaliRenderer(options), open_image(encode(picture()), 10)
    with pytest.raises(DeviceError):
        list(renderer.render([request_for("junk", replace(image, encoded=b"junk"))]))
    assert len(next(renderer.render([request_for("a", image)]))) == 7


@pytest.mark.parametrize(("free", "setting", "total"), [(12e9, None, 4e9), (78e9, None, 8e9), (78e9, 2, 2e9)])
def test_the_budget_is_a_third_of_what_is_free_unless_it_is_set(free, setting, total):
    assert memory.card_budget(free, setting) + memory.CONTEXT_BYTES == total


def test_a_24_gb_card_runs_eight_or_more_1080p_sources_at_a_time_within_its_budget():
    image, sizes = SourceImage((1920, 1080)), []
    for batch_number in range(20):
        requests = [request_for(f"{batch_number}/{index}", image) for index in range(DaliWorker.batch_sources)]
        budget = memory.card_budget(23.3e9, None) / PIPELINES
        batches = memory.into_batches(requests, 7, budget, nvjpeg=True)
        assert all(memory.batch_bytes(batch, nvjpeg=True) <= budget for batch in batches)
        sizes += map(len, batches)
    assert np.mean(sizes) >= 8


def test_one_huge_source_does_not_shrink_the_batches_of_the_others():
    requests = [request_for("huge", SourceImage((6000, 5000)))]
    requests += [request_for(str(index), SourceImage((1920, 1080))) for index in range(23)]
    batches = memory.into_batches(requests, 7, memory.card_budget(23.3e9, None) / PIPELINES, nvjpeg=True)
    assert len([batch for batch in batches if batch[0].name != "huge"]) == 3


@pytest.mark.parametrize("primitive", ["field", "kernel", "noise"])
def test_the_probe_uses_each_primitive(primitive):
    plans = [plan for request in selfcheck.probe_requests() for plan in request.plans.values()]
    assert any(getattr(plan, primitive) is not None for plan in plans)
