"""The self-check, the encoders and the graph's failures. Faults are injected, as no card fails on request."""

import contextlib

import cv2
import pytest
from helpers import as_trainer_reads, default_settings, encode, picture
from nvidia.dali import backend

import augment
from yolo_augment import devices, renderer
from yolo_augment.encoders import NvEncoder
from yolo_augment.errors import CannotRun
from yolo_augment.graph import Graph
from yolo_augment.images import open_photo
from yolo_augment.journal import Journal
from yolo_augment.plan import draw_plans
from yolo_augment.renderer import GraphRenderer, Order

GRAPH = augment.augmentation_graph
on_both = pytest.mark.parametrize("gpu", [False, pytest.param(True, marks=pytest.mark.gpu)])


@pytest.fixture
def journal(tmp_path):
    with contextlib.closing(Journal(str(tmp_path))) as journal:
        yield journal


@pytest.fixture
def pretend_card(monkeypatch):
    """A card on which the graph runs on the CPU back end."""
    monkeypatch.setattr(backend, "GetCUDADeviceCount", lambda: 1)
    monkeypatch.setattr(backend, "ReleaseUnusedMemory", lambda: None)
    monkeypatch.setattr(devices, "Graph", lambda define, branches, gpu, *rest: on_cpu(define, branches, gpu, *rest))
    monkeypatch.setattr(renderer, "Graph", devices.Graph)
    for module in (devices, renderer):
        monkeypatch.setattr(module, "NvEncoder", lambda gpu, *rest: NvEncoder(False, *rest))


def on_cpu(define, branches, gpu, *rest):
    graph = Graph(define, branches, False, *rest)
    graph.pretends = gpu
    return graph


def description(journal, **flags):
    with contextlib.closing(devices.choose_engine(default_settings(workers=2, **flags), GRAPH, journal)) as engine:
        return engine.description


def render(copies=7, gpu=False, nv_encoder=False, branches=7):
    settings, images = default_settings(num_augmentations=branches, workers=2), {}
    orders = []
    for index in range(5):
        photo = open_photo(encode(picture((120 + 9 * index, 80), index)), 10)
        plans = dict(enumerate(draw_plans(settings.recipe, 0, str(index), photo.size, None, copies)))
        orders.append(Order(photo, plans, lambda number, image, index=index: images.update({(index, number): image})))
    with contextlib.closing(GraphRenderer(settings, GRAPH, gpu, nv_encoder)) as graphs:
        assert not graphs.render(orders)
    assert len(images) == 5 * copies
    return images


@on_both
def test_the_self_checks_pass(gpu):
    assert devices.renderer_fault(GRAPH, gpu) is None
    assert devices.encoder_fault(GRAPH, gpu, 95) is None


def test_a_card_with_wrong_pixels_is_not_used(journal, pretend_card, monkeypatch):
    right = Graph.render

    def wrong(graph, rows):
        return right(graph, [rows[1], rows[0], *rows[2:]] if graph.pretends else rows)

    monkeypatch.setattr(Graph, "render", wrong)
    assert "OpenCV" in description(journal) and "self-check failed: it agrees" in description(journal)
    with pytest.raises(CannotRun, match="self-check failed"):
        description(journal, device="gpu")


def test_an_encoder_that_ignores_the_quality_is_not_used(journal, pretend_card, monkeypatch):
    monkeypatch.setattr(devices, "NvEncoder", lambda gpu, quality, threads: NvEncoder(False, 75, threads))
    assert "CPU threads, because nvImageCodec failed" in description(journal)
    with pytest.raises(CannotRun, match="nvImageCodec"):
        description(journal, encoder="gpu")


@pytest.mark.parametrize(("rates", "winner"), [((100, 900), "with nvImageCodec"), ((900, 100), "on 2 CPU threads")])
def test_auto_takes_the_faster_encoder_and_an_output_keeps_it(journal, pretend_card, monkeypatch, rates, winner):
    for measured in (rates, rates[::-1]):
        monkeypatch.setattr(devices, "measure_rate", lambda settings, define, gpu, nv, measured=measured: measured[nv])
        assert f"encoding {winner}, which measured faster" in description(journal)


@on_both
@pytest.mark.parametrize("nv_encoder", [False, True])
def test_an_encoder_can_be_measured(gpu, nv_encoder):
    assert devices.measure_rate(default_settings(workers=2), GRAPH, gpu, nv_encoder, (96, 64)) > 0


@on_both
def test_nvimagecodec_gives_the_same_pictures(gpu):
    ours, theirs = render(gpu=gpu), render(gpu=gpu, nv_encoder=True)
    assert min(cv2.PSNR(as_trainer_reads(ours[key]), as_trainer_reads(theirs[key])) for key in ours) >= 38
    assert sum(map(len, theirs.values())) == pytest.approx(sum(map(len, ours.values())), rel=0.15)


def test_nvimagecodec_leaves_nothing_of_the_last_image_in_a_reused_buffer():
    small, encoder = picture((40, 30)), NvEncoder(False, 95, 1)
    encoder.encode([picture((320, 240))])
    assert encoder.encode([small]) == NvEncoder(False, 95, 1).encode([small]) != [None]


def test_an_image_that_nvimagecodec_fails_on_is_encoded_on_the_cpu(monkeypatch):
    real = NvEncoder.encode
    monkeypatch.setattr(NvEncoder, "encode", lambda self, tensors: real(self, ["not an image", *tensors[1:]]))
    assert render(nv_encoder=True)[0, 0] == render()[0, 0]


@on_both
def test_bytes_do_not_depend_on_the_number_of_branches(gpu):
    assert render(9, gpu, branches=2) == render(9, gpu, branches=12)


def test_running_out_of_memory_shrinks_the_batches_and_loses_nothing(monkeypatch, capsys):
    expected, real = render(), Graph.render

    def tight(graph, rows):
        if sum(len(row.plans) for row in rows) > 3:
            raise RuntimeError("Can't allocate 2147483648 bytes on device 0.")
        return real(graph, rows)

    monkeypatch.setattr(Graph, "render", tight)
    assert render() == expected and capsys.readouterr().err.count("ran out of memory") == 1


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_a_source_that_the_graph_fails_on_is_rendered_with_opencv(project, monkeypatch, kind):
    for index in range(30):
        project.add(f"{index}.jpg", image=project.photo((96 + (index == 3), 64), kind))
    real = Graph.render

    def choking(graph, rows):
        bad = [row._replace(photo=type(row.photo)(row.photo.upright, encoded=b"junk")) for row in rows]
        return real(graph, [junk if row.photo.size[0] == 97 else row for row, junk in zip(rows, bad)])

    monkeypatch.setattr(Graph, "render", choking)
    monkeypatch.chdir(project.folder)
    assert augment.main(["--once", "--device", "dali-cpu", "--workers", "2"]) == 0
    assert len(project.images()) == 30 * 8


@pytest.mark.skipif(backend.GetCUDADeviceCount() > 0, reason="there is a GPU")
def test_with_no_card_auto_says_why_and_gpu_exits(project):
    project.add("a.jpg")
    assert "no NVIDIA GPU" in project.run("--device", "gpu", code=2)
    assert "OpenCV" in (first := project.run("--device", "auto").splitlines()[0]) and "no NVIDIA GPU" in first
