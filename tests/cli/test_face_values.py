"""Labels and values of faces come out for faces."""

import numpy as np
import pytest
from format_samples import FOLDER
from known_maps import unplaced

import homolog
from homolog.io.face_data import face_columns, with_face_columns


def sides(shape, restore=lambda points: points):
    """A label for each triangle, and how far it is from changing."""
    heights = restore(shape.vertices)[shape.faces].mean(1)[:, 1]
    return (heights > np.median(heights)).astype(np.int32) + 3, np.abs(heights - np.median(heights))


def is_right(found, target):
    expected, margin = sides(target, unplaced)
    clear = margin > np.quantile(margin, 0.3)
    return len(found) == len(target.faces) and np.array_equal(found[clear], expected[clear])


def test_from_a_file_to_a_file_or_a_mesh(run, pair):
    np.savetxt("parts.txt", sides(pair.source)[0], "%d")
    line = "transfer a.obj b.ply --map map.npz --labels parts.txt -o"
    assert run(line, "out.txt").status == 0 and is_right(np.loadtxt("out.txt"), pair.target)
    assert run(line, "out.ply").status == 0
    assert is_right(face_columns(homolog.read("out.ply"))["label"], pair.target)
    assert "cannot hold values of faces" in run(line, "out.glb").err
    assert is_right(pair.transfer(sides(pair.source)[0]), pair.target)


@pytest.mark.parametrize("suffix", [".vtp", ".vtk", ".ply"])
def test_a_cell_array_stays_one(run, pair, suffix):
    source = homolog.Shape(pair.source.vertices, pair.source.faces)
    homolog.write("a.vtp", with_face_columns(source, {"Tooth": sides(source)[0]}))
    assert run(f"transfer a.vtp b.ply --map map.npz --properties -o out{suffix}").status == 0
    assert is_right(face_columns(homolog.read(f"out{suffix}"))["Tooth"], pair.target)
    assert homolog.write("out.stl", homolog.read(f"out{suffix}")) == ["Tooth of each face"]


def test_a_row_is_a_polygon_of_the_file(run):
    quads = homolog.read(FOLDER / "ply_quads_ascii.ply")
    homolog.write("a.ply", quads)
    labels = np.arange(len(quads.document.polygons.sizes))
    np.savetxt("parts.txt", labels, "%d")
    homolog.write("b.ply", quads)
    run("transfer a.ply b.ply --aligned --labels parts.txt -o out.txt")
    assert np.array_equal(np.loadtxt("out.txt"), labels)
    np.savetxt("parts.txt", labels[1:], "%d")
    assert f"and {len(labels)} faces" in run("transfer a.ply b.ply --labels parts.txt -o x.txt").err
