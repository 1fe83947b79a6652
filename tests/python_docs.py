"""Run the examples of docs/python.md, one after the other, beside a small dataset."""

import os
import re
import subprocess
import sys

from helpers import ROOT

from yolo_augment import samples


def run_examples(folder, with_torch):
    """Return how many there were."""
    for split, size in (("train", (160, 120)), ("val", (100, 140))):
        samples.write_dataset(folder / "data" / split, 6, size, objects=3 if split == "val" else 8)
    (folder / "data/data.yaml").write_text("train: train/images\nval: val/images\nnames: [car, truck, tree]\n")
    before, after = (ROOT / "docs/python.md").read_text().split("\n## PyTorch\n")
    examples = re.findall(r"```python\n(.*?)```", after if with_torch else before, re.S)
    (folder / "examples.py").write_text("\n".join(examples))
    subprocess.run([sys.executable, "examples.py"], cwd=folder, check=True, env={**os.environ, "PYTHONPATH": str(ROOT)})
    return len(examples)
