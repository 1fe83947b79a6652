"""Time this tool and its peers side by side: whole processes, from file to file.

python -m benchmarks.compare [CASE ...] [--source DIR]
"""

import argparse
import importlib.util
import shutil
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from nvidia.dali import backend

from benchmarks.harness import ROOT, TOOL, Command, generate, header, machine, measure, race, row
from yolo_augment.common.geometry import Size
from yolo_augment.datasets.tree import IMAGE_SUFFIXES
from yolo_augment.settings.load import usable_cores


class Case(NamedTuple):
    sources_a_core: int
    size: Size
    objects: int = 15
    suffix: str = ".jpg"
    copies: int = 7
    max_size: int = 0


CASES = {
    "1080p": Case(200, (1920, 1080)),
    "640px": Case(750, (640, 480)),
    "4k": Case(24, (3840, 2160)),
    "png": Case(48, (1920, 1080), suffix=".png"),
    "500-boxes": Case(48, (1920, 1080), objects=500),
    "n1": Case(200, (1920, 1080), copies=1),
    "n30": Case(16, (1920, 1080), copies=30),
    "thumbnails": Case(1000, (128, 96)),
    "1080p-to-640": Case(300, (1920, 1080), max_size=640),
    "4k-to-640": Case(100, (3840, 2160), max_size=640),
    "16mp-to-640": Case(60, (4608, 3456), max_size=640),
}
MAIN_CASES = ("1080p", "640px")
FOUR_EFFECTS = 'for name in ("fog", "shadow", "motion_blur"):\n    RECIPE[name]["p"] = 0\n'
TUNED, AUGRS, FOUR = "tuned Albumentations, no fog", "augrs-py, four effects", "yolo-augment cpu, four effects"
OWNER_SOURCES = 12


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)} (default: all)")
    parser.add_argument("--source", type=Path, help="use the boxes dataset in DIR/images and DIR/labels instead")
    parser.add_argument("--sources", type=int, help="how many sources to generate, or to repeat --source up to")
    parser.add_argument("--max-size", type=int, default=0, help="for --source: shrink copies to this long side")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--owner-limit", type=float, default=120, help="seconds for the original set-up; 0 skips it")
    parser.add_argument("--command", help="time this installed yolo-augment instead of augment.py")
    parser.add_argument("--scratch", help="where the files go (default: the temporary folder)")
    args = parser.parse_args()
    if unknown := set(args.cases) - CASES.keys():
        parser.error(f"no such case: {', '.join(unknown)}")
    print(f"{machine()}; median of {args.repeats}")
    for name in [args.source.name] if args.source else args.cases or CASES:
        with tempfile.TemporaryDirectory(dir=args.scratch) as folder:
            scratch, case = Path(folder), CASES.get(name, CASES["1080p"])
            if args.source:
                case = case._replace(max_size=args.max_size)
                source = gather(args.source, scratch / "in", args.sources)
            else:
                source = generate(scratch / "in", args.sources or case.sources_a_core * usable_cores(), *case[1:4])
            compare(name, source, scratch, case, args)


def gather(source: Path, folder: Path, count: int | None) -> Path:
    """The labelled images, in the one flat folder that the peers can read."""
    images = [path for path in sorted((source / "images").rglob("*")) if path.suffix.lower() in IMAGE_SUFFIXES]
    pairs = [(path, (source / "labels" / path.relative_to(source / "images")).with_suffix(".txt")) for path in images]
    pairs = [pair for pair in pairs if pair[1].exists()]
    if not pairs:
        raise SystemExit(f"no labelled images in {source}/images")
    for number in range(count or len(pairs)):
        for kind, path in zip(("images", "labels"), pairs[number % len(pairs)]):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, folder / kind / f"{number}{path.suffix}")
    return folder


def compare(name: str, source: Path, scratch: Path, case: Case, args: argparse.Namespace) -> None:
    output, count = scratch / "out", len(list((source / "images").iterdir()))
    copies = case.copies
    (scratch / "four.py").write_text(FOUR_EFFECTS)
    tool = [
        *([args.command] if args.command else TOOL),
        "--source",
        source,
        "--output",
        output,
        "-n",
        str(copies),
        "--once",
        *(["--max-size", str(case.max_size)] if case.max_size else []),
    ]

    def peer(peer_name: str, folder: Path = source) -> Command:
        return [
            sys.executable,
            ROOT / "benchmarks/peers.py",
            peer_name,
            folder,
            output,
            str(copies),
            str(usable_cores()),
            str(case.max_size),
        ]

    commands: dict[str, Command] = {"yolo-augment cpu": [*tool, "--device", "cpu"]}
    if backend.GetCUDADeviceCount():
        commands["yolo-augment auto"] = [*tool, "--device", "auto"]
        for encoder in ("gpu", "cpu"):
            commands[f"yolo-augment gpu, encoder {encoder}"] = [*tool, "--device", "gpu", "--encoder", encoder]
        commands["plain DALI port"] = peer("dali")
    if importlib.util.find_spec("albumentations"):
        commands[TUNED] = peer("tuned")
    if importlib.util.find_spec("augrs") and (args.source or name in MAIN_CASES):
        commands |= {FOUR: [*commands["yolo-augment cpu"], "--config", scratch / "four.py"], AUGRS: peer("augrs")}
    commands["floor"] = peer("floor")
    timings = race(commands, output, args.repeats, count * (copies + 1))

    rivals = [rival for rival in (TUNED, AUGRS, "plain DALI port") if rival in timings]
    header(f"{name}: {count} sources, N={copies}", "s", "sources/s", "copies/s", "peak MB", *(f"x {r}" for r in rivals))
    for label, (seconds, megabytes, _) in timings.items():
        ratios = (f"{timings[rival].seconds / seconds:.2f}" for rival in rivals)
        row(
            label,
            f"{seconds:.2f}",
            f"{count / seconds:.1f}",
            f"{count * copies / seconds:.0f}",
            f"{megabytes:.0f}",
            *ratios,
        )
    if TUNED in timings and args.owner_limit and (args.source or name == "1080p"):
        seconds, megabytes, finished = measure(
            peer("owner", gather(source, scratch / "few", OWNER_SOURCES)), args.owner_limit
        )
        made = len(list((output / "images").glob("*_*.jpg")))
        label = f"Albumentations with fog, on threads ({made} copies{'' if finished else ', then stopped'})"
        ratios = (f"{made / copies / seconds * timings[rival].seconds / count:.4f}" for rival in rivals)
        row(
            label,
            f"{seconds:.2f}",
            f"{made / copies / seconds:.3f}",
            f"{made / seconds:.2f}",
            f"{megabytes:.0f}",
            *ratios,
        )


if __name__ == "__main__":
    main()
