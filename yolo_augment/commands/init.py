"""`init`: write the default settings, with their comments, to a file of the user's own."""

import re
import shlex
from pathlib import Path

from yolo_augment.commands import console
from yolo_augment.common.errors import CannotRun
from yolo_augment.settings.files import read_file
from yolo_augment.settings.model import DEFINITIONS
from yolo_augment.settings.presets import PRESETS

_RECIPE = re.compile(r"^RECIPE = \{.*?^\}\n", re.MULTILINE | re.DOTALL)
HEADER = '"""Settings for yolo-augment, read with --config FILE. A setting that you delete gets its default."""\n'


def init(path: Path, default_config: Path, num_augmentations: int, preset: str | None = None) -> int:
    _, _, below_docstring = read_file(default_config).text.partition('\n"""\n')
    if preset:
        recipe = _RECIPE.search(read_file(PRESETS[preset]).text)
        assert recipe
        below_docstring = _RECIPE.sub(lambda _: recipe[0], below_docstring, count=1)
    copies = f"NUM_AUGMENTATIONS = {num_augmentations}  # {DEFINITIONS['NUM_AUGMENTATIONS'].help}\n"
    try:
        with path.open("x", encoding="utf-8") as file:
            file.write(f"{HEADER}\n{copies}{below_docstring}")
    except FileExistsError:
        raise CannotRun(f"{path} already exists, and is left as it is; give init another file name") from None
    except OSError as error:
        raise CannotRun(f"cannot write {path}: {error.strerror}") from None
    console.say(f"Wrote {path}. Edit it, then run with --config {shlex.quote(str(path))}")
    return 0
