"""A shape goes back into the file that it came from, and only what was changed differs."""

import pickle
import struct
from dataclasses import replace

import laspy
import numpy as np
import pytest
from format_samples import CASES, EXPECTED, FOLDER
from hypothesis import given, settings
from hypothesis import strategies as st
from known_maps import SHIFT, TURN, placed
from PIL import Image
from scipy.spatial.transform import Rotation

import homolog
from homolog.geometry.rigid import as_matrix
from homolog.geometry.sampling import face_areas
from homolog.io import deform_shape, move_shape, named_parts
from homolog.io.formats import companions_written

POSE = as_matrix(TURN, SHIFT)
POINTS = EXPECTED["vertices"].astype(float)
CUBE = """mtllib cube.mtl
o crate
v 0 0 0
v 1 0 0
v 1 1 0
v 0 1 0
v 0 0 1 1.0
v 1 0 1
v 1 1 1
v 0 1 1
vt 0 0
vt 1 0
vt 1 1
vt 0 1
vn 0 0 -1
vn 0 0 1
vn 0 -1 0
g lids
usemtl wood
s off
f 4/1/1 3/2/1 2/3/1 1/4/1
f -4/1/2 -3/2/2 -2/3/2 -1/4/2
g side
usemtl paint
f 1/1/3 2/2/3 6/3/3 5/4/3
l 3 7
"""
MATERIALS = """newmtl wood
Ns 40
map_Kd -s 0.5 0.5 1 C:\\art\\Maps\\wood.jpg
map_Bump -bm 2 maps/dents.png
newmtl paint
Kd 1 0 0
"""


def rows(table, start=""):
    return "".join(start + " ".join(f"{x:.9g}" for x in row) + "\n" for row in table)


def moved_copy(path, name=None, transform=POSE):
    out = path.parent / "out" / (name or f"moved{path.suffix}")
    assert homolog.write(out, move_shape(homolog.read(path), transform), file_rows=True) == []
    return out


def without(text, *keywords):
    return [line for line in text.splitlines() if line.split()[0] not in keywords]


@pytest.fixture
def cube(tmp_path):
    (tmp_path / "maps").mkdir()
    Image.new("RGB", (8, 8), "brown").save(tmp_path / "maps" / "wood.jpg")
    Image.new("RGB", (8, 8), "blue").save(tmp_path / "maps" / "dents.png")
    (tmp_path / "cube.mtl").write_text(MATERIALS)
    (tmp_path / "cube.obj").write_text(CUBE)
    return tmp_path / "cube.obj"


@pytest.mark.parametrize("name", [case["file"] for case in CASES if "error" not in case])
def test_every_sample_moves_and_loses_nothing(name, tmp_path):
    shape = pickle.loads(pickle.dumps(homolog.read(FOLDER / name)))  # as a worker gets it
    assert homolog.write(tmp_path / name, move_shape(shape, POSE), file_rows=True) == []
    back = homolog.read(tmp_path / name)
    atol = 1e-3 if name.startswith("las") else 1e-5
    np.testing.assert_allclose(back.vertices, placed(shape.vertices), rtol=0, atol=atol)
    for part in ("faces", "colors", "uv", "texture", "rows"):
        np.testing.assert_array_equal(getattr(back, part), getattr(shape, part), err_msg=part)
    if shape.normals is not None:
        np.testing.assert_allclose(back.normals, shape.normals @ TURN.T, atol=1e-5)
    np.testing.assert_equal(back.properties, shape.properties)


def test_a_moved_obj_differs_in_positions_and_normals_alone(cube):
    shape, out = homolog.read(cube), moved_copy(cube)
    assert without(out.read_text(), "v", "vn", "mtllib") == without(CUBE, "v", "vn", "mtllib")
    normals = [line.split()[1:] for line in out.read_text().splitlines() if line[:2] == "vn"]
    np.testing.assert_allclose(np.array(normals, float)[1], TURN[:, 2], atol=1e-9)
    assert out.with_suffix(".mtl").read_text() == MATERIALS.replace(
        "C:\\art\\Maps\\wood.jpg", "moved.jpg"
    ).replace("maps/dents.png", "moved.map1.png")
    assert {*out.parent.iterdir()} == {out, *companions_written(out, shape)}
    assert out.with_suffix(".jpg").read_bytes() == (cube.parent / "maps/wood.jpg").read_bytes()
    assert shape.notes[0].endswith("keeps: groups, lines, other texture maps")


def test_a_deformed_obj_keeps_its_quads_and_its_hard_edges(cube):
    shape = homolog.read(cube)
    sheared = shape.vertices + shape.vertices[:, :1] * [0, 0, 1]
    assert homolog.write(cube.with_name("b.obj"), deform_shape(shape, sheared)) == []
    lines = [line.split() for line in cube.with_name("b.obj").read_text().splitlines()]
    normals = np.array([line[1:] for line in lines if line[0] == "vn"], float)
    corners = np.array([[c.split("/") for c in line[1:]] for line in lines if line[0] == "f"], int)
    assert corners[..., 0].tolist() == [[4, 3, 2, 1], [5, 6, 7, 8], [1, 2, 6, 5]]
    expected = np.array([[1, 0, -1], [-1, 0, 1], [0, -(2**0.5), 0]]) / 2**0.5
    np.testing.assert_allclose(
        normals[corners[..., 2] - 1], expected[:, None].repeat(4, 1), atol=1e-12
    )
    assert [line[1] for line in lines if line[0] in ("g", "usemtl")] == [
        "lids",
        "wood",
        "side",
        "paint",
    ]


@pytest.mark.parametrize("suffix", [".obj", ".ply"])
def test_a_new_texture_cuts_only_the_polygons_that_a_seam_crosses(cube, suffix):
    shape = homolog.read(cube)
    uv = shape.vertices[shape.faces][..., :2] / 2
    uv[3] += 0.25
    painted = replace(shape, uv=uv, texture=np.full((4, 4, 3), 9, np.uint8))
    homolog.write(out := cube.with_name(f"b{suffix}"), painted)
    back = homolog.read(out)
    assert back.document.polygons.sizes.tolist() == [4, 3, 3, 4]
    np.testing.assert_array_equal(back.uv, uv)
    np.testing.assert_array_equal(back.texture, painted.texture)
    assert suffix == ".ply" or "g side" in out.read_text()


def test_another_format_keeps_the_polygons_if_it_can_and_names_the_rest(cube):
    shape = homolog.read(cube)
    for suffix in (".ply", ".off", ".vtp"):
        lost = homolog.write(cube.with_suffix(suffix), shape)
        assert {"groups", "lines", "materials"} <= {*lost} and "polygons" not in lost
        assert homolog.read(cube.with_suffix(suffix)).document.polygons.sizes.tolist() == [4] * 3
    assert "polygons" in homolog.write(cube.with_suffix(".glb"), shape)


def test_corners_that_lack_an_index_still_do(tmp_path):
    faces = "f 1/1/1 2/1/1 3/1/1\nf 1//1 3//1 4//1\nf 1/1 4/1 2/1\nf 2 4 3\n"
    (tmp_path / "a.obj").write_text(f"{rows(POINTS[:4], 'v ')}vt 0 0\nvn 0 0 1\n{faces}")
    shape = homolog.read(tmp_path / "a.obj")
    homolog.write(tmp_path / "b.obj", deform_shape(shape, shape.vertices**3))
    expected = "f 1/1/1 2/1/2 3/1/3\nf 1//1 3//3 4//4\nf 1/1 4/1 2/1\nf 2 4 3\n"
    assert (tmp_path / "b.obj").read_text().endswith(expected)


def test_groups_and_materials_name_their_vertices(cube):
    parts = {name: part.tolist() for name, part in named_parts(homolog.read(cube)).items()}
    whole, side = list(range(8)), [0, 1, 4, 5]
    assert parts == {"crate": whole, "lids": whole, "wood": whole, "side": side, "paint": side}


def test_a_shape_with_other_faces_is_written_as_it_is(cube):
    shape = homolog.read(cube)
    shape.faces[0] = shape.faces[0, ::-1]
    assert "groups" in homolog.write(cube.with_name("b.obj"), shape)
    np.testing.assert_array_equal(homolog.read(cube.with_name("b.obj")).faces, shape.faces)


@pytest.mark.parametrize("encoding", ["shift_jis", "gbk", "cp1251", "utf-8"])
def test_an_obj_s_names_keep_their_bytes(encoding, tmp_path):
    name = ("голова" if encoding == "cp1251" else "左耳先端").encode(encoding)
    (tmp_path / "a.obj").write_bytes(rows(np.eye(3), "v ").encode() + b"g %s\nf 1 2 3\n" % name)
    assert b"g %s\n" % name in moved_copy(tmp_path / "a.obj").read_bytes()


def test_a_material_s_scale_and_offset_reach_the_uvs(cube):
    cube.with_suffix(".mtl").write_text("newmtl wood\nmap_Kd -o 0.25 -s 0.5 2 /maps/dents.png\n")
    cube.write_text(CUBE.replace("paint", "wood"))
    uv = homolog.read(cube).uv.reshape(-1, 2)
    assert (uv.min(axis=0).tolist(), uv.max(axis=0).tolist()) == ([0.25, 0], [0.75, 2])


PLY = """ply
format ascii 1.0
comment made on Monday
obj_info num_cols 2
element vertex 5
property float quality
property float x
property float y
property float z
property float red
property float green
property float blue
property list uchar int seen_by
element face 2
property list uchar uint vertex_index
property uchar red
property float nx
property float ny
property float nz
element edge 1
property int vertex1
property int vertex2
element camera 1
property float view_px
property float view_py
property float view_pz
end_header
0.1 0 0 0 0.123 0.5 1.0 1 7
0.2 1 0 0 0.123 0.5 1.0 0
0.3 1 1 0 0.123 0.5 1.0 2 1 2
0.4 0 1 0 0.123 0.5 1.0 0
0.5 0 0 1 0.123 0.5 1.0 0
4 0 1 2 3 200 0 0 1
3 0 1 4 100 0 -1 0
0 4
0 0 5
"""


def test_a_moved_ply_keeps_its_other_elements(tmp_path):
    (tmp_path / "a.ply").write_text(PLY)
    assert "face colours" in homolog.read(tmp_path / "a.ply").notes[0]
    header, body = moved_copy(tmp_path / "a.ply").read_text().split("end_header\n")
    assert PLY.startswith(header)
    new, old = ([line.split() for line in text.splitlines()[-9:]] for text in (body, PLY))
    assert [row[:1] + row[4:] for row in new[:5]] == [row[:1] + row[4:] for row in old[:5]]
    assert (new[5][:6], new[6][:5], new[7]) == (old[5][:6], old[6][:5], old[7])
    np.testing.assert_allclose(np.array(new[5][6:], float), TURN[:, 2], atol=1e-9)
    np.testing.assert_allclose(np.array(new[8], float), placed(np.array([0, 0, 5])))


def splat_color(columns, direction):
    """Red, by the formula of the method's renderer, without its constant term."""
    x, y, z = direction
    xx, yy, zz = direction**2
    basis = [-0.4886025 * y, 0.4886025 * z, -0.4886025 * x, 1.0925484 * x * y, -1.0925484 * y * z]
    basis += [0.3153916 * (2 * zz - xx - yy), -1.0925484 * x * z, 0.5462742 * (xx - yy)]
    basis += [-0.5900436 * y * (3 * xx - yy), 2.8906114 * x * y * z]
    basis += [-0.4570458 * y * (4 * zz - xx - yy), 0.3731763 * z * (2 * zz - 3 * xx - 3 * yy)]
    basis += [-0.4570458 * x * (4 * zz - xx - yy), 1.4453057 * z * (xx - yy)]
    basis += [-0.5900436 * x * (xx - 3 * yy)]
    return [sum(b * columns[f"f_rest_{15 * c + n}"] for n, b in enumerate(basis)) for c in range(3)]


def test_splats_look_the_same_after_a_move(tmp_path):
    names = [
        f"{name}_{n}" for name, k in (("f_rest", 45), ("scale", 3), ("rot", 4)) for n in range(k)
    ]
    old = dict(
        zip(names, np.random.default_rng(0).normal(size=(52, 200)).astype("f4"), strict=True)
    )
    homolog.write(tmp_path / "a.ply", homolog.Shape(POINTS, properties=old))
    out = moved_copy(tmp_path / "a.ply", transform=as_matrix(2 * TURN, 1.0))
    new, view = homolog.read(out).properties, np.array([0.48, -0.6, 0.64])
    assert b"double" not in out.read_bytes().partition(b"end_header")[0]
    np.testing.assert_allclose(splat_color(new, TURN @ view), splat_color(old, view), atol=1e-4)
    turns = [
        Rotation.from_quat(np.column_stack([c[f"rot_{n}"] for n in (1, 2, 3, 0)]))
        for c in (old, new)
    ]
    np.testing.assert_allclose(turns[1].as_matrix(), TURN @ turns[0].as_matrix(), atol=1e-5)
    np.testing.assert_allclose(new["scale_1"] - old["scale_1"], np.log(2), atol=1e-5)


def test_a_moved_pcd_keeps_its_grid_fields_and_viewpoint(tmp_path):
    records = np.zeros(200, [("xyz", "<f4", 3), ("rgba", "<u4"), ("fpfh", "<f4", 5)])
    records["xyz"], records["rgba"], records["fpfh"] = POINTS, 0x80102030 + np.arange(200), 0.5
    records["xyz"][7] = np.nan
    layout = "FIELDS x y z rgba fpfh\nSIZE 4 4 4 4 4\nTYPE F F F U F\n"
    layout += "COUNT 1 1 1 1 5\nWIDTH 20\nHEIGHT 10\n"
    header = f"VERSION 0.7\n{layout}VIEWPOINT 1 2 3 1 0 0 0\nPOINTS 200\nDATA binary\n"
    (tmp_path / "a.pcd").write_bytes(header.encode() + records.tobytes())
    out = moved_copy(tmp_path / "a.pcd", transform=as_matrix(TURN, 1.0))
    header, _, body = out.read_bytes().partition(b"DATA binary\n")
    assert layout in header.decode()
    viewpoint = np.array(header.split(b"VIEWPOINT")[1].split()[:7], float)
    np.testing.assert_allclose(viewpoint[:3], TURN @ [1, 2, 3] + 1)
    np.testing.assert_allclose(Rotation.from_quat(np.roll(viewpoint[3:], -1)).as_matrix(), TURN)
    back = np.frombuffer(body, records.dtype)
    np.testing.assert_array_equal(back[["rgba", "fpfh"]], records[["rgba", "fpfh"]])


@pytest.mark.parametrize(("scale", "step"), [(1, 0.001), (0.001, 1e-6), (1 / 0.3048, 0.001)])
def test_a_moved_laz_keeps_its_grid_and_its_extra_dimensions(scale, step, tmp_path):
    data = laspy.create(point_format=1, file_version="1.4")
    data.header.scales = [0.001] * 3
    names = {"NormalX": "f4", "NormalY": "f4", "NormalZ": "f4", "Pulse width": "u2", "echo": "3u1"}
    data.add_extra_dims([laspy.ExtraBytesParams(*item) for item in names.items()])
    data.xyz, data["NormalZ"], data["Pulse width"] = 50 * POINTS, np.ones(200), np.arange(200)
    data["echo"] = np.full((200, 3), 7)
    data.write(tmp_path / "a.laz")
    back = laspy.read(moved_copy(tmp_path / "a.laz", transform=as_matrix(scale * TURN, 4e5)))
    np.testing.assert_allclose(back.header.scales, step)
    np.testing.assert_allclose(back.xyz, scale * data.xyz @ TURN.T + 4e5, rtol=0, atol=step)
    assert list(back.point_format.extra_dimension_names) == list(names)
    np.testing.assert_allclose([back[name][5] for name in list(names)[:3]], TURN[:, 2], atol=1e-6)
    assert (back["Pulse width"][5], back["echo"][5].tolist()) == (5, [7, 7, 7])


def test_a_moved_stl_keeps_its_colours_and_its_solids(tmp_path):
    facet = struct.pack("<12fH", 0, 0, 1, 0, 0, 0, 90, 0, 0, 0, 90, 0, 0x801F)
    (tmp_path / "a.stl").write_bytes(b"UNITS=mm".ljust(80) + struct.pack("<I", 1) + facet)
    assert "face colours" in homolog.read(tmp_path / "a.stl").notes[0]
    data = moved_copy(tmp_path / "a.stl").read_bytes()
    assert (data[:8], data[-2:], len(data)) == (b"UNITS=mm", facet[-2:], 134)
    facet = f"facet normal 0 0 1\nouter loop\n{rows(np.eye(3), 'vertex ')}endloop\nendfacet\n"
    text = "".join(f"solid {name}\n{facet}endsolid {name}\n" for name in ("Inlet", "solid wall"))
    (tmp_path / "b.stl").write_text(text)
    kept = without(moved_copy(tmp_path / "b.stl").read_text(), "vertex", "facet")
    assert kept == without(text, "vertex", "facet")


def test_a_moved_off_keeps_its_face_colours(tmp_path):
    (tmp_path / "a.off").write_text(f"OFF\n4 1 0\n{rows(POINTS[:4])}4 0 1 2 3 255 0 0\n")
    assert "face colours" in homolog.read(tmp_path / "a.off").notes[0]
    assert moved_copy(tmp_path / "a.off").read_text().endswith("\n4 0 1 2 3 255 0 0\n")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.pts", "3\n1.5 0.0 0.0 -800 1 2 3\n0.0 1.5 0.0 -700 4 5 6\n0.0 0.0 1.5 12 7 8 9\n"),
        ("a.csv", "Site 4\nId;North;East;H (m)\np1;1,5;0,0;0,0\np2;0,0;1,5;0,0\np3;0,0;0,0;1,5\n"),
    ],
)
def test_a_moved_table_keeps_its_titles_and_its_order_of_columns(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    out = moved_copy(tmp_path / name, transform=as_matrix(2 * np.eye(3)))
    assert out.read_text() == text.replace("1.5", "3.0").replace("1,5", "3,0")


def test_a_moved_array_keeps_its_columns(tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([POINTS, EXPECTED["normals"], np.arange(200)]))
    expected = np.column_stack([placed(POINTS), EXPECTED["normals"] @ TURN.T, np.arange(200)])
    np.testing.assert_allclose(np.load(moved_copy(tmp_path / "a.npy")), expected, atol=1e-12)


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    heights=st.lists(st.integers(1, 5), min_size=2, max_size=8),
    start=st.integers(0, 20),
    way=st.sampled_from([1, -1]),
)
def test_a_concave_polygon_keeps_its_area_and_its_side(tmp_path_factory, heights, start, way):
    tops = [(x + step, h, 0) for x, h in enumerate(heights) for step in (0, 1)]
    outline = np.roll([(0, 0, 0), (len(heights), 0, 0), *tops[::-1]], start, axis=0)[::way]
    path = tmp_path_factory.getbasetemp() / "comb.obj"
    path.write_text(rows(outline, "v ") + rows([np.arange(len(outline)) + 1], "f "))
    shape = homolog.read(path)
    assert face_areas(shape.vertices, shape.faces).sum() == pytest.approx(sum(heights))
    first, second, third = shape.vertices[shape.faces.T]
    assert (way * np.cross(second - first, third - first)[:, 2] >= 0).all()


@pytest.mark.parametrize("suffix", [".ply", ".xyz", ".npy"])
def test_lost_precision_is_named(suffix, tmp_path):
    def notes(points):
        homolog.write(tmp_path / f"a{suffix}", points)
        return " ".join(homolog.read(tmp_path / f"a{suffix}").notes)

    far = 30 * POINTS + [512_345, 5_412_345, 310]
    assert "precision" in notes(far.astype("f4")) and "steps of 0.5" in notes(far.astype("f4"))
    assert not notes(far) + notes(far.round()) + notes((30 * POINTS + 100).astype("f4"))


def test_fbx_gets_a_way_out(tmp_path):
    (tmp_path / "a.FBX").write_bytes(b"Kaydara FBX Binary")
    with pytest.raises(homolog.InputError, match=r"a.FBX: FBX .* \.glb.*Blender"):
        homolog.read(tmp_path / "a.FBX")


def test_a_ply_s_triangle_strips_are_faces(tmp_path):
    header = "ply\nformat ascii 1.0\nelement vertex 4\n" + "".join(
        f"property float {a}\n" for a in "xyz"
    )
    strips = "element tristrips 1\nproperty list int int vertex_indices\nend_header\n"
    (tmp_path / "a.ply").write_text(header + strips + rows(POINTS[:4]) + "9 0 1 2 3 3 -1 2 1 0\n")
    faces = homolog.read(moved_copy(tmp_path / "a.ply")).faces
    assert faces.tolist() == [[0, 1, 2], [2, 1, 3], [2, 1, 0]]
