"""Where settings come from, and that each has one definition."""

import os
import re
import runpy

import pytest
from helpers import ROOT, default_settings
from PIL import Image

from augment import NUM_AUGMENTATIONS
from yolo_augment.settings.load import load_settings
from yolo_augment.settings.model import DEFINITIONS, Change

DEFAULTS = {"NUM_AUGMENTATIONS": NUM_AUGMENTATIONS} | {
    name: value for name, value in runpy.run_path(str(ROOT / "config.py")).items() if name.isupper()
}


def test_flags_override_a_config_file_which_overrides_the_defaults(project):
    project.add("a.jpg")
    project.configure('NUM_AUGMENTATIONS = 2\nOUTPUT = "elsewhere"\nMAX_SIZE = 48')
    project.run()
    project.run("-n", 3, "--output", "flagged")
    assert [len(os.listdir(project.folder / name / "images")) for name in ("elsewhere", "flagged")] == [3, 4]
    assert Image.open(project.folder / "flagged/images/a_3.jpg").size == (48, 32)


@pytest.mark.parametrize(
    ("config", "flags", "named"),
    [
        ("JPEG_QUALITY = 500", [], "JPEG_QUALITY"),
        ("JPG_QUALITY = 90", [], "did you mean JPEG_QUALITY"),
        ("NUM_AUGMENTATIONS = '7'", [], "NUM_AUGMENTATIONS"),
        ("RECIPE['fog']['p'] = 2", [], "RECIPE['fog']['p']"),
        ("RECIPE['affine']['rotate'] = 25", [], "RECIPE['affine']['rotate']"),
        ("RECIPE['affine']['rotation'] = (1, 2)", [], "rotation"),
        ("RECIPE['frog'] = {'p': 1}", [], "frog"),
        ("RECIPE = {'horizontal_flip': {'p': 0.5}}", [], "RECIPE has too little variety"),
        ("QUALITY_OF_COPIES = 90", [], "QUALITY_OF_COPIES"),
        ("raise SystemExit(1)", [], "mine.py, line 1"),
        ("RECIPE['one_of'] = {'p': 1}", [], "RECIPE['one_of']['effects']"),
        ("SEED = ", [], "mine.py"),
        ("\nSEED = 1 / 0", [], "mine.py, line 2"),
        ("", ["-n", "-1"], "NUM_AUGMENTATIONS"),
        ("", ["--split", "70/20/20"], "SPLIT"),
        ("", ["--split", "100"], "SPLIT"),
        ("", ["--split", "most/some"], "SPLIT"),
        ("KPT_SHAPE = (17.0, 3)", [], "KPT_SHAPE"),
        ("", ["--device", "tpu"], "--device"),
        ("", ["--images", "data/images"], "LABELS"),
        ("", ["--label-kind", "pose"], "KPT_SHAPE"),
        ("", ["--source", "nowhere"], "nowhere"),
        ("", ["--output", "data"], "OUTPUT"),
        ("", ["--output", "data/images/more"], "OUTPUT"),
        ("", ["--output", "data/labels/a.txt"], "OUTPUT"),
    ],
)
def test_a_wrong_setting_gets_one_line_that_names_it(project, config, flags, named):
    project.add("a.jpg")
    project.configure(config)
    (line,) = (line for line in project.run(*flags, code=2).splitlines() if not line.startswith("Rendering"))
    assert named in line and not project.images()


def test_imports_and_constants_in_capitals_are_not_mistyped_settings(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import math as A\nfrom cv2 import INTER_AREA\nSIDE = 320\nMAX_SIZE = 2 * SIDE\n"
        "class RGB: pass\ndef HSV(): pass\nif False: print(SEEDS)\n"
        "try:\n    import absent as B\nexcept ImportError:\n    B = None"
    )
    assert load_settings([ROOT / "config.py", tmp_path / "mine.py"], 7, {}).max_size == 640


def test_config_py_has_a_default_for_each_setting_and_nothing_else():
    assert DEFAULTS.keys() == DEFINITIONS.keys()


def test_the_settings_page_agrees_with_the_definitions():
    table = re.findall(r"^\| `([A-Z_]+)` \|(.*?)\|(.*?)\|(.*?)\|(.*?)\|", (ROOT / "docs/settings.md").read_text(), re.M)
    assert sorted(name for name, *_ in table) == sorted(DEFINITIONS)
    for name, *cells in table:
        flag, default, values, remakes = (cell.strip(" `") for cell in cells)
        definition = DEFINITIONS[name]
        assert (flag, remakes == "yes") == (definition.flag, definition.change is Change.REMAKES), name
        assert name == "RECIPE" or default == repr(DEFAULTS[name]).replace("'", '"'), name
        assert re.sub("[`']", "", values) == re.sub("['\"]", "", definition.kind.what), name


def test_init_writes_the_defaults_with_their_comments_and_never_overwrites(project):
    assert "--config settings.py" in project.command("init")
    path = project.folder / "settings.py"
    assert load_settings([ROOT / "config.py", path], 3, {}) == default_settings()
    assert all(f"\n{name} = " in path.read_text() for name in DEFINITIONS) and "# the same seed" in path.read_text()
    path.write_text("mine")
    assert "already exists" in project.command("init", code=2) and path.read_text() == "mine"


@pytest.mark.parametrize("command", ["init", "preview", "check"])
def test_each_command_has_help_with_only_its_own_flags(project, command):
    text = project.command(command, "--help")
    assert f"{command} [options]" in text and "--device" not in text
