"""The dataset in real data loaders, and batches from the DALI graph. `make test-torch` runs these."""

import copy
import subprocess
import sys

import cv2
import numpy as np
import pytest
from annotation_helpers import ROW, coco, photos, voc
from helpers import ROOT, as_trainer_reads, encode
from output_helpers import add_yaml_dataset, saved_again
from python_docs import run_examples

torch = pytest.importorskip("torch")

from torch.utils.data import DataLoader, DistributedSampler  # noqa: E402

from yolo_augment import Augmenter, CannotRun  # noqa: E402
from yolo_augment.pytorch import AugmentedDataset, DaliBatches, collate  # noqa: E402

AFFINE = {"affine": {"p": 1}}
GEOMETRY = {name: {"p": 0.6} for name in ("horizontal_flip", "quarter_turn", "affine")}
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]


class OwnDataset(torch.utils.data.Dataset):
    def __init__(self):
        self.augment = Augmenter(AFFINE, seed=3)

    def __len__(self):
        return 4

    def __getitem__(self, index):
        return self.augment(np.zeros((64, 64, 3), np.uint8), boxes=[[0.5, 0.5, 0.2, 0.2]]).boxes


@pytest.fixture
def markers(project):
    """Ten photos of three sizes, each with a white rectangle, its polygon and its mask."""
    for number in range(10):
        size = [(320, 181), (100, 150), (128, 128)][number % 3]
        image = np.zeros(size[::-1], np.uint8)
        image[30 + number : 80, 35 : 70 + number] = 255
        left, top, width, height = cv2.boundingRect(image)
        corners = np.array([[0, 0], [width, 0], [width, height], [0, height]]) + np.array([left, top])
        project.add(f"{number}.jpg", "0 " + " ".join(map(str, (corners / size).ravel())), encode(image, quality=98))
        project.put(f"masks/{number}.png", encode(image // 255, "PNG"))
    return AugmentedDataset(project.source, size=128, seed=0, recipe=GEOMETRY, label_kind="polygon")


def boxes_by_name(batches):
    return {name: tuple(batch["boxes"][row].tolist()) for batch in batches for row, name in enumerate(batch["names"])}


def assert_within_a_pixel(batch):
    kernel = np.ones((3, 3), np.uint8)
    assert batch["images"].shape[1:] == (3, 128, 128) and batch["images"].dtype == torch.uint8
    for row, index in enumerate(batch["image_indices"].tolist()):
        bright, mask = (batch["images"][index, 0] > 127).cpu().numpy(), batch["masks"][index].cpu().numpy()
        outline = np.rint((batch["polygons"][row] * 128 - 0.5) * 16).astype(np.int32)
        for other in (bright, cv2.fillPoly(np.zeros_like(mask), [outline], 1, shift=4)):
            assert (cv2.erode(mask, kernel) <= other).all() and (other <= cv2.dilate(mask, kernel)).all()
        assert batch["boxes"][row, 2:].tolist() == pytest.approx(np.ptp(batch["polygons"][row], axis=0), abs=1e-5)


def test_markers_and_masks_agree_with_their_labels_in_a_loader(markers):
    batches = list(DataLoader(markers, 4, num_workers=2, collate_fn=collate))
    assert sum(len(batch["boxes"]) for batch in batches) == 10
    for batch in batches:
        assert_within_a_pixel(batch)


@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_workers_and_epochs_never_repeat_an_augmenters_draws_and_torchs_seed_repeats_them(method):
    loader = DataLoader(OwnDataset(), num_workers=2, multiprocessing_context=method)

    def epoch():
        return [tuple(boxes.ravel().tolist()) for boxes in loader]

    torch.manual_seed(0)
    first = epoch()
    assert len({*first, *epoch()}) == 8
    torch.manual_seed(0)
    assert epoch() == first


@pytest.mark.parametrize(
    ("method", "persistent"), [("fork", False), ("fork", True), ("forkserver", True), ("spawn", True)]
)
def test_each_epoch_is_fresh_and_set_epoch_makes_it_repeatable(project, method, persistent):
    add_yaml_dataset(project)
    dataset = copy.deepcopy(AugmentedDataset(project.source, seed=1, recipe=AFFINE))
    loader = DataLoader(
        dataset, 1, num_workers=2, collate_fn=collate, multiprocessing_context=method, persistent_workers=persistent
    )
    epochs = [boxes_by_name(loader), boxes_by_name(loader)]
    for epoch in (0, 1):
        dataset.set_epoch(epoch)
        epochs.append(boxes_by_name(loader))
    assert len({box for epoch in epochs for box in epoch.values()}) == 12
    assert boxes_by_name(DataLoader(dataset, 2, shuffle=True, collate_fn=collate)) == epochs[-1]


def test_new_dali_batches_have_new_copies_unless_an_epoch_is_set(markers):
    assert boxes_by_name(DaliBatches(markers, 10)) != boxes_by_name(DaliBatches(markers, 10))


def test_a_loader_goes_through_a_subclasss_getitem(project):
    class Shifted(AugmentedDataset):
        def __getitem__(self, index):
            item = super().__getitem__(index)
            return item | {"classes": item["classes"] + 1, "index": index}

    project.add("a.jpg")
    (batch,) = DataLoader(Shifted(project.source, recipe={}), collate_fn=collate)
    assert batch["classes"].tolist() == [1] and batch["index"] == [0]


def test_a_settings_files_seed_counts_and_its_split_is_refused(project):
    project.add("a.jpg")
    project.configure(f"SEED = 5\nRECIPE = {AFFINE}")
    config = project.folder / "mine.py"
    assert torch.equal(*(AugmentedDataset(project.source, config=config)[0]["boxes"] for _ in range(2)))
    project.configure("SPLIT = '50/50'")
    with pytest.raises(ValueError, match="SPLIT"):
        AugmentedDataset(project.source, config=config)


def test_collate_keeps_the_order_that_it_is_given(markers):
    items = markers.__getitems__([0, 1, 2])
    for chosen in (items, items[::-1], items[:2], [items[0]] * 3):
        assert torch.equal(collate(chosen)["images"], torch.stack([item["image"] for item in chosen]))


def test_a_distributed_sampler_divides_it(markers):
    shards = [
        boxes_by_name(DataLoader(markers, 2, sampler=DistributedSampler(markers, 2, rank), collate_fn=collate))
        for rank in (0, 1)
    ]
    assert len(shards[0]) == len(shards[1]) == 5 and len(shards[0] | shards[1]) == 10


def test_held_out_photos_are_not_augmented_and_never_reach_train(project):
    add_yaml_dataset(project)
    held_out = (project.source / "images/val/v.jpg").read_bytes()
    project.add("train/twin.jpg", image=saved_again(held_out))
    project.add("train/cut.jpg", image=project.photo()[:-200])
    with pytest.warns(UserWarning, match="cut.jpg"):
        train = AugmentedDataset(project.source / "data.yaml")
    assert [item["name"] for item in train] == [f"train/{stem}.jpg" for stem in "abc"] and len(train.rejected) == 1
    (item,) = AugmentedDataset(project.source, "val")
    assert np.array_equal(item["image"].permute(1, 2, 0), as_trainer_reads(held_out))
    assert item["boxes"].tolist() == [[0.5, 0.5, 0.25, 0.25]] and train.class_names == ["cat", "dog"]
    with pytest.raises(CannotRun, match="no test split"):
        AugmentedDataset(project.source, "test")


@pytest.mark.parametrize(
    "files", [{"c.json": coco({"a.jpg": None, "b.jpg": []})}, {"a.xml": voc("dog"), "b.xml": voc()}]
)
def test_it_reads_coco_and_voc(project, files):
    photos(project, "a.jpg", "b.jpg")
    for name, content in files.items():
        project.put(name, content)
    dataset = AugmentedDataset(project.source, recipe={})
    batch = collate(list(dataset))
    assert batch["boxes"].tolist() == [ROW] and batch["image_indices"].tolist() == [0]
    assert dataset.class_names[batch["classes"][0]] == "dog" and batch["images"].shape == (2, 3, 64, 96)


def test_images_of_different_sizes_are_collated_as_a_list(project):
    project.add("a.jpg", "0 0.5 0.5 0.5 0.5 0.4 0.4 2")
    project.add("b.jpg", "", project.photo((64, 64)))
    batch = collate(list(AugmentedDataset(project.source, recipe={}, kpt_shape=(1, 3))))
    assert [image.shape[2] for image in batch["images"]] == [96, 64] and batch["keypoints"].shape == (1, 1, 3)


@pytest.mark.parametrize("device", DEVICES)
def test_dali_batches_are_the_datasets_copies_on_the_device(markers, device):
    batches = DaliBatches(markers, 4, shuffle=False, device=device)
    markers.set_epoch(3)
    first = list(batches)
    assert len(batches) == len(first) == 3
    for ours, theirs in zip(first, DataLoader(markers, 4, collate_fn=collate)):
        assert ours["images"].device.type == ours["boxes"].device.type == device
        assert torch.equal(ours["boxes"].cpu(), theirs["boxes"])
        assert cv2.PSNR(*(batch["images"].cpu().numpy().reshape(-1, 128) for batch in (ours, theirs))) > 38
        assert_within_a_pixel(ours)
    assert boxes_by_name(batches) != boxes_by_name(first)
    batches.set_epoch(3)
    assert boxes_by_name(batches) == boxes_by_name(first)


@pytest.mark.parametrize("device", DEVICES)
def test_dali_batches_give_each_rank_an_equal_shard_that_changes_with_the_epoch(markers, device):
    ranks = [DaliBatches(markers, 100, rank=rank, world_size=3, device=device) for rank in range(3)]
    epochs = [[list(boxes_by_name(batches)) for batches in ranks] for _ in range(2)]
    for shards in epochs:
        assert list(map(len, shards)) == [4, 4, 4] and len({name for shard in shards for name in shard}) == 10
    assert epochs[0] != epochs[1]


def test_the_examples_in_the_docs_run(tmp_path):
    assert run_examples(tmp_path, with_torch=True) >= 2


def test_the_training_example_learns():
    lines = subprocess.check_output([sys.executable, "-m", "examples.train"], cwd=ROOT, text=True).splitlines()
    losses = [float(line.split()[-1]) for line in lines if line.startswith("epoch")]
    assert len(losses) > 2 and losses[-1] < 0.7 * losses[0]


@pytest.mark.parametrize("device", DEVICES)
def test_mosaics_and_pasted_objects_have_their_masks_and_the_same_pixels_from_dali(project, markers, device):
    recipe = {"mosaic": {"p": 1}, "copy_paste": {"p": 1}}
    dataset = AugmentedDataset(project.source, size=128, seed=0, recipe=recipe, label_kind="polygon")
    dataset.set_epoch(0)
    (batch,) = DaliBatches(dataset, len(dataset), shuffle=False, device=device)
    items = [dataset[index] for index in range(len(dataset))]
    for item, image in zip(items, batch["images"].cpu()):
        assert ((item["image"][0] > 127) != (item["mask"] > 0)).float().mean() < 0.03
        assert ((item["image"][0] > 127) != (image[0] > 127)).float().mean() < 0.01
    assert max(len(item["polygons"]) for item in items) >= 4
