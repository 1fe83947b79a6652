"""The command line. The flags of settings are built from their definitions."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from yolo_augment import __version__
from yolo_augment.common.errors import CannotRun
from yolo_augment.settings.load import load_settings
from yolo_augment.settings.model import DEFINITIONS, Scope, Settings
from yolo_augment.settings.presets import PRESETS, settings_files

COMMANDS = {
    "preview": "draw a contact sheet of the copies that a run would make",
    "check": "look for errors in a dataset, and change nothing",
    "init": "write a settings file to edit and give to --config",
}
DESCRIPTION = """\
Turn each photo of a YOLO dataset into the original plus N augmented copies with
their labels, then keep polling for new photos. Flags override the --config file,
which overrides the defaults in config.py.

commands:
  (none)   augment the dataset
""" + "\n".join(f"  {name:<8} {purpose}" for name, purpose in COMMANDS.items())
EXIT_CODES = "Exit code 0: all done. 1: some sources were rejected. 2: it could not run."


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise CannotRun(f"{message} (see --help)")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    """Return the flags, with the command's name in `command`: "" for the main job."""
    command = argv[0] if argv and argv[0] in COMMANDS else ""
    args = _parser(command).parse_intermixed_args(argv[1:] if command else argv)
    args.command = command
    return args


def settings_from(args: argparse.Namespace, default_config: Path, num_augmentations: int) -> Settings:
    flags = {name: value for name, value in vars(args).items() if name.upper() in DEFINITIONS}
    return load_settings(
        settings_files(default_config, vars(args).get("preset"), args.config), num_augmentations, flags
    )


def _parser(command: str) -> argparse.ArgumentParser:
    parser = _Parser(
        usage=f"%(prog)s {command or '[preview | check | init]'} [options]",
        description=f"{COMMANDS[command].capitalize()}." if command else DESCRIPTION,
        epilog=EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("--version", action="version", version=f"yolo-augment {__version__}")
    if command != "check":
        add("--preset", choices=list(PRESETS), help="a stronger recipe, for any photos or for one kind")
    if command == "init":
        add("file", nargs="?", type=Path, default=Path("settings.py"), metavar="FILE", help="default: settings.py")
        return parser
    add("--config", type=Path, metavar="FILE", help="a Python file of settings; `init` writes one")
    if command == "preview":
        _add_settings(parser, Scope.PREVIEW)
        add("names", nargs="*", metavar="IMAGE", help="the photos to show, by name or path (default: a few)")
        add("--out", type=Path, default=Path("preview.jpg"), metavar="FILE", help="default: %(default)s")
        add("--effects", action="store_true", help="show each effect alone, at both ends of its range")
    elif command == "check":
        _add_settings(parser, Scope.CHECK)
        add("--out", type=Path, metavar="FILE", help="also write a self-contained HTML report")
    else:
        _add_settings(parser, Scope.RUN)
        add("--once", action="store_true", help="do what is new, then exit instead of polling")
        add("--prune", action="store_true", help="delete the outputs of deleted sources, and copies above N")
        add("--rebuild", action="store_true", help="make every output again")
        add("--profile", action="store_true", help="print each device's share, and each stage's busy time")
    return parser


def _add_settings(parser: argparse.ArgumentParser, scope: Scope) -> None:
    for name, definition in DEFINITIONS.items():
        if definition.flag and definition.scope <= scope:
            flag, *metavars = definition.flag.split()
            arguments = dict(definition.kind.flag_arguments)
            if metavars:
                arguments["metavar"] = tuple(metavars) if len(metavars) > 1 else metavars[0]
            parser.add_argument(flag, dest=name.lower(), default=None, help=definition.help, **arguments)
