"""Files of several scans, and one cloud made of many."""

import sys
import tracemalloc

import laspy
import numpy as np
import pye57
import pytest
from format_samples import EXPECTED, FOLDER
from known_maps import SHIFT, TURN, placed
from scipy.spatial.transform import Rotation

import homolog
from homolog.geometry.rigid import as_matrix
from homolog.io import move_shape
from homolog.io.e57 import nodes
from homolog.io.merged import write_merged
from homolog.io.scans import read_scans

POSE = as_matrix(TURN, SHIFT)
POINTS, COLORS = EXPECTED["vertices"].astype(float), EXPECTED["colors"]
INTENSITY = np.linspace(0, 1, 200)
SEEN = np.arange(200) != 3


def e57_file(path):
    fields = dict(zip(("cartesianX", "cartesianY", "cartesianZ"), POINTS.T, strict=True))
    fields |= dict(zip(("colorRed", "colorGreen", "colorBlue"), COLORS.T, strict=True))
    fields |= {"intensity": INTENSITY, "cartesianInvalidState": 2 * (~SEEN).astype(np.int8)}
    with pye57.E57(str(path), "w") as file:
        file.write_scan_raw(fields, name="hall")
        turn = np.roll(Rotation.from_matrix(TURN).as_quat(), 1)
        file.write_scan_raw(fields, name="stairs", rotation=turn, translation=SHIFT)


def ptx_file(path):
    def lines(table):
        return "".join(" ".join(f"{x:.12g}" for x in row) + "\r\n" for row in table)

    table = np.column_stack([POINTS * SEEN[:, None], INTENSITY, COLORS]).tolist()
    table[3] = table[3][:4]
    scans = [
        f"20\r\n10\r\n{lines(pose[:3, [3, 0, 1, 2]].T)}{lines(pose.T)}{lines(table)}"
        for pose in (np.eye(4), POSE)
    ]
    path.write_bytes("".join(scans).encode())


@pytest.fixture(params=[".e57", ".ptx"])
def two_scans(request, tmp_path):
    path = tmp_path / f"site{request.param}"
    {".e57": e57_file, ".ptx": ptx_file}[request.param](path)
    return path


def test_each_scan_comes_in_its_own_frame_with_its_pose(two_scans):
    first, second = read_scans(two_scans)
    names = ["hall", "stairs"] if two_scans.suffix == ".e57" else ["site_0", "site_1"]
    assert [first.name, second.name] == names
    np.testing.assert_allclose([first.pose, second.pose], [np.eye(4), POSE], atol=1e-9)
    np.testing.assert_allclose(second.shape.vertices, POINTS[SEEN], atol=1e-9)
    np.testing.assert_array_equal(second.shape.colors, COLORS[SEEN])
    np.testing.assert_allclose(second.shape.properties["intensity"], INTENSITY[SEEN], atol=1e-7)


def test_read_joins_the_scans_and_a_move_changes_their_poses(two_scans):
    shape = homolog.read(two_scans)
    np.testing.assert_allclose(
        shape.vertices, np.vstack([POINTS[SEEN], placed(POINTS[SEEN])]), atol=1e-8
    )
    assert np.bincount(shape.properties["scan"]).tolist() == [199, 199]
    out = two_scans.with_stem("moved")
    assert homolog.write(out, move_shape(shape, POSE), file_rows=True) == []
    scans = list(read_scans(out))
    np.testing.assert_allclose([scan.pose for scan in scans], [POSE, POSE @ POSE], atol=1e-9)
    np.testing.assert_allclose(scans[1].shape.vertices, POINTS[SEEN], atol=1e-8)
    assert scans[1].shape.row_count == 200
    if out.suffix == ".ptx":
        assert out.read_text().startswith("20\n10\n")
    else:
        with pye57.E57(str(out)) as file:
            assert file.get_header(1)["name"].value() == "stairs"
            np.testing.assert_allclose(file.read_scan(0)["cartesianY"], placed(POINTS[SEEN])[:, 1])


def test_a_cut_file_is_refused(two_scans):
    two_scans.write_bytes(two_scans.read_bytes()[:-1500])
    with pytest.raises(homolog.InputError, match=r"site.*(truncated|incomplete)"):
        homolog.read(two_scans)


def test_an_e57_in_angles_with_deep_colours(tmp_path):
    fields = {"sphericalRange": [2, 3, 1], "sphericalAzimuth": [np.pi / 2, 0, 0]}
    fields |= {"sphericalElevation": [0, np.pi / 2, 0], "sphericalInvalidState": [0, 0, 1]}
    fields |= {f"color{name}": [65535, 257, 0] for name in ("Red", "Green", "Blue")}
    e57, arrays = pye57.libe57, {name: np.array(v, float) for name, v in fields.items()}
    with pye57.E57(str(tmp_path / "a.e57"), "w") as holder:
        file, buffers = holder.image_file, e57.VectorSourceDestBuffer()
        scan, prototype = e57.StructureNode(file), e57.StructureNode(file)
        for name, array in arrays.items():
            whole = name.startswith("color") or name.endswith("State")
            prototype.set(
                name, e57.IntegerNode(file, 0, 0, 65535) if whole else e57.FloatNode(file, 0.0)
            )
            buffers.append(e57.SourceDestBuffer(file, name, array, 3, True, True))
        points = e57.CompressedVectorNode(file, prototype, e57.VectorNode(file, True))
        scan.set("points", points)
        holder.data3d.append(scan)
        writer = points.writer(buffers)
        writer.write(3)
        writer.close()
    ((_, shape, pose),) = read_scans(tmp_path / "a.e57")
    np.testing.assert_allclose(shape.vertices, [[0, 2, 0], [0, 0, 3]], atol=1e-12)
    assert (shape.colors[:, 0].tolist(), pose) == ([255, 1], None)


def test_any_other_file_is_one_scan():
    ((name, shape, pose),) = read_scans(FOLDER / "ply_little.ply")
    assert (name, len(shape.vertices), pose) == ("ply_little", 200, None)


def test_e57_without_its_extra_gives_the_install_line(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pye57", None)
    (tmp_path / "a.e57").write_bytes(b"ASTM-E57")
    with pytest.raises(homolog.InputError, match="pip install pye57"):
        homolog.read(tmp_path / "a.e57")


@pytest.mark.parametrize("suffix", [".ply", ".pcd", ".laz", ".csv", ".e57", ".ptx", ".vtp"])
@pytest.mark.parametrize("offset", [0, 5e6])
def test_a_merged_cloud_has_the_columns_of_all_its_parts(suffix, offset, tmp_path):
    parts = [
        homolog.Shape(POINTS + offset, colors=COLORS, properties={"scan": np.zeros(200, int)}),
        homolog.Shape(
            placed(POINTS) + offset, properties={"scan": np.ones(200, int), "intensity": INTENSITY}
        ),
    ]
    assert write_merged(tmp_path / "new" / f"a{suffix}", iter(parts)) == []
    back = homolog.read(tmp_path / "new" / f"a{suffix}")
    np.testing.assert_allclose(
        back.vertices - offset, np.vstack([POINTS, placed(POINTS)]), atol=1e-5
    )
    np.testing.assert_array_equal(back.colors, np.vstack([COLORS, np.full((200, 3), 128)]))
    assert back.properties["scan"].tolist() == [0] * 200 + [1] * 200
    intensity = back.properties["intensity_value" if suffix == ".laz" else "intensity"]
    np.testing.assert_allclose(intensity[200:], INTENSITY, atol=1e-7)


def test_merged_las_files_keep_their_grid(tmp_path):
    shape = homolog.read(FOLDER / "las_1_4_offset.las")
    write_merged(tmp_path / "a.laz", [shape, move_shape(shape, as_matrix(np.eye(3), 0.12345))])
    header = laspy.read(tmp_path / "a.laz").header
    assert (header.point_count, header.scales.tolist()) == (400, shape.las_header.scales.tolist())


def test_merging_holds_one_part_at_a_time(tmp_path):
    part = np.random.default_rng(0).random((10_000, 3))
    tracemalloc.start()
    write_merged(tmp_path / "a.ply", (homolog.Shape(part + n) for n in range(40)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 10 * part.nbytes < (tmp_path / "a.ply").stat().st_size / 3


def sensor_file(path):
    """A scan with 11 bits of intensity, 10 of colour and a photograph, and one with positions."""
    with nodes.opened(path, "w") as (e57, file):
        file.extensionsAdd("", e57.E57_V1_0_URI)
        root, tops = file.root(), {"intensity": 2047, **dict.fromkeys(nodes.COLORS, 1023)}
        nodes.fill(e57, file, root, {"formatName": "ASTM E57 3D Imaging Data File", "guid": "{0}"})
        for name in ("data3D", "images2D"):
            root.set(name, e57.VectorNode(file, True))
        for fields in (tops, {}):
            root["data3D"].append(scan := e57.StructureNode(file))
            nodes.fill(e57, file, scan, {"guid": f"{{{len(fields)}}}"})
            prototype = e57.StructureNode(file)
            chunks, buffers = nodes.buffers(e57, file, [*nodes.CARTESIAN, *fields])
            for axis, name in enumerate(nodes.CARTESIAN):
                prototype.set(name, e57.FloatNode(file, 0.0))
                chunks[name][:200] = POINTS[:, axis]
            for name, top in fields.items():
                prototype.set(name, e57.IntegerNode(file, 0, 0, top))
                chunks[name][:200] = 400 + np.arange(200)
            scan.set(
                "points", e57.CompressedVectorNode(file, prototype, e57.VectorNode(file, True))
            )
            writer = scan["points"].writer(buffers)
            writer.write(200)
            writer.close()
        root["images2D"].append(image := e57.StructureNode(file))
        view = {"pinholeRepresentation": {"jpegImage": b"a photograph", "focalLength": 0.02}}
        nodes.fill(
            e57, file, image, {"associatedData3DGuid": "{4}"} | view | nodes.pose_tree(POSE, 1)
        )
    return homolog.read(path)


def test_a_moved_e57_keeps_what_its_sensor_gave_and_gains_nothing(tmp_path):
    shape = sensor_file(tmp_path / "a.e57")
    assert np.isnan(shape.properties["intensity"][200:]).all()
    assert homolog.write(tmp_path / "b.e57", move_shape(shape, POSE)) == []
    with pye57.E57(str(tmp_path / "b.e57")) as file:
        first, second = file.get_header(0), file.get_header(1)
        assert (first.intensityMinimum, first.intensityMaximum) == (0, 2047)
        assert (first["guid"].value(), tuple(second.point_fields)) == ("{4}", nodes.CARTESIAN)
    with nodes.opened(tmp_path / "b.e57") as (e57, file):
        limits = nodes.as_tree(e57, file.root()["data3D"][0])["colorLimits"]
        photograph = nodes.as_tree(e57, file.root()["images2D"][0])
    assert (limits["colorRedMaximum"], photograph["associatedData3DGuid"]) == (1023, "{4}")
    assert photograph["pinholeRepresentation"]["jpegImage"] == b"a photograph"
    np.testing.assert_allclose(nodes.pose_of(photograph), POSE @ POSE, atol=1e-9)
    np.testing.assert_equal(homolog.read(tmp_path / "b.e57").properties, shape.properties)
    assert "photographs" in homolog.write(tmp_path / "b.ptx", shape)


@pytest.mark.parametrize(
    ("suffix", "low", "high"), [(".ptx", 0, 1), (".las", 0, 65535), (".pts", -2048, 2047)]
)
def test_intensity_keeps_its_share_in_another_format(suffix, low, high, tmp_path):
    homolog.write(tmp_path / f"b{suffix}", sensor_file(tmp_path / "a.e57"))
    shares = (homolog.read(tmp_path / f"b{suffix}").properties["intensity"] - low) / (high - low)
    np.testing.assert_allclose(shares[:200], (400 + np.arange(200)) / 2047, atol=2e-4)


def test_a_merge_puts_intensities_on_one_scale_and_marks_what_is_missing(tmp_path):
    def lit(value, limits, **others):
        columns = {name: np.full(200, v) for name, v in ({"intensity": value} | others).items()}
        return homolog.Shape(POINTS, properties=columns, intensity_limits=limits)

    write_merged(tmp_path / "a.ply", [lit(512, (0, 2048), label=0), lit(0.5, (0, 1))])
    columns = homolog.read(tmp_path / "a.ply").properties
    np.testing.assert_equal(
        {k: c[::200] for k, c in columns.items()}, {"intensity": [0.25, 0.5], "label": [0, np.nan]}
    )


def test_an_e57_is_in_metres(tmp_path):
    homolog.write(tmp_path / "a.e57", homolog.Shape(POINTS, unit="mm"))
    back = homolog.read(tmp_path / "a.e57")
    assert back.unit == "m"
    np.testing.assert_allclose(back.vertices, POINTS / 1000)
