"""Effects that users write, and recipes that nest."""

import contextlib
import inspect
import re
import sys
from collections import Counter
from copy import deepcopy

import numpy as np
import pytest
from helpers import ROOT, as_trainer_reads, encode, rows
from PIL import Image

from yolo_augment.common.errors import Fatal
from yolo_augment.effects.draw import draw_plans
from yolo_augment.job.context import digest
from yolo_augment.output.journal import Journal
from yolo_augment.settings.load import load_settings

GREY = encode(Image.new("RGB", (64, 48), (100, 100, 100)), "PNG")


def recipe_of(folder, text):
    (folder / "mine.py").write_text(text)
    return load_settings([ROOT / "config.py", folder / "mine.py"], 1, {}).recipe


def test_the_documented_own_effect_works(project, device):
    example = re.search(
        r"```python\n(.*?)```", (ROOT / "docs/effects.md").read_text().partition("## Your own")[2], re.S
    )[1]
    project.add("a.png", image=encode(Image.new("RGB", (200, 100), "white"), "PNG"))
    project.configure(example + 'RECIPE = {"vignette": {**RECIPE["vignette"], "p": 1}}')
    project.run("--device", device, "-n", 2)
    copy = as_trainer_reads((project.output / "images/a_1.jpg").read_bytes())
    assert copy[0, 0, 0] < 215 and copy[50, 100, 0] > 250


def test_every_kind_of_callable_works_on_every_device(project, device):
    (project.folder / "mine_too.py").write_text("def imported(plan, rng): plan.recolour(offset=10)")
    project.configure("""
import dataclasses, functools, threading
from mine_too import imported

def brighten_by(levels):
    def brighten(plan, rng):
        plan.recolour(offset=levels)
    return brighten

def brighten(plan, rng, levels, how="add"):
    plan.recolour(offset=levels if how == "add" else -levels)

@dataclasses.dataclass
class Brighten:
    levels: "int"
    def __call__(self, plan, rng):
        plan.recolour(offset=self.levels)

lock = threading.Lock()
def unpicklable(plan, rng):
    with lock:
        plan.recolour(offset=10)

closure, partial, instance = brighten_by(10), functools.partial(brighten, levels=10), Brighten(10)
anonymous = lambda plan, rng: plan.recolour(offset=10)
RECIPE = {name: {"p": 1} for name in ("closure", "partial", "instance", "anonymous", "unpicklable", "imported")}
RECIPE["brighten"] = {"p": 1, "levels": 10, "how": "add"}
""")
    project.add("a.png", image=GREY)
    text = project.run("--device", device, "-n", 1)
    assert as_trainer_reads(project.files()["images/a_1.jpg"]).mean() == pytest.approx(170, abs=1)
    assert "fail" not in text and "1 skipped" in project.run("--device", device, "-n", 1)


EDITABLE = """
import functools
import numpy as np
import own_helpers
LEVEL = 5
TABLE = np.array([1, 2])
unused = 1

class Scale:
    factor = 1.5
    def of(self, value):
        return value * self.factor

@functools.cache
def helper(value):
    return Scale().of(value) + TABLE[0] + own_helpers.extra()

def make(more):
    def mine(plan, rng, last=0.5):
        "What it does."
        plan.recolour(offset=helper(LEVEL) + more + last)  # a comment
    return mine

mine = functools.partial(make(3), last=0.25)
RECIPE = {"mine": {"p": 1}}
"""
HELPERS = "BONUS = 7\ndef extra(): return BONUS\ndef idle(): return 8"


@pytest.mark.parametrize(
    ("old", "new", "counts"),
    [
        ("LEVEL = 5", "LEVEL = 6", True),
        ("[1, 2]", "[2, 2]", True),
        ("factor = 1.5", "factor = 2", True),
        ("value * self", "value + self", True),
        ("+ TABLE", "- TABLE", True),
        ("make(3)", "make(4)", True),
        ("last=0.25", "last=0.75", True),
        ("BONUS = 7", "BONUS = 9", True),
        ("# a comment", "# another\n\n", False),
        ("What it does.", "Other words.", False),
        ("import functools", "\n\nimport functools", False),
        ("unused = 1", "unused = 2", False),
        ("return 8", "return 9", False),
    ],
)
def test_what_an_effect_uses_counts_as_a_change_and_nothing_else_does(tmp_path, monkeypatch, old, new, counts):
    fingerprints = []
    for name, replacement in (("before", old), ("after", new)):
        folder = tmp_path / name
        folder.mkdir()
        (folder / "own_helpers.py").write_text(HELPERS.replace(old, replacement))
        monkeypatch.syspath_prepend(folder)
        (step,) = recipe_of(folder, EDITABLE.replace(old, replacement))
        fingerprints.append(step.code)
        del sys.modules["own_helpers"]
    assert (len(set(fingerprints)) == 2) == counts


WAYS_TO_HOLD_A_CONSTANT = [
    "class Mine:\n @classmethod\n def k(cls): return 40\n def __call__(self, p, r): use(p, r, self.k())\nmine = Mine()",
    "mine = functools.update_wrapper(functools.partial(use, k=40), use)",
    "class K(typing.NamedTuple):\n def k(self): return 40\nmine = lambda plan, rng, k=K(): use(plan, rng, k.k())",
    "K = types.MappingProxyType({1: 40})\nmine = lambda plan, rng: use(plan, rng, K[1])",
    "k = functools.singledispatch(abs)\nk.register(int, lambda n: 40)\nmine = lambda plan, rng: use(plan, rng, k(1))",
    "mine = functools.partial(lambda plan, rng, module: use(plan, rng, module.K), module=own_helpers)",
    "mine = lambda plan, rng: use(plan, rng, getattr(own_helpers, 'K'))",
    "def mine(plan, rng):\n from own_helpers import K\n use(plan, rng, K)",
    "mine = (lambda k: lambda plan, rng: [use(plan, rng, k) for _ in 'a'])(40)",
]


@pytest.mark.parametrize("way", WAYS_TO_HOLD_A_CONSTANT)
def test_a_constant_counts_however_the_effect_reaches_it(tmp_path, monkeypatch, way):
    text = f"import functools, types, typing, own_helpers\ndef use(plan, rng, k): plan.recolour(offset=k)\n{way}\n"
    fingerprints = []
    for number, value in enumerate(("40", "40", "90")):
        folder = tmp_path / str(number)
        folder.mkdir()
        (folder / "own_helpers.py").write_text(f"K = {value}")
        monkeypatch.syspath_prepend(folder)
        (step,) = recipe_of(folder, text.replace("40", value) + "RECIPE = {'mine': {'p': 1}}")
        fingerprints.append(step.code)
        del sys.modules["own_helpers"]
    first, again, edited = fingerprints
    assert first == again != edited


@pytest.mark.parametrize(
    "call",
    [
        "transform(0, 0, 0, 1)",
        "transform(1, 0, 0, 1, shift=(np.nan, 0))",
        "transform(1, 0, 0, 1, size=(0, 9))",
        "recolour(gain=np.nan)",
        "recolour(offset=np.array([9.0, 0, 0]))",
        "shade(np.nan)",
        "blur(np.full((3, 3), np.inf))",
    ],
)
def test_a_value_that_no_renderer_can_use_is_the_effects_error(tmp_path, call):
    with pytest.raises(Fatal, match=r"mine.py, line 2: the effect mine failed: ValueError: plan\."):
        recipe_of(tmp_path, f"import numpy as np\ndef mine(plan, rng): plan.{call}\nRECIPE['mine'] = {{'p': 1}}")


def test_a_helper_with_a_built_in_effects_name_replaces_it_only_if_it_is_an_effect(tmp_path):
    text = "import functools, numpy\nnoise = numpy.random.normal\ngrey = functools.partial(lambda plan, rng, k: 0, k=1)"
    assert [step.name for step in recipe_of(tmp_path, text) if step.code] == ["grey"]


def test_a_recipe_that_only_mirrors_is_a_wrong_setting_for_pose_data_with_no_flip_idx(project):
    project.add("a.jpg", "0 0.5 0.5 0.4 0.4 0.4 0.5 2")
    project.configure("RECIPE = {'horizontal_flip': {'p': 1}}")
    assert "flip_idx" in project.run("--kpt-shape", 1, 3, "-n", 1, code=2)


def test_a_recipe_with_too_little_variety_once_mirrored_copies_are_left_out_is_a_wrong_setting(project):
    project.add("a.jpg", "0 0.5 0.5 0.4 0.4 0.4 0.5 2")
    project.configure(
        "def mine(plan, rng): plan.transform(rng.choice([-1, 0.9]), 0, 0, 1)\nRECIPE = {'mine': {'p': 1}}"
    )
    assert "flip_idx" in project.run("--kpt-shape", 1, 3, "-n", 2, code=2)


TINT = "LEVELS = 9\ndef tint(plan, rng):\n    plan.recolour(offset=LEVELS)\nRECIPE['tint'] = {'p': 1}\n"


def record_by_source_text(project):
    """Rewrite the journal as release 0.1.0 wrote it, with the effect's text in place of its fingerprint."""
    with contextlib.closing(Journal(str(project.output))) as journal:
        settings = deepcopy(journal.recall("settings"))
        *_, step = recipe_of(project.folder, TINT)
        settings["RECIPE"][-1][3] = inspect.getsource(step.effect.function)
        journal.remember("settings", settings)
        journal.save([record._replace(settings=digest(settings)) for record in journal.records.values()])


@pytest.mark.parametrize("kpt_shape", ["", "kpt_shape: [1, 3]"])
def test_an_output_that_recorded_the_effects_text_is_kept_until_a_constant_changes(project, kpt_shape):
    project.add("a.jpg", "0 0.5 0.5 0.4 0.4" + (" 0.4 0.5 2" if kpt_shape else ""))
    project.put("data.yaml", f"train: images\n{kpt_shape}")
    project.configure(TINT)
    project.run()
    record_by_source_text(project)
    project.configure("# a comment\n" + TINT)
    assert "0 copies, 1 skipped, 0 rejected; labels" in project.run()
    project.configure(TINT.replace("= 9", "= 19"))
    assert "because RECIPE changed" in (text := project.run()) and "7 copies" in text


@pytest.mark.parametrize("mirror", ["-1", "rng.choice([-1, 0.9])"])
def test_an_own_effect_never_mirrors_keypoints_that_have_no_flip_idx(project, mirror):
    project.add("a.jpg", "0 0.5 0.5 0.4 0.4 0.4 0.5 2 0.6 0.5 2")
    project.configure(f"def mine(plan, rng): plan.transform({mirror}, 0, 0, 1)\nRECIPE['mine'] = {{'p': 0.8}}")
    project.run("--kpt-shape", 2, 3, "-n", 30)
    labels = np.array([rows(path)[0] for path in project.output.glob("labels/*.txt")])
    assert len(labels) == 31 and (labels[:, 5] < labels[:, 8]).all()


@pytest.mark.parametrize("fault", ["{}['oops']", "plan.recolour(offset=[9, 0, 0])"])
def test_an_effect_that_raises_on_a_photo_gives_its_line_and_stops_even_a_polling_run(project, device, fault):
    project.add("a.jpg", image=project.photo((77, 64)))
    project.configure(f"def mine(plan, rng):\n    if plan.size[0] == 77:\n        {fault}\nRECIPE['mine'] = {{'p': 1}}")
    assert "mine.py, line 3: the effect mine failed" in project.command("--device", device, code=2)
    assert not (project.output / "rejected.txt").exists()
    assert "mine.py, line 3" in project.command("preview", code=2)


def test_a_recipe_can_be_a_list_and_one_of_picks_one_effect_by_weight(tmp_path):
    recipe = recipe_of(
        tmp_path,
        """
blurs = {"effects": {"motion_blur": {}, "gaussian_blur": {}}}
RECIPE = [
    ("affine", {"p": 1}),
    ("one_of", {"p": 1, "effects": [("grey", {"p": 3}), ("one_of", blurs), ("fog", {"p": 0})]}),
    ("affine", {"p": 1, "rotate": (0, 0)}),
]""",
    )
    counts = Counter(draw_plans(recipe, 0, str(index), (64, 48), None, 1)[0].effects for index in range(1000))
    expected = {"grey": 750, "motion_blur": 125, "gaussian_blur": 125}
    assert counts == pytest.approx({("affine", name, "affine"): count for name, count in expected.items()}, abs=40)


def test_editing_a_class_in_the_users_own_module_makes_the_outputs_again(project):
    project.add("a.jpg")
    project.configure("from tints import Tint\ntint = Tint()\nRECIPE['tint'] = {'p': 1}")
    for levels in (9, 20):
        method = f"def __call__(self, plan, rng): plan.recolour(offset={levels})"
        (project.folder / "tints.py").write_text(f"class Tint:\n    {method}")
        assert "7 copies" in project.run()


def test_a_function_of_pixels_runs_on_each_copy_that_draws_it(project, device):
    project.add("a.png", image=encode(np.full((64, 96, 3), 40, np.uint8), "PNG"))
    project.configure(
        "def invert(plan, rng):\n    plan.retouch(lambda rgb: 255 - rgb)\n"
        'RECIPE = {"invert": {"p": 0.5}, "affine": {"p": 1}}'
    )
    project.run("--device", device)
    copies = [as_trainer_reads(data) for name, data in project.files().items() if name.endswith(".jpg")]
    assert {round(copy[32, 48, 0] / 5) * 5 for copy in copies} == {40, 215}


@pytest.mark.parametrize(
    ("result", "message"),
    [("rgb[:, ::-1]", "moves pixels"), ("np.roll(rgb, 9, 0)", "moves pixels"), ("rgb[5:]", "shape that it was given")],
)
def test_a_function_that_moves_pixels_is_refused(project, result, message):
    project.add("a.jpg")
    project.configure(
        f"import numpy as np\ndef mine(plan, rng):\n    plan.retouch(lambda rgb: {result})\n"
        f'RECIPE["mine"] = {{"p": 0.1}}'
    )
    assert message in project.run(code=2)


def test_an_own_effect_with_a_built_in_name_gets_only_its_own_values(project):
    project.add("a.jpg")
    project.configure(
        'def gamma(plan, rng):\n    plan.recolour(gain=0)\nRECIPE["gamma"] = {"p": 1}\nRECIPE["fog"]["p"] = 0'
    )
    project.run("-n", 1)
    assert as_trainer_reads(project.files()["images/a_1.jpg"]).max() < 3
