"""Augment on the fly while PyTorch trains. This needs the extra: pip install "yolo-augment[torch]"."""

from yolo_augment.pytorch.batches import DaliBatches
from yolo_augment.pytorch.collating import collate
from yolo_augment.pytorch.dataset import AugmentedDataset

__all__ = ["AugmentedDataset", "DaliBatches", "collate"]
