import pytest
from output_helpers import rewritten

from yolo_augment.settings.presets import PRESETS


@pytest.mark.parametrize("preset", PRESETS)
def test_init_writes_a_preset_out_as_the_very_same_recipe(project, preset):
    project.add("a.jpg")
    project.run("-n", 2)
    assert "RECIPE changed" in project.run("--preset", preset, "-n", 2)
    project.command("init", "--preset", preset)
    assert not rewritten(project, "--config", "settings.py", "-n", 2)[0]


def test_a_settings_file_can_change_a_preset_but_not_silently_replace_it(project):
    project.add("a.jpg")
    project.configure('RECIPE["affine"]["p"] = 0.9')
    project.run("--preset", "general", "-n", 1)
    project.configure('RECIPE = {"affine": {"p": 1}}')
    assert "would replace the preset" in project.run("--preset", "general", code=2)
