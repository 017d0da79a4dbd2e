"""Other programs read what is written here, and what they write is read here."""

import csv
from dataclasses import replace

import laspy
import numpy as np
import pye57
import pytest
import trimesh
from format_samples import EXPECTED
from known_maps import SHIFT, TURN, placed
from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
from vtkmodules.vtkCommonCore import vtkBitArray, vtkStringArray
from vtkmodules.vtkFiltersCore import vtkAppendFilter, vtkStripper, vtkTriangleFilter
from vtkmodules.vtkFiltersSources import vtkCylinderSource, vtkSphereSource
from vtkmodules.vtkIOGeometry import vtkOBJReader, vtkSTLReader
from vtkmodules.vtkIOLegacy import vtkPolyDataReader, vtkPolyDataWriter, vtkUnstructuredGridWriter
from vtkmodules.vtkIOPLY import vtkPLYReader
from vtkmodules.vtkIOXML import vtkXMLPolyDataReader, vtkXMLPolyDataWriter

import homolog
from homolog.geometry.rigid import as_matrix
from homolog.geometry.sampling import face_areas
from homolog.io import move_shape

MESH = homolog.Shape(
    placed(EXPECTED["vertices"]),
    EXPECTED["faces"],
    EXPECTED["colors"],
    EXPECTED["normals"],
    properties={"intensity": np.linspace(0, 1, 200), "part no. 1": np.arange(200) % 7},
    space="RAS",
)
CLOUD = replace(MESH, faces=None)
VTK_READERS = {".vtk": vtkPolyDataReader, ".vtp": vtkXMLPolyDataReader, ".ply": vtkPLYReader}
VTK_READERS |= {".obj": vtkOBJReader, ".stl": vtkSTLReader}


def by_vtk(path):
    reader = VTK_READERS[path.suffix]()
    reader.SetFileName(str(path))
    reader.Update()
    return reader.GetOutput()


def triangles(data):
    corners = vtk_to_numpy(data.GetPolys().GetConnectivityArray()).reshape(-1, 3)
    return vtk_to_numpy(data.GetPoints().GetData())[corners]


@pytest.mark.parametrize("suffix", VTK_READERS)
def test_vtk_reads_our_meshes(suffix, tmp_path):
    homolog.write(tmp_path / f"a{suffix}", MESH)
    data = by_vtk(tmp_path / f"a{suffix}")
    np.testing.assert_allclose(triangles(data), MESH.vertices[MESH.faces], atol=1e-5)
    arrays = data.GetPointData()
    if suffix in (".vtk", ".vtp", ".ply"):
        np.testing.assert_array_equal(vtk_to_numpy(arrays.GetScalars()), MESH.colors)
        np.testing.assert_allclose(vtk_to_numpy(arrays.GetNormals()), MESH.normals)
    if suffix in (".vtk", ".vtp"):
        for name, column in MESH.properties.items():
            np.testing.assert_array_equal(vtk_to_numpy(arrays.GetArray(name)), column)
        assert homolog.read(tmp_path / f"a{suffix}").space == "RAS"
    if suffix == ".vtp":
        assert data.GetFieldData().GetAbstractArray("SPACE").GetValue(0) == "RAS"


@pytest.mark.parametrize("suffix", [".ply", ".obj", ".off", ".stl", ".glb", ".gltf"])
def test_trimesh_reads_our_meshes(suffix, tmp_path):
    homolog.write(tmp_path / f"a{suffix}", MESH)
    mesh = trimesh.load(tmp_path / f"a{suffix}", force="mesh", process=False)
    np.testing.assert_allclose(mesh.triangles, MESH.vertices[MESH.faces], atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".xyz", ".pts"])
@pytest.mark.parametrize("place", ["float32", "near", "far"])
def test_open3d_reads_our_clouds(suffix, place, tmp_path):
    open3d = pytest.importorskip("open3d", exc_type=ImportError)
    points = {"float32": EXPECTED["vertices"], "near": MESH.vertices, "far": MESH.vertices + 5e6}
    cloud = replace(CLOUD, vertices=points[place])
    names = {".xyz": [], ".pts": ["intensity"]}.get(suffix, cloud.properties)
    cloud.properties = {name: cloud.properties[name] for name in names}
    homolog.write(tmp_path / f"a{suffix}", cloud)
    seen = open3d.io.read_point_cloud(str(tmp_path / f"a{suffix}"))
    np.testing.assert_allclose(seen.points, cloud.vertices, rtol=0, atol=1e-5)
    if suffix != ".xyz":
        np.testing.assert_allclose(255 * np.asarray(seen.colors), cloud.colors, atol=0.01)
    if suffix in (".pcd", ".ply"):
        np.testing.assert_allclose(seen.normals, cloud.normals, atol=1e-6)


def test_laspy_pye57_numpy_and_csv_read_our_clouds(tmp_path):
    for name in ("a.laz", "a.e57", "a.npz", "a.csv"):
        homolog.write(tmp_path / name, CLOUD)
    with pye57.E57(str(tmp_path / "a.e57")) as file:
        scan = file.read_scan(0, colors=True, intensity=True)
    table = list(csv.DictReader((tmp_path / "a.csv").read_text().splitlines()))
    for points in (
        laspy.read(tmp_path / "a.laz").xyz,
        np.column_stack([scan[f"cartesian{axis}"] for axis in "XYZ"]),
        np.load(tmp_path / "a.npz")["vertices"],
        [[float(row[axis]) for axis in "xyz"] for row in table],
    ):
        np.testing.assert_allclose(points, CLOUD.vertices, rtol=0, atol=1e-7)
    np.testing.assert_array_equal(scan["colorGreen"], CLOUD.colors[:, 1])
    np.testing.assert_allclose(scan["intensity"], CLOUD.properties["intensity"], atol=1e-7)


def cylinder():
    """Six quads and two hexagons, with normals, UVs, and data of every kind."""
    source = vtkCylinderSource()
    source.Update()
    data = source.GetOutput()
    for holder, name, values in (
        (data.GetPointData(), "wall thickness", np.arange(24.0)),
        (data.GetPointData(), "RGB", np.full((24, 3), 51, np.uint8)),
        (data.GetPointData(), "wind", np.tile([1.0, 0, 0], (24, 1))),
        (data.GetCellData(), "region", np.arange(8, dtype=np.int32)),
    ):
        array = numpy_to_vtk(values, deep=True)
        array.SetName(name)
        array.GetRange(-1)  # which leaves METADATA in a legacy file
        holder.AddArray(array)
    data.GetPointData().SetActiveScalars("RGB")
    data.GetPointData().SetActiveVectors("wind")
    note = vtkStringArray()
    note.SetName("note")
    note.InsertNextValue("left side")
    data.GetFieldData().AddArray(note)
    return data


def saved_by_vtk(data, path, *settings, writer=None):
    writer = (writer or {".vtk": vtkPolyDataWriter, ".vtp": vtkXMLPolyDataWriter}[path.suffix])()
    for name, *arguments in settings:
        getattr(writer, name)(*arguments)
    writer.SetInputData(data)
    writer.SetFileName(str(path))
    assert writer.Write()
    return path


@pytest.mark.parametrize(
    ("suffix", "settings"),
    [
        *((".vtk", [("SetFileVersion", v), ("SetFileType", t)]) for v in (42, 51) for t in (1, 2)),
        (".vtp", []),
        (".vtp", [("SetDataModeToAscii",)]),
        (".vtp", [("SetDataModeToBinary",), ("SetHeaderTypeToUInt64",), ("SetBlockSize", 64)]),
        (".vtp", [("SetDataModeToBinary",), ("SetCompressorTypeToNone",)]),
        (".vtp", [("EncodeAppendedDataOff",), ("SetCompressorTypeToLZMA",)]),
        (".vtp", [("EncodeAppendedDataOff",), ("SetCompressorTypeToNone",), ("SetByteOrder", 0)]),
    ],
)
def test_vtk_s_files_are_read_and_move_whole(suffix, settings, tmp_path):
    data = cylinder()
    points = vtk_to_numpy(data.GetPoints().GetData())
    shape = homolog.read(saved_by_vtk(data, tmp_path / f"a{suffix}", *settings))
    np.testing.assert_allclose(shape.vertices, points, atol=1e-6)
    assert (len(shape.faces), shape.colors[0].tolist()) == (20, [51] * 3)
    assert shape.properties["wall thickness"].tolist() == list(range(24))
    out = tmp_path / f"b{suffix}"
    assert homolog.write(out, move_shape(shape, as_matrix(TURN, SHIFT))) == []
    back = by_vtk(out)
    np.testing.assert_allclose(vtk_to_numpy(back.GetPoints().GetData()), placed(points), atol=1e-5)
    assert np.diff(vtk_to_numpy(back.GetPolys().GetOffsetsArray())).tolist() == [4] * 6 + [6] * 2
    old, new = data.GetPointData(), back.GetPointData()
    for get in ("GetNormals", "GetVectors"):
        before, after = (vtk_to_numpy(getattr(side, get)()) for side in (old, new))
        np.testing.assert_allclose(after, before @ TURN.T, atol=1e-5)
    np.testing.assert_allclose(*(vtk_to_numpy(side.GetTCoords()) for side in (old, new)), atol=1e-5)
    assert vtk_to_numpy(back.GetCellData().GetArray("region")).tolist() == list(range(8))
    assert back.GetFieldData().GetAbstractArray("note").GetValue(0) == "left side"


@pytest.mark.parametrize("form", ["strips", "grid"])
def test_strips_and_unstructured_grids_are_surfaces(form, tmp_path):
    data = cylinder()
    for step in (vtkTriangleFilter(), vtkStripper() if form == "strips" else vtkAppendFilter()):
        step.SetInputData(data)
        step.Update()
        data = step.GetOutput()
    writer = vtkUnstructuredGridWriter if form == "grid" else None
    shape = homolog.read(saved_by_vtk(data, tmp_path / "a.vtk", writer=writer))
    assert face_areas(shape.vertices, shape.faces).sum() == pytest.approx(3 + 0.75 * 3**0.5, 1e-5)
    assert (np.linalg.det(shape.vertices[shape.faces]) > 0).all()  # wound outward


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("STRUCTURED_POINTS\nDIMENSIONS 2 2 2\n", "not a surface"),
        ("POLYDATA\nPOINTS 4 float\n0 0 0 1 0 0\n", "truncated"),
        ("POLYDATA\nPOINTS 1 float\n0 0 0\nPOLYGONS 1 4\n3 0 1 2\n", "out of range"),
        (
            "UNSTRUCTURED_GRID\nPOINTS 1 float\n0 0 0\nCELLS 1 5\n4 0 0 0 0\nCELL_TYPES 1\n10\n",
            "volume",
        ),
    ],
)
def test_what_is_no_vtk_surface_is_refused(body, cause, tmp_path):
    (tmp_path / "a.vtk").write_text(f"# vtk DataFile Version 3.0\n\nASCII\nDATASET {body}")
    with pytest.raises(homolog.InputError, match=f"a.vtk: .*{cause}"):
        homolog.read(tmp_path / "a.vtk")


@pytest.mark.parametrize(
    ("suffix", "settings"),
    [
        (".vtk", [("SetFileType", 1)]),
        (".vtk", [("SetFileType", 2)]),
        (".vtp", []),
        (".vtp", [("SetDataModeToAscii",)]),
    ],
)
def test_bits_and_unnamed_components_are_read(suffix, settings, tmp_path):
    data, mask, pair = cylinder(), vtkBitArray(), numpy_to_vtk(np.zeros((24, 2)), deep=True)
    pair.SetName("pair")
    pair.SetComponentName(1, "second")
    mask.SetName("mask")
    for row in range(24):
        mask.InsertNextValue(row % 5 == 0)
    for array in (pair, mask):
        data.GetPointData().AddArray(array)
    shape = homolog.read(saved_by_vtk(data, tmp_path / f"a{suffix}", *settings))
    assert np.flatnonzero(shape.properties["mask"]).tolist() == [0, 5, 10, 15, 20]
    homolog.write(tmp_path / f"b{suffix}", shape)
    assert by_vtk(tmp_path / f"b{suffix}").GetPointData().GetArray("mask").GetTuple1(5) == 1


def test_the_pieces_of_a_vtp_are_joined(tmp_path):
    writer = vtkXMLPolyDataWriter()
    writer.SetInputConnection((sphere := vtkSphereSource()).GetOutputPort())
    writer.SetNumberOfPieces(3)
    writer.SetFileName(str(tmp_path / "a.vtp"))
    assert writer.Write() and (tmp_path / "a.vtp").read_bytes().count(b"<Piece") == 3 and sphere
    shape, data = homolog.read(tmp_path / "a.vtp"), by_vtk(tmp_path / "a.vtp")
    np.testing.assert_array_equal(shape.vertices, vtk_to_numpy(data.GetPoints().GetData()))
    np.testing.assert_array_equal(
        shape.faces.ravel(), vtk_to_numpy(data.GetPolys().GetConnectivityArray())
    )
    np.testing.assert_array_equal(shape.normals, vtk_to_numpy(data.GetPointData().GetNormals()))
