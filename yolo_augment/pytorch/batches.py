"""Batches from the DALI graph as torch tensors, on the card where there is one. No copy is ever encoded."""

import itertools
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import torch
from torch.utils.data import BatchSampler, DistributedSampler

from yolo_augment.augment import augmentation_graph
from yolo_augment.common.errors import CannotRun, DeviceError
from yolo_augment.pytorch.collating import Item, collate
from yolo_augment.pytorch.dataset import AugmentedDataset, Planned
from yolo_augment.render.base import RenderRequest
from yolo_augment.render.dali import cuda
from yolo_augment.render.dali.feed import for_dali
from yolo_augment.render.dali.pipeline import MAX_BATCH, DaliOptions, Pipeline
from yolo_augment.render.dali.selfcheck import check_device, check_extras


class DaliBatches:
    """Yields what a DataLoader with `collate` would, for this rank's shard. Each iteration is the next epoch.

    The rank and the number of ranks come from torch.distributed unless they are given.

        for batch in DaliBatches(AugmentedDataset("data.yaml", size=640), batch_size=16):
            model(batch["images"] / 255)
    """

    def __init__(
        self,
        dataset: AugmentedDataset,
        batch_size: int,
        *,
        shuffle: bool = True,
        drop_last: bool = False,
        device: str | torch.device | None = None,
        rank: int | None = None,
        world_size: int | None = None,
        threads: int = 4,
    ) -> None:
        if not isinstance(dataset, AugmentedDataset):
            raise TypeError(f"dataset must be an AugmentedDataset, not {type(dataset).__name__}")
        if not (torch.distributed.is_available() and torch.distributed.is_initialized()):
            rank, world_size = rank or 0, world_size or 1
        self.device = _chosen(device)
        self._dataset, self._threads, self._epoch = dataset, threads, 0
        self._datasets_epoch: int | None = None  # as last seen
        self._offset = dataset.draws.next().getrandbits(62)  # until an epoch is set, new batches have new copies
        seed = dataset.draws.seed if dataset.draws.is_seeded or world_size == 1 else 0  # all ranks must have the same
        self._shard: DistributedSampler[int] = DistributedSampler(dataset, world_size, rank, shuffle, seed)
        self._batches = BatchSampler(self._shard, batch_size, drop_last)
        options = DaliOptions(augmentation_graph, self.device.index, branches=1, jpeg_quality=95, threads=threads)
        if self.device.type == "cuda":
            try:
                cuda.load_libraries()
                check_device(options)
            except DeviceError as error:
                raise CannotRun(f"{self.device} failed its self-check: {error}") from None
        self._pipeline, self._rendering = Pipeline(options), threading.Lock()

    def __len__(self) -> int:
        return len(self._batches)

    def set_epoch(self, epoch: int) -> None:
        """Make the next iteration this epoch, as when training is resumed."""
        self._dataset.set_epoch(epoch)
        self._datasets_epoch = None

    def __iter__(self) -> Iterator[Item]:
        if (stated := self._dataset.epoch) is not None and stated != self._datasets_epoch:
            self._epoch, self._offset, self._datasets_epoch = stated, 0, stated
        self._shard.set_epoch(self._epoch)
        epoch, self._epoch = self._epoch + self._offset, self._epoch + 1
        with ThreadPoolExecutor(self._threads) as readers, ThreadPoolExecutor(1) as renderer:
            ahead: list[Future[Item]] = []  # on their way while the caller trains
            for indices in self._batches:
                planned = readers.submit(self._plan, indices, epoch)
                ahead.append(renderer.submit(self._render, planned))
                if len(ahead) > self._threads:
                    yield ahead.pop(0).result()
            while ahead:
                yield ahead.pop(0).result()

    def _plan(self, indices: Sequence[int], epoch: int) -> list[Planned]:
        planned = []
        for image, plan, item in self._dataset.plan(indices, epoch):
            (request,) = for_dali(RenderRequest(item["name"], image, {1: plan}))
            planned.append(Planned(request.image, request.plans[1], item))
        return planned

    def _render(self, future: Future[list[Planned]]) -> Item:
        planned = future.result()
        requests = iter([RenderRequest(item["name"], image, {1: plan}) for image, plan, item in planned])
        images = []
        while some := list(itertools.islice(requests, MAX_BATCH)):
            with self._rendering:  # an iteration that was broken off may still be at work
                check_extras(self._pipeline.options, some)
                tensors = self._pipeline.render(some)
            images += [torch.from_dlpack(tensor).clone().permute(2, 0, 1) for tensor in tensors]
            self._wait_for_the_card()  # DALI may reuse its tensors' memory once they are dropped
        batch = collate([{"image": image, **each.item} for image, each in zip(images, planned)])
        batch = {key: _moved(value, self.device) for key, value in batch.items()}
        self._wait_for_the_card()  # the caller may train on another stream
        return batch

    def _wait_for_the_card(self) -> None:
        if self.device.type == "cuda":
            torch.cuda.current_stream(self.device).synchronize()


def _moved(value: object, device: torch.device) -> object:
    if isinstance(value, list):
        return [_moved(item, device) for item in value]
    return value.to(device) if isinstance(value, torch.Tensor) else value


def _chosen(device: str | torch.device | None) -> torch.device:
    chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if chosen.type == "cpu":
        return torch.device("cpu")
    if chosen.type != "cuda" or not torch.cuda.is_available():
        raise ValueError(f"device must be 'cpu', or a CUDA device that PyTorch can use, not {device!r}")
    return torch.device("cuda", torch.cuda.current_device() if chosen.index is None else chosen.index)
