"""What is written reads back the same."""

import sys
from dataclasses import replace

import laspy
import numpy as np
import pytest
import trimesh
from format_samples import EXPECTED, FOLDER
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import homolog
from homolog.io.formats import FORMATS
from homolog.io.las import in_frame_of

ROUNDED = (".stl", ".pcd", ".glb", ".gltf", ".las", ".laz", ".ptx")
EXACT = [suffix for suffix in FORMATS if suffix not in (*ROUNDED, ".3mf")]


@pytest.fixture(scope="module")
def full():
    shape = homolog.read(FOLDER / "obj_uv_seam.obj")
    rng = np.random.default_rng(0)
    return replace(
        shape,
        vertices=shape.vertices + rng.normal(0, 0.01, (200, 3)) + [512_345.0, 5_412_345.0, 321.0],
        colors=EXPECTED["colors"],
        normals=EXPECTED["normals"].astype(float),
        properties={"quality": rng.random(200), "part": np.arange(200) % 7},
    )


@pytest.mark.parametrize("suffix", [suffix for suffix in FORMATS if suffix != ".stl"])
def test_a_format_keeps_all_that_it_holds_and_names_the_rest(full, suffix, tmp_path):
    path = tmp_path / f"a b#1{suffix}"
    lost = homolog.write(path, full)
    back = homolog.read(path)
    atol = 0 if suffix in EXACT else 1e-5
    np.testing.assert_allclose(back.vertices, full.vertices, rtol=0, atol=atol)
    for part in ("faces", "colors", "normals", "uv", "texture"):
        if part in lost:
            assert getattr(back, part) is None
        else:
            np.testing.assert_allclose(getattr(back, part), getattr(full, part), atol=1e-6)
    for name, column in full.properties.items():
        assert (name in back.properties) == (name not in lost)
        if name not in lost:
            np.testing.assert_allclose(back.properties[name], column, rtol=1e-6)


@pytest.mark.parametrize("offset", [0, 5_412_345.1])
def test_stl_keeps_every_triangle_exactly(offset, tmp_path):
    vertices, faces = EXPECTED["vertices"].astype(float) + offset, EXPECTED["faces"]
    homolog.write(tmp_path / "a.stl", (vertices, faces))
    back = homolog.read(tmp_path / "a.stl")
    np.testing.assert_array_equal(back.vertices[back.faces], vertices[faces])


@settings(max_examples=60, deadline=None, derandomize=True, database=None)
@given(
    suffix=st.sampled_from(EXACT),
    points=arrays(float, st.tuples(st.integers(4, 9), st.just(3)), elements=st.floats(-1e20, 1e20)),
)
def test_any_coordinates_come_back_exactly(tmp_path_factory, suffix, points):
    path = tmp_path_factory.getbasetemp() / f"any{suffix}"
    homolog.write(path, points)
    np.testing.assert_array_equal(homolog.read(path).vertices, points)


@pytest.mark.parametrize(
    "suffix", [name for name, kind in FORMATS.items() if "colors" in kind.holds]
)
@settings(max_examples=4, deadline=None, derandomize=True, database=None)
@given(top=st.sampled_from([256, 2, 40]), seed=st.integers(0, 2**32))
def test_any_colours_come_back_exactly(tmp_path_factory, suffix, top, seed):
    """Dark ones too, which a reader might take for shares of 1 or for 8 bits of 16."""
    colors = np.random.default_rng(seed).permutation(600).reshape(200, 3) % top
    path = tmp_path_factory.getbasetemp() / f"colors{suffix}"
    homolog.write(path, homolog.Shape(EXPECTED["vertices"], EXPECTED["faces"], colors))
    np.testing.assert_array_equal(homolog.read(path).colors, colors)


@pytest.mark.parametrize(("offset", "binary"), [(0.1, True), (5_412_345.1, False)])
@pytest.mark.parametrize("suffix", [".stl", ".pcd"])
def test_a_new_file_is_binary_unless_float32_would_spoil_it(suffix, offset, binary, tmp_path):
    vertices = EXPECTED["vertices"].astype(float) + offset
    homolog.write(tmp_path / f"a{suffix}", (vertices, EXPECTED["faces"]))
    assert (tmp_path / f"a{suffix}").read_bytes().isascii() != binary
    found = homolog.read(tmp_path / f"a{suffix}").vertices
    np.testing.assert_allclose(found.min(axis=0), vertices.min(axis=0), rtol=0, atol=1e-5)


@pytest.mark.parametrize("suffix", [".obj", ".glb"])
def test_another_reader_finds_the_texture(suffix, tmp_path):
    shape = homolog.read(FOLDER / "obj_uv_seam.obj")
    homolog.write(tmp_path / f"my cow{suffix}", shape)
    mesh = trimesh.load(tmp_path / f"my cow{suffix}", force="mesh", process=False)
    seen = homolog.prepare(mesh).shape
    np.testing.assert_allclose(seen.vertices[seen.faces], shape.vertices[shape.faces])
    np.testing.assert_allclose(seen.uv, shape.uv, atol=1e-6)
    np.testing.assert_array_equal(seen.texture[..., :3], shape.texture[..., :3])


def test_similar_names_do_not_share_an_image(tmp_path):
    shape = homolog.read(FOLDER / "obj_uv_seam.obj")
    homolog.write(tmp_path / "a b.obj", shape)
    homolog.write(tmp_path / "a_b.obj", replace(shape, texture=255 - shape.texture))
    np.testing.assert_array_equal(homolog.read(tmp_path / "a b.obj").texture, shape.texture)


@pytest.mark.parametrize(
    "suffix", [".ply", ".pcd", ".xyz", ".csv", ".obj", ".off", ".npy", ".vtp", ".e57", ".ptx"]
)
def test_file_rows_keep_their_numbers(suffix, tmp_path):
    shape = homolog.read(FOLDER / "pcd_organised_binary.pcd")
    homolog.write(tmp_path / f"a{suffix}", shape, file_rows=True)
    back = homolog.read(tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(back.rows, np.flatnonzero(EXPECTED["grid_valid"]))
    np.testing.assert_allclose(back.vertices, shape.vertices, rtol=1e-14)


def surveyed(path, system):
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = [0.001] * 3, [500_000, 5_400_000, 0]
    header.vlrs.append(laspy.vlrs.known.WktCoordinateSystemVlr(system))
    points = laspy.LasData(header)
    points.x, points.y, points.z = (EXPECTED["vertices"].astype(float) + header.offsets).T
    points.classification, points.gps_time = np.arange(200) % 20, np.arange(200) + 0.123456789
    points.write(path)
    return homolog.read(path)


@pytest.mark.parametrize("suffix", [".las", ".laz"])
def test_las_keeps_its_coordinate_system_and_fields(suffix, tmp_path):
    shape = surveyed(tmp_path / "a.las", 'PROJCS["zone 32"]')
    far = replace(shape, vertices=shape.vertices + np.array([3e6, 0.00012, 0]))
    homolog.write(tmp_path / f"b{suffix}", far)
    back = laspy.read(tmp_path / f"b{suffix}")
    assert back.header.vlrs[0].string == 'PROJCS["zone 32"]'
    np.testing.assert_allclose(back.xyz, far.vertices, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(back.classification, np.arange(200) % 20)
    np.testing.assert_array_equal(back.gps_time, np.arange(200) + 0.123456789)


def test_moved_points_take_the_target_s_coordinate_system(tmp_path):
    source, target = (surveyed(tmp_path / f"{n}.las", f'PROJCS["{n}"]') for n in "ab")
    header = in_frame_of(source.las_header, target.las_header)
    assert [record.string for record in header.vlrs] == ['PROJCS["b"]']
    assert source.las_header.vlrs[0].string == 'PROJCS["a"]'


def test_las_without_its_extra_gives_the_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "laspy", None)
    with pytest.raises(homolog.InputError, match=r'las_1_2_offset.*pip install "laspy\[lazrs\]"'):
        homolog.read(FOLDER / "las_1_2_offset.las")
