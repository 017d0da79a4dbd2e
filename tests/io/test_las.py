"""LAS files mean what their specification says, to other programs too."""

import json
import shutil
import struct
import subprocess
import sys
from dataclasses import replace

import laspy
import numpy as np
import pyproj
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from known_maps import SHIFT, TURN, placed

import homolog
from homolog.geometry.rigid import as_matrix
from homolog.io import move_shape
from homolog.io.crs import axis_metres
from homolog.io.merged import write_merged

POSE = as_matrix(TURN, SHIFT)
POINTS = np.random.default_rng(0).uniform(0, 50, (40, 3)).round(3)
UTM_KEYS = {1024: 1, 3072: 32632}


def survey(path, layout, keys=None, wkt=None, extras=(), **columns):
    version = "1.4" if layout > 5 else "1.3" if layout > 3 else "1.2"
    data = laspy.create(point_format=layout, file_version=version)
    data.header.scales = [0.001] * 3
    if keys:
        words = [1, 1, 0, len(keys), *(w for key, code in keys.items() for w in (key, 0, 1, code))]
        record = struct.pack(f"<{len(words)}H", *words)
        data.header.vlrs.append(laspy.VLR("LASF_Projection", 34735, "", record))
    if wkt:
        data.header.add_crs(pyproj.CRS(wkt))
    data.add_extra_dims(list(extras))
    data.xyz = POINTS
    for name, values in columns.items():
        data[name] = np.resize(values, len(POINTS))
    data.write(path)
    return path


def rewritten(path, shape):
    homolog.write(path, shape)
    return laspy.read(path)


@pytest.mark.parametrize("layout", range(11))
@settings(max_examples=3, deadline=None, derandomize=True, database=None)
@given(seed=st.integers(0, 2**32), suffix=st.sampled_from([".las", ".laz"]))
def test_every_field_of_every_point_format_survives_a_move(tmp_path_factory, layout, seed, suffix):
    rng, folder, columns = np.random.default_rng(seed), tmp_path_factory.getbasetemp(), {}
    for field in laspy.PointFormat(layout).dimensions[3:]:
        if field.dtype is not None and field.dtype.kind == "f":
            columns[field.name] = rng.normal(size=40).astype(field.dtype)
        else:
            kind = field.dtype or np.uint8
            columns[field.name] = rng.integers(field.min, field.max, 40, kind, endpoint=True)
    shape = homolog.read(survey(folder / "fields.las", layout, **columns))
    if layout >= 9 and suffix == ".laz":
        with pytest.raises(homolog.InputError, match="waveform fields"):
            homolog.write(folder / "moved.laz", shape)
        suffix = ".las"
    back = rewritten(folder / f"moved{suffix}", move_shape(shape, as_matrix(np.eye(3), SHIFT)))
    assert back.header.point_format.id == layout and not list(back.point_format.extra_dimensions)
    np.testing.assert_allclose(back.xyz, POINTS + SHIFT, rtol=0, atol=1e-3)
    for name, column in columns.items():
        np.testing.assert_array_equal(back[name], column, err_msg=name)


def test_withheld_points_are_no_part_of_the_shape_but_move_with_it(tmp_path):
    shape = homolog.read(survey(tmp_path / "a.las", 6, withheld=[0, 0, 0, 1]))
    assert (len(shape.vertices), shape.dropped) == (30, 10) and "withheld" in shape.notes[0]
    np.testing.assert_allclose(shape.vertices, POINTS[shape.rows])
    moved = move_shape(shape, POSE)
    moved.properties["change"] = np.ones(30)
    back = rewritten(tmp_path / "b.las", moved)
    np.testing.assert_allclose(back.xyz, placed(POINTS), rtol=0, atol=1e-3)
    np.testing.assert_array_equal(np.isnan(back["change"]), np.array(back.withheld, bool))


@pytest.mark.parametrize(
    ("declared", "unit", "metres"),
    [
        ({"keys": UTM_KEYS}, "m", [1, 1, 1]),
        ({"keys": {1024: 1, 3072: 2263}}, "us-ft", [1200 / 3937] * 3),
        ({"keys": UTM_KEYS | {4096: 5703, 4099: 9002}}, "m", [1, 1, 0.3048]),
        ({"keys": {1024: 1, 2048: 4326, 3072: 32767, 3076: 9002}}, "ft", [0.3048] * 3),
        ({"wkt": "EPSG:26911+6360"}, "m", [1, 1, 1200 / 3937]),
    ],
)
def test_the_declared_units_are_found(declared, unit, metres, tmp_path):
    shape = homolog.read(survey(tmp_path / "a.las", 6 if "wkt" in declared else 1, **declared))
    assert shape.unit == unit
    np.testing.assert_allclose(axis_metres(shape), metres)
    assert any("heights" in note for note in shape.notes) == (metres[0] != metres[2])


@pytest.mark.parametrize("declared", [{"keys": {1024: 2, 2048: 4326}}, {"wkt": "EPSG:4979"}])
def test_degrees_are_refused(declared, tmp_path):
    with pytest.raises(homolog.InputError, match=r"a.las: .*latitude.*project it"):
        homolog.read(survey(tmp_path / "a.las", 6 if "wkt" in declared else 1, **declared))


@pytest.fixture
def outputs(tmp_path):
    """Files that were written here, each with its version, its kind of record and its system."""
    old = homolog.read(survey(tmp_path / "old.las", 1, UTM_KEYS, scan_angle_rank=[-12, 3]))
    new = homolog.read(survey(tmp_path / "new.las", 6, wkt="EPSG:25833", classification=64))
    made = {
        "fresh.laz": (homolog.Shape(POINTS), "1.4", [], None),
        "new_into_old.las": (move_shape(new, POSE, old), "1.4", [2112], 32632),
        "old_into_new.las": (move_shape(old, POSE, new), "1.2", [34735], 25833),
        "declared.las": (homolog.Shape(POINTS, crs=new.crs), "1.4", [2112], 25833),
    }
    for name, (shape, *_) in made.items():
        homolog.write(tmp_path / name, shape)
    write_merged(tmp_path / "merged.laz", [old, new])
    made["merged.laz"] = None, "1.4", [2112], 32632
    return {tmp_path / name: expected for name, (_, *expected) in made.items()}


def test_every_header_is_valid_for_its_version(outputs):
    for path, (version, records, code) in outputs.items():
        header = laspy.read(path).header
        found = [each.record_id for each in header.vlrs if each.user_id == "LASF_Projection"]
        assert (str(header.version), found) == (version, records), path
        assert header.global_encoding.wkt == (header.point_format.id >= 6)
        assert code is None or header.parse_crs().to_epsg() == code


@pytest.mark.skipif(not shutil.which("pdal"), reason="needs PDAL, which conda-forge has")
def test_pdal_finds_the_points_and_their_system(outputs):
    for path, (_, _, code) in outputs.items():
        run = subprocess.run(["pdal", "info", "--all", path], capture_output=True, text=True)
        assert (run.returncode, run.stderr) == (0, ""), path
        found, points = json.loads(run.stdout), homolog.read(path).vertices
        figures = {each["name"]: each for each in found["stats"]["statistic"]}
        assert figures["X"]["count"] == len(points)
        np.testing.assert_allclose([figures[a]["maximum"] for a in "XYZ"], points.max(axis=0))
        assert code is None or pyproj.CRS(found["metadata"]["srs"]["wkt"]).to_epsg() == code


def test_the_system_goes_into_e57_and_is_named_where_it_is_lost(tmp_path):
    shape = homolog.read(survey(tmp_path / "a.las", 1, UTM_KEYS))
    assert "coordinate system" not in homolog.write(tmp_path / "a.e57", shape)
    assert pyproj.CRS(homolog.read(tmp_path / "a.e57").crs).to_epsg() == 32632
    assert homolog.write(tmp_path / "a.ply", shape) == ["coordinate system"]


def test_new_points_are_first_returns(tmp_path):
    back = rewritten(tmp_path / "a.las", homolog.Shape(POINTS))
    assert back.header.number_of_points_by_return[0] == 40 == np.sum(back.number_of_returns)


def test_a_merge_of_point_formats_keeps_the_standard_fields(tmp_path):
    files = [
        survey(tmp_path / "a.las", 0, scan_angle_rank=-12, classification=2),
        survey(tmp_path / "b.las", 3, gps_time=5.5, red=5140, classification=3),
        survey(tmp_path / "c.las", 6, scan_angle=250, gps_time=7.25, classification=64),
    ]
    assert write_merged(tmp_path / "all.las", map(homolog.read, files)) == []
    back = laspy.read(tmp_path / "all.las")[::40]
    assert back.point_format.id == 7
    assert list(back.point_format.extra_dimension_names) == ["has_color"]
    assert (back.classification.tolist(), back.scan_angle.tolist()) == ([2, 3, 64], [-2000, 0, 250])
    np.testing.assert_array_equal(back.gps_time, [np.nan, 5.5, 7.25])
    assert (back.red[1], back["has_color"].tolist()) == (5140, [0, 1, 0])


@pytest.mark.parametrize("name", ["Intensity", "XY", "x", "r", "nir", "intensity", "Pulse width"])
def test_an_extra_dimension_keeps_its_name_and_values(name, tmp_path):
    extra = laspy.ExtraBytesParams("q" * len(name), "u4")
    path = survey(tmp_path / "a.las", 1, extras=[extra], **{extra.name: 70000})
    entry = b"\0".join([name.encode(), b"\0" * (31 - len(name))])
    path.write_bytes(path.read_bytes().replace(extra.name.encode().ljust(32, b"\0"), entry, 1))
    homolog.write(tmp_path / "b.las", move_shape(homolog.read(path), POSE))
    assert entry in (tmp_path / "b.las").read_bytes()
    *_, (key, column) = homolog.read(tmp_path / "b.las").properties.items()
    assert key.removeprefix("extra ") == name and (column == 70000).all()


def test_the_value_for_no_data_is_a_gap(tmp_path):
    extra = laspy.ExtraBytesParams("depth", "i2", no_data=[-9999])
    shape = homolog.read(survey(tmp_path / "a.las", 6, extras=[extra], depth=[4, -9999]))
    np.testing.assert_array_equal(shape.properties["depth"][:2], [4, np.nan])
    homolog.write(tmp_path / "b.las", move_shape(shape, POSE))
    assert laspy.read(tmp_path / "b.las")["depth"][:2].tolist() == [4, -9999]
    assert np.isnan(homolog.read(tmp_path / "b.las").properties["depth"][1])


def test_the_first_version_can_take_colours(tmp_path):
    data = survey(tmp_path / "a.las", 1).read_bytes()
    (tmp_path / "a.las").write_bytes(data[:25] + b"\0" + data[26:])
    shape = replace(homolog.read(tmp_path / "a.las"), colors=np.full((40, 3), 20, np.uint8))
    back = rewritten(tmp_path / "b.las", shape)
    assert (str(back.header.version), back.point_format.id, back.red[0]) == ("1.2", 3, 5140)


def test_a_laz_without_chunks_is_read(tmp_path):
    data = bytearray(survey(tmp_path / "a.laz", 1).read_bytes())
    record, (start,) = data.index(b"laszip encoded") + 52, struct.unpack_from("<I", data, 96)
    (table,) = struct.unpack_from("<Q", data, start)
    struct.pack_into("<H", data, record, 1)
    struct.pack_into("<I", data, record + 12, 2**32 - 1)
    (tmp_path / "a.laz").write_bytes(data[:start] + data[start + 8 : table])
    np.testing.assert_allclose(homolog.read(tmp_path / "a.laz").vertices, POINTS)


@pytest.mark.skipif(sys.platform == "win32", reason="limits the size of files as POSIX does")
def test_a_laz_that_finds_no_room_is_one_error(tmp_path):
    import resource

    points, limits = (
        np.random.default_rng(0).random((20_000, 3)),
        resource.getrlimit(resource.RLIMIT_FSIZE),
    )
    homolog.write(tmp_path / "a.laz", points[:9])  # so that nothing is imported under the limit
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        with pytest.raises(homolog.InputError, match=r"b.laz: cannot write it: File too large"):
            homolog.write(tmp_path / "b.laz", points)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.name for path in tmp_path.iterdir()] == ["a.laz"]
