"""A mesh that is deformed into its mirror image keeps its outside, its polygons and its UVs."""

import numpy as np
import pytest
from format_samples import FOLDER
from known_maps import placed

import homolog
from homolog.geometry.mesh import face_vectors, unit, vertex_normals
from homolog.io import deform_shape

NAMES = (
    "obj_quads.obj obj_uv_seam.obj obj_vertex_normals.obj obj_face_normals.obj ply_corner_uv.ply"
)
NAMES += " ply_quads_binary.ply off_plain.off stl_binary.stl glb_uv_seam.glb glb_node_transform.glb"


def volume(shape):
    centres = shape.vertices[shape.faces].mean(1) - shape.vertices.mean(0)
    return np.vecdot(face_vectors(shape.vertices, shape.faces), centres).sum()


def corners(shape, points):
    """Each corner's place and UV, in an order that does not depend on the file's."""
    rows = np.c_[points[shape.faces].reshape(-1, 3), shape.uv.reshape(-1, 2)].round(3) + 0.0
    return np.unique(rows, axis=0)


@pytest.mark.parametrize("other_format", [None, ".ply", ".vtp"])
@pytest.mark.parametrize("name", NAMES.split())
def test_it_is_written_facing_outward(name, other_format, tmp_path):
    if other_format == ".vtp":
        homolog.write(tmp_path / "a.vtp", homolog.read(FOLDER / name))
    shape = homolog.read(tmp_path / "a.vtp" if other_format == ".vtp" else FOLDER / name)
    moved = placed(shape.vertices * [-1.2, 1, 0.9])
    path = tmp_path / f"out{other_format or name[-4:]}"
    lost = homolog.write(path, mirrored := deform_shape(shape, moved, mirrored=True))
    assert lost == homolog.write(tmp_path / f"plain{path.suffix}", shape)
    found = homolog.read(path)
    assert volume(found) * volume(shape) > 0 and volume(found) == pytest.approx(
        volume(mirrored), 0.02
    )
    if found.normals is not None:
        outward = vertex_normals(found.vertices, found.faces)
        assert np.vecdot(unit(found.normals), outward).mean() > 0.9
    if shape.uv is not None and len(found.vertices) == len(moved):
        assert np.allclose(corners(found, moved), corners(shape, moved), atol=2e-3)
