import math

import cv2
import numpy as np
import pytest
from helpers import rules
from hypothesis import given
from hypothesis import strategies as st

from bbox_utils import OUTLINES, LabelError, Motion, move, parse, to_text

SIZE = (1000, 1000)
CLEAN = b"2 0.410000 0.370000 0.200000 0.100000\n57 0.500000 0.500000 0.250000 0.250000\n"


def normalised(data, size=SIZE, **changes):
    return to_text(parse(data, size, rules(**changes)).labels, rules(**changes))


def table(text):
    return [np.array(line.split(), float) for line in text.splitlines()]


def moved(data, matrix, size=SIZE, **changes):
    labels = parse(data, size, rules(**changes)).labels
    return move([Motion(labels, np.array(matrix, float), size)], rules(**changes))[0]


def turn(degrees, scale=(1, 1), shift=(0, 0)):
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    linear = np.array([[cos, -sin], [sin, cos]]) * scale
    return np.column_stack([linear, 0.5 - linear @ [0.5, 0.5] + shift])


@pytest.mark.parametrize(
    "data",
    [
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.replace(b" ", b"\t"),
        CLEAN.replace(b" ", b"   "),
        CLEAN.replace(b" ", "\N{NO-BREAK SPACE}".encode()),
        b"\n \n" + CLEAN.replace(b"\n", b" \n\n"),
        CLEAN.rstrip(),
        CLEAN.replace(b".", b","),
        b"2.0 .41 0.37 0.2 0.1\n5.700e+01 5e-1 +5E-1 2.5e-01 0.25",
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(data):
    assert normalised(data) == CLEAN


@pytest.mark.parametrize(
    ("data", "expected", "clipped", "dropped"),
    [
        (b"1 0.100000 0.5 0.200001 0.3", [[1, 0.1, 0.5, 0.2, 0.3]], 0, 0),
        (b"0 0.05 0.5 0.3 0.2", [[0, 0.1, 0.5, 0.2, 0.2]], 1, 0),
        (b"0 0.5 0.5 0 0.2\n1 0.5 0.5 0.2 0.2", [[1, 0.5, 0.5, 0.2, 0.2]], 0, 1),
        (b"1 0.5 0.5 0.2 0.2\n1.0 0.50 0.5 0.2 0.2", [[1, 0.5, 0.5, 0.2, 0.2]], 0, 1),
        (b"", [], 0, 0),
    ],
)
def test_repairs_are_counted(data, expected, clipped, dropped):
    assert parse(data, SIZE, rules())[1:] == (clipped, dropped)
    np.testing.assert_allclose(table(normalised(data)), expected, atol=1.1e-6)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0 320 240 50 60", "pixel coordinates"),
        ("0 1e999 0.5 1e999 0.1", "pixel coordinates"),
        ("car 0.5 0.5 0.1 0.1", "class name"),
        ("0 nan 0.5 0.1 0.1", "NaN"),
        ("0 0.5 0.5 -0.1 0.1", "negative"),
        ("0 0.5 0.5 0.1", "4 columns"),
        ("0 0.5 0.5 0.1 0.1 0.93", "6 columns.*confidence"),
        ("0,0.5,0.5,0.1,0.1", "commas"),
        ("0 0.5 0.5 0_1 0.1", "not a number"),
        ("-1 0.5 0.5 0.1 0.1", "class"),
        ("0.5 0.5 0.5 0.1 0.1", "class"),
        ("0 1.5 0.5 0.1 0.1", "wholly outside"),
        ("0 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3", "--label-kind obb"),
        ("0 0.5 0.5 0.2 0.2 0.5 0.5 2 0 0 0 0.45 0.55 1", "--kpt-shape 3 3"),
        ("0 0.5 0.5 0.2 0.3 0.91 1", "track id"),
        ("0 0.5 0.5 0.2 0.3 0.45 0.45 0.9 0.55 0.45 0.8", "--kpt-shape 2 3"),
        ("0 0.5 0.5 0.2 0.2 0.5 0.5 2 0.45 0.55 1", "--kpt-shape 2 3"),
        ("0 0.5 0.5 0.2 0.2 0.5 0.5 0.45 0.55 0.52 0.42", "--kpt-shape 3 2"),
    ],
)
def test_a_faulty_row_is_rejected_with_its_line_and_cause(row, cause):
    with pytest.raises(LabelError, match=f"^line 3: .*{cause}"):
        parse(CLEAN + row.encode(), SIZE, rules())


@pytest.mark.parametrize(
    ("data", "changes", "cause"),
    [
        (CLEAN.decode().encode("utf-16"), {}, "UTF-16"),
        (CLEAN * 50, {}, "MAX_LABEL_ROWS"),
        (CLEAN, {"class_count": 3}, "only 3 classes"),
        (CLEAN, {"kind": "obb"}, "obb rows have 9"),
        (b"0 0.1 0.1 0.3 0.1 0.3 0.3", {"kind": "box"}, "box rows have 5"),
    ],
)
def test_a_file_that_breaks_the_rules_is_rejected(data, changes, cause):
    with pytest.raises(LabelError, match=cause):
        parse(data, SIZE, rules(**changes))


def test_a_box_among_polygons_becomes_one():
    box, triangle = table(normalised(b"0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.3 0.1 0.3 0.3", polygons_seen=True))
    assert box.tolist() == [0, 0.4, 0.4, 0.6, 0.4, 0.6, 0.6, 0.4, 0.6] and len(triangle) == 7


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
    assert move(motions, rules()) == [move([motion], rules())[0] for motion in motions]


numbers = st.one_of(
    st.floats(-0.2, 1.2).map("{:.6f}".format), st.sampled_from(["0", "1", "2", "1e400", "-", "1e-9", "9"])
)
row_like = st.lists(st.lists(numbers, min_size=3, max_size=10).map(lambda words: "0 " + " ".join(words)), max_size=3)
every_kind = st.sampled_from([{}, {"kind": "polygon"}, {"kind": "obb"}, {"kind": "pose", "kpt_shape": (1, 3)}])


@given(
    st.one_of(st.binary(), st.text().map(str.encode), row_like.map(lambda lines: "\n".join(lines).encode())), every_kind
)
def test_any_text_gives_plain_rows_or_a_clear_rejection(data, changes):
    try:
        text = normalised(data, **changes)
    except LabelError as error:
        assert str(error).startswith("line ")
    else:
        for row in table(text):
            assert row[0].is_integer() and row[1:].min() >= 0 and row[1:7].max() <= 1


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


@given(matrices, centres, centres, st.floats(60, 300), st.floats(20, 100), st.floats(0, 180))
def test_any_matrix_keeps_an_oriented_box_a_rectangle_in_the_frame(matrix, x, y, length, width, angle):
    size = (1600, 900)
    corners = cv2.boxPoints(((x * size[0], y * size[1]), (length, width), angle)) / size
    for row in table(moved(("0 " + " ".join(map(str, corners.ravel()))).encode(), matrix, size, kind="obb").text):
        assert len(row) == 9 and row[1:].min() >= 0 and row[1:].max() <= 1
        a, b, c, d = row[1:].reshape(4, 2) * size
        assert np.abs(a + c - b - d).max() < 0.02 and abs(np.hypot(*(a - c)) - np.hypot(*(b - d))) < 0.02


def test_an_oriented_box_at_the_edge_keeps_its_angle_and_its_width():
    corners = cv2.boxPoints(((950, 500), (300, 40), 20)) / SIZE
    (row,) = table(normalised(("0 " + " ".join(map(str, corners.ravel()))).encode(), kind="obb"))
    _, sides, angle = cv2.minAreaRect((row[1:].reshape(4, 2) * SIZE).astype(np.float32))
    assert sorted(sides) == pytest.approx([40, 196], abs=0.5) and angle % 90 == pytest.approx(20, abs=0.1)
