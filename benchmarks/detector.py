"""Compare recipes by the detector that their output trains.

python -m benchmarks.detector DATASET [ARM ...] [--seeds 0 1 2]

An arm is `none`, `default`, a preset's name, or a settings file. Choose between arms by val, and report test.
"""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

import torch

from benchmarks import small_detector
from benchmarks.harness import TOOL, Command, header, machine, row
from yolo_augment.api.keywords import settings_from
from yolo_augment.common.cancel import CancelToken
from yolo_augment.datasets.dataset import read_dataset
from yolo_augment.datasets.discover import find_layout
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.formats.splits import HELD_OUT, Split
from yolo_augment.settings.presets import PRESETS

SPLIT = "46/27/27"  # for a dataset with none: scores are noisy, so more than half is held out


def run(*flags: object) -> None:
    command: Command = [*TOOL, "--once", "--device", "cpu", *map(str, flags)]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode > 1:
        raise SystemExit(done.stderr)


def photos_of(source: Path) -> dict[Split, list[tuple[str, str]]]:
    """Return the paths of each split's images and labels, as the tool finds them."""
    options = settings_from({"source": source}, None, ["source"], copies=0).options(DatasetOptions)
    found: dict[Split, list[tuple[str, str]]] = {}
    for each in read_dataset(find_layout(options, CancelToken()), options, CancelToken()).sources:
        found.setdefault(each.split.role, []).append((each.image, each.label or ""))
    return {split: sorted(pairs) for split, pairs in found.items()}


def flags_for(arm: str) -> list[object]:
    return {"none": ["-n", 0], "default": []}.get(arm, ["--preset" if arm in PRESETS else "--config", arm])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("dataset", type=Path, help="any that the tool reads; outlines count as their boxes")
    parser.add_argument("arms", nargs="*", metavar="ARM", default=["none", "default", "general"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--side", type=int, default=128, help="of the detector's input, a multiple of 32")
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--threads", type=int, default=torch.get_num_threads())
    args = parser.parse_args()
    torch.set_num_threads(args.threads)
    scores: dict[str, dict[Split, list[float]]] = {arm: {} for arm in args.arms}
    with tempfile.TemporaryDirectory() as scratch:
        small = Path(scratch, "small")
        split = ["--split", SPLIT] if photos_of(args.dataset).keys() == {Split.TRAIN} else []
        run("--source", args.dataset, "--output", small, "-n", 0, "--resize", 2 * args.side, *split)
        photos = photos_of(small)
        print(f"{machine()}; " + ", ".join(f"{len(pairs)} {split}" for split, pairs in photos.items()), flush=True)
        held_out = {split: small_detector.load(photos[split], args.side) for split in HELD_OUT if split in photos}
        classes = small_detector.class_count([label for pairs in photos.values() for _, label in pairs])
        for seed in args.seeds:
            for number, arm in enumerate(args.arms):
                output = Path(scratch, f"{number}-{seed}")
                run("--source", small, "--output", output, "--seed", seed, *flags_for(arm))
                examples = small_detector.load(photos_of(output)[Split.TRAIN], args.side)
                model = small_detector.train(examples, classes, args.steps, seed)
                found = {split: small_detector.mean_ap(model, own) for split, own in held_out.items()}
                print(arm, f"seed {seed}", *(f"{split} {score:.1f}" for split, score in found.items()), flush=True)
                for name, score in found.items():
                    scores[arm].setdefault(name, []).append(score)
    header(f"mAP50-95, mean and standard deviation of {len(args.seeds)} seeds", *held_out)
    for arm, by_split in scores.items():
        row(
            arm,
            *(
                f"{statistics.fmean(own):.1f} ± {statistics.stdev(own) if own[1:] else 0:.1f}"
                for own in by_split.values()
            ),
        )


if __name__ == "__main__":
    main()
