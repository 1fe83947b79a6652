"""Rows are judged by the whole dataset."""

import pytest
from helpers import BOX

from yolo_augment.datasets import label_kind

QUAD = "0 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3\n"
PENTAGON = "0 0.3 0.3 0.7 0.3 0.75 0.5 0.7 0.7 0.3 0.7\n"
SCORE_AND_TRACK = "0 0.3 0.3 0.2 0.2 0.91 1\n"
POSE = "0 0.5 0.5 0.2 0.2 0.45 0.45 0.55 0.45 0.5 0.55\n"
STRAY_POSE = "0 0.2 0.2 0.1 0.1 0.8 0.8 0.9 0.8 0.9 0.9\n"


@pytest.mark.parametrize(
    ("labels", "rejected"),
    [
        ([QUAD] * 3, 3),
        ([QUAD] * 9 + [PENTAGON], 0),
        ([QUAD, BOX], 0),
        ([QUAD] * 9 + [QUAD + BOX], 10),
        ([SCORE_AND_TRACK, BOX], 1),
        ([SCORE_AND_TRACK, QUAD, QUAD + SCORE_AND_TRACK], 3),
        ([POSE] * 9 + [STRAY_POSE], 10),
    ],
)
def test_ambiguous_rows_are_rejected_unless_other_files_settle_them(project, labels, rejected):
    for index, label in enumerate(labels):
        project.add(f"{index}.jpg", label)
    assert f" {rejected} rejected;" in project.run("-n", 0, code=1 if rejected else 0)


def test_one_polygon_outside_the_sample_settles_it_and_frees_what_was_rejected(project):
    project.configure(f"import {label_kind.__name__} as label_kind\nlabel_kind.SAMPLE = 2")
    for index in range(6):
        project.add(f"{index}.jpg", QUAD)
    project.run(code=1)
    project.add("last.jpg", PENTAGON)
    assert "7 sources, 49 copies" in project.run()
