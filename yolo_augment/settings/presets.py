"""Presets: settings files that come with the tool, and are read between config.py and the user's own."""

from pathlib import Path

from yolo_augment.common.errors import CannotRun
from yolo_augment.settings.files import read_file, replaces

_FOLDER = Path(__file__).with_name("recipes")
PRESETS = {name: _FOLDER / f"{name}.py" for name in ("general", "aerial", "road")}


def settings_files(default_config: Path, preset: str | None, config: Path | None) -> list[Path]:
    """Return the files to read, in order."""
    if preset is not None and preset not in PRESETS:
        raise CannotRun(f"the preset must be one of {', '.join(PRESETS)}, not {preset!r}")
    if preset and config and replaces(read_file(config), "RECIPE"):
        raise CannotRun(
            f"{config} has a RECIPE of its own, which would replace the preset {preset}; "
            f"delete it there, or start from `init --preset {preset}`"
        )
    return [default_config, *([PRESETS[preset]] if preset else []), *([config] if config else [])]
