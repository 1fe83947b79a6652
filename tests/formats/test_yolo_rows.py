"""Reading and writing label files."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from label_helpers import CLEAN, SIZE, normalised, rules, table

from yolo_augment.formats.yolo_rows import parse
from yolo_augment.formats.yolo_text import LabelError
from yolo_augment.formats.yolo_writer import format_rows, to_texts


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
        (b"1 0.5 0.5 0.2 0.2\n0 1.005 0.5 0.008 0.1\n0 0.5 0.5 -0.0001 0.1", [[1, 0.5, 0.5, 0.2, 0.2]], 0, 2),
        (b"", [], 0, 0),
    ],
)
def test_repairs_are_counted(data, expected, clipped, dropped):
    assert parse(data, SIZE, rules())[1:3] == (clipped, dropped)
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
        ("0" + " 0.5" * 100_002, "50,000 points"),
        ("0 0.5 0.5 0.2 0.2 0.5 0.5 2 0 0 0 0.45 0.55 1", "--kpt-shape 3 3"),
        ("0 0.5 0.5 0.2 0.3 0.91 1", "track id"),
        ("0 0.5 0.5 0.2 0.3 0.45 0.45 0.9 0.55 0.45 0.8", "--kpt-shape 2 3"),
        ("0 0.5 0.5 0.2 0.2 0.5 0.5 2 0.45 0.55 1", "--kpt-shape 2 3"),
        ("0 0.5 0.5 0.2 0.2 0.5 0.5 0.45 0.55 0.52 0.42", "--kpt-shape 3 2"),
    ],
    ids=lambda value: value[:40],
)
def test_a_faulty_row_is_rejected_with_its_line_and_cause(row, cause):
    with pytest.raises(LabelError, match=f"^line 3: .*{cause}"):
        parse(CLEAN + row.encode(), SIZE, rules())


@pytest.mark.parametrize(
    ("data", "changes", "cause"),
    [
        (CLEAN.decode().encode("utf-16"), {}, "UTF-16"),
        (b"0 0.1 0.1 0.3 0.1 0.3 0.3 0.1 0.3", {}, "--label-kind obb"),
        (CLEAN * 50, {}, "MAX_LABEL_ROWS"),
        (CLEAN, {"class_count": 3}, "only 3 classes"),
        (CLEAN, {"kind": "obb"}, "obb rows have 9"),
        (b"0 0.1 0.1 0.3 0.1 0.3 0.3", {"kind": "box"}, "box rows have 5"),
    ],
)
def test_a_file_that_breaks_the_rules_is_rejected(data, changes, cause):
    with pytest.raises(LabelError, match=cause):
        parse(data, SIZE, rules(**changes), max_rows=99)


def test_a_box_among_polygons_becomes_one():
    box, triangle = table(normalised(b"0 0.5 0.5 0.2 0.2\n1 0.1 0.1 0.3 0.1 0.3 0.3", polygons_seen=True))
    assert box.tolist() == [0, 0.4, 0.4, 0.6, 0.4, 0.6, 0.6, 0.4, 0.6] and len(triangle) == 7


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
            overhang = 0.51 if changes.get("kind") == "obb" else 0
            assert row[0].is_integer() and row[1:].min() >= -overhang and row[1:7].max() <= 1 + overhang


rows = st.tuples(st.integers(0, 999_999), st.lists(st.integers(-999_999, 2_999_999), min_size=1, max_size=5))


@given(st.lists(st.lists(rows, min_size=1, max_size=3), min_size=1, max_size=3))
def test_the_fast_formatter_prints_as_printf_does(files):
    classes, values = zip(*(row for file in files for row in file))
    lengths = np.array([len(row) for row in values])
    texts = format_rows(np.array(classes), np.concatenate(values), lengths, [len(file) for file in files])

    def line(number, millionths):
        return " ".join([str(number), *(f"{value / 1e6:.6f}" for value in millionths)]) + "\n"

    assert texts == ["".join(line(*row) for row in file).encode() for file in files]


@pytest.mark.parametrize(
    ("row", "changes", "expected"),
    [
        ("0 0.9 0.2 1.1 0.5 0.95 0.7 0.75 0.4", {"kind": "obb"}, None),
        ("0 -0.05 0.2 0.5 0.2 0.5 0.6", {"kind": "polygon"}, None),
        ("0 0.95 0.5 0.3 0.3", {}, None),
        ("0 0.5 0.5 1.4 0.3", {}, [0, 0.5, 0.5, 1, 0.3]),
    ],
)
def test_a_held_out_row_keeps_its_values_unless_a_trainer_would_refuse_it(row, changes, expected):
    labels = parse(row.encode(), SIZE, rules(**changes), keep_values=True).labels
    (written,) = table(to_texts([labels], rules(**changes))[0])
    np.testing.assert_allclose(written, expected or table(row)[0], atol=1e-6)
