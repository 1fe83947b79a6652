"""The command line."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from bbox_utils import KINDS
from yolo_augment import __version__
from yolo_augment.common.errors import CannotRun
from yolo_augment.settings import CHECKS, ENCODERS, Settings, load_settings

DESCRIPTION = """\
Turn each photo of a YOLO dataset into the original plus N random copies with
right labels, then keep polling for new photos. Flags override config.py.

commands:
  (none)   augment the dataset
  preview  draw a contact sheet of the copies that a run would make
  check    look for faults in a dataset, and change nothing"""
EXIT_CODES = "Exit code 0: all done. 1: some sources were rejected. 2: it could not run."
COMMANDS = {
    "preview": "Draw a contact sheet of the copies that a run would make.",
    "check": "Look for faults in a dataset, and change nothing.",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CannotRun(f"{message} (see --help)")


def parse(argv: Sequence[str], default_config: Path, num_augmentations: int) -> tuple[argparse.Namespace, Settings]:
    command = next((word for word in argv[:1] if word in COMMANDS), "")
    args = _parser(command).parse_intermixed_args(argv[1:] if command else argv)
    args.command = command
    flags = {name: value for name, value in vars(args).items() if name.upper() in CHECKS}
    return args, load_settings([default_config, *filter(None, [args.config])], num_augmentations, flags)


def _parser(command: str) -> argparse.ArgumentParser:
    parser = _Parser(
        usage=f"%(prog)s {command or '[preview | check]'} [options]",
        description=COMMANDS.get(command, DESCRIPTION),
        epilog=EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--version", action="version", version=f"yolo-augment {__version__}")
    add("--config", type=Path, metavar="FILE", help="a Python file whose values override config.py")
    add("--source", metavar="PATH", help="a dataset's folder, or its data.yaml")
    add("--images", metavar="DIR", help="with --labels: any other pair of folders")
    add("--labels", metavar="DIR", help="the label folder that goes with --images")
    add("--label-kind", choices=("auto", *KINDS), help="needed only where the rows are ambiguous")
    add("--kpt-shape", type=int, nargs=2, metavar=("K", "D"), help="keypoints a row, and values a keypoint")
    add("--unlabelled", choices=("wait", "background"), help="what an image with no label file is")
    if command != "check":
        add("-n", dest="num_augmentations", type=int, metavar="N", help="copies of each photo")
        add("--seed", type=int, metavar="S", help="the same seed gives the same copies")
        add("--max-size", type=int, metavar="PX", help="shrink copies to this long side")
    if command == "preview":
        add("names", nargs="*", metavar="IMAGE", help="the photos to show, by name or path (default: a few)")
        add("--out", type=Path, default=Path("preview.jpg"), metavar="FILE", help="default: %(default)s")
        add("--effects", action="store_true", help="show each effect alone, at both ends of its range")
    elif command == "check":
        add("--out", type=Path, metavar="FILE", help="also write a self-contained HTML report")
    else:
        add("--output", metavar="DIR", help="gets images/ and labels/")
        add("--once", action="store_true", help="do what is new, then exit instead of polling")
        add("--split", metavar="70/20/10", help="share a flat folder among train, val and test")
        add("--split-group", metavar="REGEX", help="names with the same match stay on one side")
        add("--balance", action="store_true", default=None, help="more copies of photos with rare classes")
        add("--prune", action="store_true", help="remove leftover outputs that this tool wrote")
        add("--rebuild", action="store_true", help="make every output again")
        add("--device", metavar="LIST", help="auto (every GPU and every core), or some of gpu, gpu:N, cpu, dali-cpu")
        add("--encoder", choices=ENCODERS, help="where the DALI graph's copies become JPEGs")
        add("--workers", type=int, metavar="N", help="cores to use (default: all)")
        add("--profile", action="store_true", help="print each device's share, and each stage's busy time")
    return parser
