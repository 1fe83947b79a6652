"""One dataset, written in many layouts, is read the same from each."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from helpers import default_settings
from hypothesis import given, settings
from hypothesis import strategies as st

from yolo_augment.common.cancel import CancelToken
from yolo_augment.datasets.dataset import read_dataset
from yolo_augment.datasets.discover import find_layout
from yolo_augment.datasets.options import DatasetOptions
from yolo_augment.datasets.words import split_named

SPLIT_OF = {"a": "train", "b": "train", "v": "val", "w": "val", "x": "test"}
NAMES = ["cat", "dog"]
SPELLINGS = {
    "train": ["train", "Train", "training", "train2017", "obj_train_data"],
    "val": ["val", "valid", "Validation", "val_set", "eval", "Drone2019-DET-val"],
    "test": ["test", "testing", "test-dev", "TestSet"],
}
SHAPES = {  # of the image's and the label's folder
    "kind first": ("{images}/{split}", "{labels}/{label_split}"),
    "split first": ("{split}/{images}", "{split}/{labels}"),
    "joined": ("{split}_{images}", "{split}_{labels}"),
    "side by side": ("{split}", "{split}"),
    "one folder": ("{images}", "{labels}"),
}
PREFIXES = ["", "./", "/content/pets/", "C:\\Users\\me\\pets\\", "data/", "Pets-3/"]


@dataclass
class Design:
    shape: str
    images: str
    labels: str
    spellings: dict
    labels_say_valid: bool
    subfolder: str
    stated_by: str
    prefix: str
    key_case: object
    names_in: str
    names_the_file: bool
    line_end: str


designs = st.builds(
    Design,
    shape=st.sampled_from(list(SHAPES)),
    images=st.sampled_from(["images", "Images", "img", "JPEGImages"]),
    labels=st.sampled_from(["labels", "Labels", "annotations"]),
    spellings=st.fixed_dictionaries({split: st.sampled_from(names) for split, names in SPELLINGS.items()}),
    labels_say_valid=st.booleans(),
    subfolder=st.sampled_from(["", "/valve", "/cam 1"]),
    stated_by=st.sampled_from(["folders", "yaml", "yaml with lists", "obj.data", "lists"]),
    prefix=st.sampled_from(PREFIXES),
    key_case=st.sampled_from([str.lower, str.title, str.upper]),
    names_in=st.sampled_from(["classes.txt", "obj.names", "each label folder", "names.yaml"]),
    names_the_file=st.booleans(),
    line_end=st.sampled_from(["\n", "\r\n"]),
).filter(lambda design: design.shape != "one folder" or design.stated_by not in ("folders", "yaml"))


def write_dataset(root, design):
    """Return what to give as the source."""

    def put(name, text):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(text.replace("\n", design.line_end).encode())

    def stated(path):
        return design.prefix + (path.replace("/", "\\") if "\\" in design.prefix else path)

    folders, lists = {}, dict.fromkeys(SPELLINGS, "")
    for stem, split in SPLIT_OF.items():
        words = {"images": design.images, "labels": design.labels, "split": design.spellings[split]}
        words["label_split"] = "valid" if split == "val" and design.labels_say_valid else words["split"]
        folders[split], labels = (pattern.format(**words) for pattern in SHAPES[design.shape])
        put(f"{folders[split]}{design.subfolder}/{stem}.jpg", stem)
        put(f"{labels}{design.subfolder}/{stem}.txt", f"0 0.5 0.5 0.1 0.{ord(stem)}")
        lists[split] += stated(f"{folders[split]}{design.subfolder}/{stem}.jpg") + "\n"
        if design.names_in == "each label folder":
            put(f"{labels}{design.subfolder}/classes.txt", "\n".join(NAMES))
    if design.names_in in ("classes.txt", "obj.names"):
        put(design.names_in, "\n".join(NAMES))
    elif design.names_in == "names.yaml":
        put("names.yaml", f"names: {NAMES}")

    paths = folders
    if "lists" in design.stated_by or design.stated_by == "obj.data":
        paths = {split: f"{design.spellings[split]}.txt" for split in SPELLINGS}
        for split, path in paths.items():
            put(path, lists[split])
    if "yaml" in design.stated_by:
        file, line = "pets.yml", "{}: {}\n"
    elif design.stated_by == "obj.data":
        file, line = "obj.data", "{} = {}\n"
    else:
        return root
    put(file, "".join(line.format(design.key_case(split), stated(path)) for split, path in paths.items()))
    return root / file if design.names_the_file and design.names_in != "names.yaml" else root


@settings(max_examples=600)
@given(designs)
def test_every_layout_gives_the_same_splits_labels_and_names(design):
    with tempfile.TemporaryDirectory() as folder:
        source = write_dataset(Path(folder, "set"), design)
        options, cancel = default_settings(source=source).options(DatasetOptions), CancelToken()
        dataset = read_dataset(find_layout(options, cancel), options, cancel)
        found = {
            Path(source.image).read_text(): (source.split, Path(source.label).read_text()) for source in dataset.sources
        }
    assert found == {stem: (split, f"0 0.5 0.5 0.1 0.{ord(stem)}") for stem, split in SPLIT_OF.items()}
    assert dataset.classes.names == NAMES and len(dataset.listing.sources) == len(SPLIT_OF)
    assert not [note for note in dataset.notes if note.startswith(("Not used", "Ignored"))]


@pytest.mark.parametrize("name", ["valve", "contest", "trainer", "latest", "train_val", "interval_2"])
def test_split_names_match_whole_words(name):
    assert not split_named(name)
