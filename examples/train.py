"""Train a tiny detector of object centres for a few steps, on copies that are made on the fly.

python -m examples.train [SOURCE]

SOURCE is any dataset that yolo-augment reads. Without one, a few scenes are drawn.
"""

import sys
import tempfile
from pathlib import Path

import torch
from torch import nn
from torch.utils.data import DataLoader

from yolo_augment import samples
from yolo_augment.pytorch import AugmentedDataset, collate

SIZE, STRIDE, EPOCHS = 128, 8, 5


def train(source: Path) -> None:
    torch.manual_seed(0)
    dataset = AugmentedDataset(source, split="train", size=SIZE, seed=0)
    loader = DataLoader(dataset, batch_size=8, shuffle=True, num_workers=2, collate_fn=collate)
    model = nn.Sequential(block(3, 16), block(16, 32), block(32, 64), nn.Conv2d(64, len(dataset.class_names), 1))
    optimiser = torch.optim.AdamW(model.parameters(), lr=0.01)
    for epoch in range(EPOCHS):
        dataset.set_epoch(epoch)
        for batch in loader:
            scores = model(batch["images"] / 255)
            centres = torch.zeros_like(scores)  # 1 in the cell that holds an object's centre, in its class's channel
            column, row = (batch["boxes"][:, :2] * (SIZE // STRIDE)).long().T
            centres[batch["image_indices"], batch["classes"], row, column] = 1
            loss = nn.functional.binary_cross_entropy_with_logits(scores, centres)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
        print(f"epoch {epoch}: loss {loss.item():.4f}")


def block(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, stride=2, padding=1), nn.BatchNorm2d(outputs), nn.ReLU())


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        if not sys.argv[1:]:
            samples.write_dataset(Path(folder), 24, (320, 240))
        train(Path(sys.argv[1] if sys.argv[1:] else folder))
