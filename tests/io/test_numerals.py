"""The fast paths for text give what Python's own numbers and the reading by rows give."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import homolog
from homolog.io import numerals, table
from homolog.io.cells import Cells
from homolog.io.numerals import Ragged, format_table, parse_numbers, parse_rows
from homolog.io.polygons import distinct_rows
from homolog.io.values import read_values

SEEDED = settings(max_examples=100, deadline=None, derandomize=True, database=None)
WORDS = st.one_of(
    st.floats().map(repr),
    st.floats(-1e6, 1e6).map("{:+.3E}".format),
    st.integers(-(10**25), 10**25).map(str),
    st.sampled_from([".5", "5.", "007", "1e999", "-0"]),
)


@SEEDED
@given(
    rows=st.lists(st.lists(WORDS, max_size=4), max_size=5), gap=st.sampled_from([" ", "\t", "  "])
)
def test_words_are_read_as_python_reads_them(rows, gap):
    found = parse_rows("".join(gap.join(row) + "\n" for row in rows).encode())
    np.testing.assert_array_equal(found.values, [float(word) for row in rows for word in row])
    assert found.lengths.tolist() == [len(row) for row in rows]


@pytest.mark.parametrize("word", ["true", "null", '"1"', "[1]", "1_0", "1-2", "1.2.3", "1e", "0x1"])
def test_what_only_looks_like_a_number_is_refused(word):
    with pytest.raises(homolog.InputError, match="is not a number"):
        parse_numbers(f"1.5 {word} 2")


@SEEDED
@given(rows=st.lists(st.lists(st.floats(), max_size=4), min_size=1, max_size=5))
def test_any_floats_come_back_exactly(rows):
    written = Ragged(
        np.array([x for row in rows for x in row]), np.array([len(row) for row in rows])
    )
    np.testing.assert_equal(parse_rows(b"".join(format_table(written))), written)


@SEEDED
@given(
    rows=st.lists(st.tuples(*[st.sampled_from([0.0, -0.0, 1, 1e-300, np.nan])] * 2), max_size=30)
)
def test_equal_rows_are_found(rows):
    rows = np.reshape(rows, (-1, 2))
    first, numbers = distinct_rows(rows)
    equal = (rows[:, None] == rows).all(axis=2) | np.eye(len(rows), dtype=bool)
    assert first[numbers].tolist() == [row.argmax() for row in equal]


@pytest.fixture
def small_chunks(monkeypatch):
    for module in (numerals, table):
        monkeypatch.setattr(module, "CHUNK_BYTES", 40)


CELLS = st.sampled_from(["1.5", "-2", "3e2", " 4.25", "", "NA", '"7.5"', ".5", "1 2", "2,5"])
NAMES = st.sampled_from(["kerb", "Öl", "a b", '"a;b"', '"top"', "'=x", "", "#1", "Total", "12"])
ROWS = st.one_of(st.tuples(NAMES, CELLS, CELLS, CELLS, CELLS), st.sampled_from([("",), ("# a",)]))


@SEEDED
@given(rows=st.lists(ROWS, max_size=9), separator=st.sampled_from(";\t"))
def test_a_table_gives_the_same_at_once_and_by_rows(tmp_path_factory, rows, separator):
    def outcome():
        try:
            shape = homolog.read(path)
        except homolog.InputError as error:
            return str(error)
        return shape.vertices, shape.properties, shape.notes

    rows = [("name", "x", "y", "z", "code"), *[("p", "1.5", "2.5", "3.5", "4")] * 9, *rows]
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    path.write_text("\n".join(map(separator.join, rows)), "utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(table, "CHUNK_BYTES", 20)
        at_once = outcome()
        patch.setattr(Cells, "of", lambda _: None)
        by_rows = outcome()
    if "mixes decimal marks" not in str(
        by_rows
    ):  # which depends on the rows that are read together
        np.testing.assert_equal(at_once, by_rows)


def test_a_column_that_turns_to_names_is_text_throughout(small_chunks, tmp_path):
    names = [*map(str, range(300)), "2b"]
    (tmp_path / "a.csv").write_text("x,y,z,id\n" + "".join(f"1,2,3,{name}\n" for name in names))
    assert homolog.read(tmp_path / "a.csv").properties["id"].tolist() == names


def test_a_quoted_cell_may_span_lines(small_chunks, tmp_path):
    (tmp_path / "a.csv").write_text("x,y,z,code\n" + '1,2,3,"kerb\n4,5,6,top"\n' * 9)
    assert homolog.read(tmp_path / "a.csv").properties["code"].tolist() == ["kerb\n4,5,6,top"] * 9


def test_long_label_files_keep_their_order(small_chunks, tmp_path):
    labels = [["left arm", "tête", "=x"][n % 3] for n in range(100)]
    lines = [f'{100 - n},"{label}"' for n, label in enumerate(labels)]
    (tmp_path / "a.csv").write_text(
        "\n".join(["vertex,label", *lines[:50], "# b", *lines[50:]]), "utf-8"
    )
    shape = homolog.Shape(np.zeros((100, 3)))
    assert (
        read_values(tmp_path / "a.csv", shape, labels=True).columns["label"].tolist()
        == labels[::-1]
    )


@pytest.mark.parametrize("suffix", [".obj", ".off", ".stl", ".ply", ".vtk"])
def test_chunks_do_not_show(suffix, tmp_path):
    """Far from the origin, and with quads here and there."""
    rng = np.random.default_rng(0)
    faces = [(n + np.arange(3 + (n % 997 == 0 or 500 < n < 520))) % 9000 for n in range(9000)]
    lines = [f"v {x} {y} {z}" for x, y, z in (rng.random((9000, 3)) + 1e6).tolist()]
    (tmp_path / "a.obj").write_text(
        "\n".join(lines + ["f " + " ".join(map(str, f + 1)) for f in faces])
    )
    shape = homolog.read(tmp_path / "a.obj")
    np.testing.assert_array_equal(shape.document.polygons.corners, np.concatenate(faces))
    homolog.write(tmp_path / f"b{suffix}", shape)
    back = homolog.read(tmp_path / f"b{suffix}")
    np.testing.assert_array_equal(back.vertices[back.faces], shape.vertices[shape.faces])
