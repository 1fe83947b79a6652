"""Moving and clipping labels of every kind."""

import cv2
import numpy as np
import pytest
from helpers import rows
from hypothesis import given
from hypothesis import strategies as st
from label_helpers import CLEAN, SIZE, move_all, moved, normalised, rules, table, turn

from yolo_augment.bbox_utils import OUTLINES
from yolo_augment.formats.yolo_rows import parse
from yolo_augment.labels.move import Motion


def test_a_three_pixel_box_in_a_1080p_frame_survives_the_smallest_scale():
    data = f"0 0.5 0.5 {3 / 1920} {3 / 1080}".encode()
    assert moved(data, turn(0, (0.8, 0.8)), (1920, 1080)).classes == [0]


@pytest.mark.parametrize(("outline", "side"), [("corners", 2**0.5), ("ellipse", 1), ("squircle", 2**0.25)])
def test_a_square_turned_by_45_degrees(outline, side):
    (row,) = table(moved(b"0 0.5 0.5 0.2 0.2", turn(45), outline=outline).text)
    np.testing.assert_allclose(row, [0, 0.5, 0.5, 0.2 * side, 0.2 * side], atol=2e-6)


@pytest.mark.parametrize(("shift", "kept", "clipped"), [(0.39, 1, 0), (0.57, 1, 1), (0.585, 0, 0), (0.7, 0, 0)])
def test_a_box_is_dropped_only_when_under_a_tenth_is_left(shift, kept, clipped):
    result = moved(b"0 0.5 0.5 0.2 0.2", turn(0, shift=(shift, 0)))
    assert (len(result.classes), result.clipped, result.dropped) == (kept, clipped, 1 - kept)


def test_a_box_is_dropped_when_under_two_pixels_are_left():
    assert [moved(b"0 0.5 0.5 0.01 0.2", turn(0, shift=(x, 0))).dropped for x in (0.5025, 0.5035)] == [0, 1]


def test_a_polygon_keeps_every_vertex_inside_the_frame():
    ring = 0.5 + 0.3 * np.exp(1j * np.linspace(0, 2 * np.pi, 300, endpoint=False)).view(float)
    data = ("0 " + " ".join(map(str, ring))).encode()
    (row,) = table(moved(data, turn(0, shift=(0.36, 0)), kind="polygon").text)
    assert len(row) // 2 == np.sum(ring[::2] + 0.36 <= 1) + 2


def test_a_polygon_that_hooks_around_a_corner_leaves_no_spur():
    hook = [(0.3, 0.1), (0.3, -0.1), (-0.1, -0.1), (-0.1, 0.3), (-0.2, 0.3), (-0.2, -0.2), (0.4, -0.2), (0.4, 0.1)]
    (row,) = table(normalised(("0 " + " ".join(f"{x} {y}" for x, y in hook)).encode(), kind="polygon"))
    assert (row[1::2].min(), row[2::2].max()) == (0.3, 0.1)


@pytest.mark.parametrize(
    ("depth", "keypoints", "expected"),
    [
        (3, "0.4 0.5 2 0.6 0.5 1 0 0 0", [0.85, 0.5, 1, 0, 0, 0, 0, 0, 0]),
        (2, "0.4 0.5 0.6 0.5 0 0", [0.85, 0.5, -0.001, -0.001, -0.001, -0.001]),
    ],
)
def test_a_flip_swaps_keypoints_and_those_that_leave_become_invisible(depth, keypoints, expected):
    data, matrix = f"0 0.5 0.5 0.4 0.4 {keypoints}".encode(), turn(0, (-1, 1), (0.45, 0))
    (row,) = table(moved(data, matrix, kind="pose", kpt_shape=(3, depth), flip_idx=[1, 0, 2]).text)
    np.testing.assert_allclose(row[5:], expected, atol=2e-6)


def test_two_flips_swap_no_keypoints():
    data = b"0 0.5 0.5 0.4 0.4 0.4 0.5 2 0.6 0.5 1"
    (row,) = table(moved(data, turn(180), kind="pose", kpt_shape=(2, 3), flip_idx=[1, 0]).text)
    np.testing.assert_allclose(row[5:], [0.6, 0.5, 2, 0.4, 0.5, 1], atol=2e-6)


def test_a_batch_of_mixed_kinds_gives_what_each_gives_alone():
    files = [CLEAN, b"", b"1 0.1 0.1 0.9 0.2 0.3 0.8", b"3 0.9 0.9 0.2 0.2"] * 150
    motions = [
        Motion(parse(data, SIZE, rules(kind="polygon")).labels, turn(7 * i), SIZE) for i, data in enumerate(files)
    ]
    assert move_all(motions, rules()) == [move_all([motion], rules())[0] for motion in motions]


scales = st.one_of(st.floats(0.2, 3), st.floats(-3, -0.2))
shifts = st.tuples(st.floats(-0.8, 0.8), st.floats(-0.8, 0.8))
matrices = st.builds(turn, st.floats(-180, 180), st.tuples(scales, scales), shifts)
centres, sides = st.floats(0.25, 0.75), st.floats(0.03, 0.5)


def visible_points(matrix, x, y, width, height, power):
    grid = np.mgrid[-1:1:151j, -1:1:151j].reshape(2, -1).T
    points = grid[np.linalg.norm(grid, power, axis=1) <= 1] * [width / 2, height / 2] + [x, y]
    points = points @ matrix[:, :2].T + matrix[:, 2]
    inside = ((points >= 0) & (points <= 1)).all(1)
    return points[inside], inside.mean()


@given(matrices, centres, centres, sides, sides, st.sampled_from(list(OUTLINES)))
def test_any_matrix_gives_a_box_in_the_frame_around_what_is_visible(matrix, x, y, width, height, outline):
    result = table(moved(f"0 {x} {y} {width} {height}".encode(), matrix, outline=outline, min_pixels=0).text)
    points, share = visible_points(matrix, x, y, width, height, OUTLINES[outline])
    assert result or share < 0.15
    for row in result:
        low, high = row[1:3] - row[3:] / 2, row[1:3] + row[3:] / 2
        assert low.min() >= -1e-12 and high.max() <= 1 + 1e-12
        assert (points >= low - 2e-3).all() and (points <= high + 2e-3).all()


@given(matrices, centres, centres, sides, sides)
def test_any_matrix_gives_a_polygon_that_is_what_is_visible(matrix, x, y, width, height):
    corners = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * [width / 2, height / 2] + [x, y]
    data = ("0 " + " ".join(map(str, corners.ravel()))).encode()
    result = table(moved(data, matrix, kind="polygon", min_pixels=0).text)
    _, share = visible_points(matrix, x, y, width, height, np.inf)
    assert result or share < 0.12
    for row in result:
        assert row[1:].min() >= 0 and row[1:].max() <= 1
        whole = width * height * abs(np.linalg.det(matrix[:, :2]))
        assert cv2.contourArea(row[1:].reshape(-1, 2).astype(np.float32)) / whole == pytest.approx(share, abs=0.02)


@given(matrices, centres, centres, st.floats(60, 420), st.floats(20, 100), st.floats(0, 180), st.floats(1, 4))
def test_any_matrix_gives_an_oriented_box_that_covers_what_is_visible_and_suits_a_trainer(
    matrix, x, y, length, width, angle, zoom
):
    size = (1600, 900)
    matrix = np.column_stack([matrix[:, :2] * zoom, (matrix[:, 2] - 0.5) * zoom + 0.5])
    corners = cv2.boxPoints(((x * size[0], y * size[1]), (length, width), angle)) / size
    along, across = np.mgrid[0:1:40j, 0:1:12j].reshape(2, -1, 1)
    points = corners[0] + along * (corners[1] - corners[0]) + across * (corners[3] - corners[0])
    points = points @ matrix[:, :2].T + matrix[:, 2]
    visible = points[((points >= 0) & (points <= 1)).all(1)]
    for row in table(moved(("0 " + " ".join(map(str, corners.ravel()))).encode(), matrix, size, kind="obb").text):
        label = row[1:].reshape(4, 2)
        low, high = label.min(0), label.max(0)
        assert (high - low).max() <= 1.01 and np.abs((low + high) / 2 - 0.5).max() <= 0.51
        outline = (label * size).astype(np.float32)
        assert all(cv2.pointPolygonTest(outline, point.tolist(), True) > -0.1 for point in visible * size)


def test_an_oriented_box_at_the_edge_keeps_its_angle_and_its_width():
    corners = cv2.boxPoints(((950, 500), (300, 40), 20)) / SIZE
    (row,) = table(normalised(("0 " + " ".join(map(str, corners.ravel()))).encode(), kind="obb"))
    _, sides, angle = cv2.minAreaRect((row[1:].reshape(4, 2) * SIZE).astype(np.float32))
    assert sorted(sides) == pytest.approx([40, 210.5], abs=0.5) and angle % 90 == pytest.approx(20, abs=0.1)


@pytest.mark.parametrize("angle", [30, 45, 135])
def test_a_long_oriented_box_across_the_whole_frame_stays_thin(angle):
    corners = cv2.boxPoints(((500, 500), (1500, 40), angle)) / SIZE
    (row,) = table(normalised(("0 " + " ".join(map(str, corners.ravel()))).encode(), kind="obb"))
    fitted = cv2.minAreaRect((row[1:].reshape(4, 2) * SIZE).astype(np.float32))  # as Ultralytics does
    assert min(fitted[1]) == pytest.approx(40, abs=0.5) and np.ptp(row[1:].reshape(4, 2), axis=0).max() <= 1.00001
    frame = cv2.boxPoints((np.divide(SIZE, 2), SIZE, 0))
    area, visible = cv2.intersectConvexConvex((corners * SIZE).astype(np.float32), frame)
    assert cv2.intersectConvexConvex(visible, cv2.boxPoints(fitted))[0] >= 0.999 * area


def test_min_box_pixels_is_measured_in_the_source(project):
    project.add(
        "a.jpg", f"0 0.5 0.5 {8 / 3200} {8 / 1600}\n1 0.3 0.3 {1 / 3200} {1 / 1600}", project.photo((3200, 1600))
    )
    project.run("--max-size", 640)
    assert {tuple(row[0] for row in rows(path)) for path in project.output.glob("labels/a_*.txt")} == {(0,)}


@pytest.mark.parametrize("angle", [20, 70, 110, 160])
def test_an_oriented_box_across_the_frame_and_over_a_corner_gets_a_tight_outline(angle):
    slope = np.tan(np.radians(angle))
    centre = (500, 500 * abs(slope)) if abs(slope) < 1 else (500 / abs(slope), 500)
    corners = cv2.boxPoints((centre, (3000, 120), angle)) / SIZE
    (row,) = table(normalised(("0 " + " ".join(map(str, corners.ravel()))).encode(), kind="obb"))
    frame = np.array([(0, 0), (1, 0), (1, 1), (0, 1)], np.float32)
    visible, _ = cv2.intersectConvexConvex(corners.astype(np.float32), frame)
    assert cv2.contourArea(row[1:].reshape(4, 2).astype(np.float32)) < 1.3 * visible
