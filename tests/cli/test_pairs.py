"""The three commands on two files."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from format_samples import FOLDER
from known_maps import SHIFT, TURN, exact_map, placed

import homolog


def with_gaps(path, points):
    """Row 2k + 1 is point k, and the other rows are NaN."""
    rows = np.full((2 * len(points), 3), np.nan)
    rows[1::2] = points
    np.savetxt(path, rows)


@pytest.mark.slow
def test_register_writes_the_pose_and_the_source_by_file_row(run, pair):
    with_gaps("scan.xyz", pair.source.vertices)
    homolog.write("part.pcd", placed(pair.source.vertices))
    result = run(
        "register scan.xyz part.pcd -o new/out.ply --matrix pose.txt --deviation --json "
        "--method classical"
    )
    assert result.status == (0 if result.json["verdict"] == "good" else 3)
    assert "scan.xyz: dropped 200 of 400 rows" in result.err
    np.testing.assert_array_equal(np.loadtxt("pose.txt"), result.json["transform"])
    np.testing.assert_allclose(np.loadtxt("pose.txt")[:3], np.c_[TURN, SHIFT], atol=0.1)
    aligned = homolog.read("new/out.ply")
    np.testing.assert_array_equal(aligned.rows, np.arange(1, 400, 2))
    distances = homolog.deviation(aligned, "part.pcd")
    np.testing.assert_allclose(aligned.properties["deviation"], distances)
    assert result.json["deviation_max"] == np.abs(distances).max()
    again = run("register scan.xyz part.pcd --init pose.txt --method classical")
    np.testing.assert_allclose(
        np.loadtxt(again.out.splitlines()[2:]), np.loadtxt("pose.txt"), atol=0.1
    )


def test_match_with_anchors_then_transfer_over_the_stored_map(run, pair):
    marks = homolog.read_landmarks("marks.csv")
    homolog.write("c.ply", (placed(pair.source.vertices), pair.source.faces))
    homolog.write_landmarks(
        "c.csv", homolog.Landmarks(marks.names[::-1], placed(marks.points)[::-1])
    )
    result = run("match a.obj c.ply -o new.npz --anchors marks.csv c.csv --method classical --json")
    assert (result.status, result.json["outputs"]) == (0, ["new.npz"])
    assert run("transfer a.obj c.ply --map new.npz --landmarks marks.csv -o out.csv").status == 0
    error = homolog.read_landmarks("out.csv").points - placed(marks.points)
    assert np.abs(error).max() < 0.02 * np.ptp(pair.source.vertices)


def test_a_text_map_numbers_both_files_by_row(run, pair, monkeypatch):
    monkeypatch.setattr("homolog.matching.match", lambda a, b, **_: exact_map(a.shape, b.shape))
    with_gaps("a.xyz", pair.source.vertices)
    with_gaps("b.xyz", placed(pair.source.vertices)[::-1])
    assert run("match a.xyz b.xyz -o map.txt").status == 0
    lines = np.loadtxt("map.txt", int)
    assert (lines[::2] == -1).all()
    np.testing.assert_array_equal(lines[1::2], np.arange(399, 0, -2))


def test_labels_values_texture_and_warp(run, pair):
    x = pair.source.vertices[:, 0]
    labels = np.where(x > 0, "left arm", "head")
    Path("labels.txt").write_text("\n".join(labels))
    np.save("weights.npy", np.c_[x, 1 - x])
    for options in (
        "--labels labels.txt -o out.txt",
        "--values weights.npy -o out.npy",
        "--values weights.npy -o out.ply",
        "--texture -o out.glb",
        "--warp -o out.obj",
        "--colors -o out.off",
    ):
        assert run(f"transfer a.obj b.ply --map map.npz {options}").status == 0
    assert Path("out.txt").read_text().splitlines() == pair.transfer(labels).tolist()
    np.testing.assert_allclose(np.load("out.npy"), pair.transfer(np.c_[x, 1 - x]))
    np.testing.assert_allclose(homolog.read("out.ply").properties["value_0"], pair.transfer(x))
    np.testing.assert_array_equal(homolog.read("out.glb").texture[:32, :32], pair.source.texture)
    np.testing.assert_array_equal(homolog.read("out.obj").vertices, pair.points)
    np.testing.assert_array_equal(
        homolog.read("out.off").colors, homolog.transfer_colors(pair).colors
    )


@pytest.mark.parametrize(
    ("name", "signs"), [("out.fcsv", -1), ("out.mrk.json", -1), ("out.csv", 1)]
)
def test_slicer_files_keep_their_space_and_tables_take_the_target_s(run, pair, name, signs):
    marks = homolog.read_landmarks("marks.csv").in_space("LPS")
    homolog.write_landmarks("marks.fcsv", marks.in_space("RAS"))
    assert run(f"transfer a.obj b.ply --map map.npz --landmarks marks.fcsv -o {name}").status == 0
    expected = pair.map_points(marks.points) * [signs, signs, 1]
    np.testing.assert_allclose(homolog.read_landmarks(name).points, expected)


def test_a_stored_map_serves_both_ways_and_keeps_its_verdict(run, pair):
    replace(pair, verdict="ambiguous").save("map.npz")
    result = run("transfer b.ply a.obj --map map.npz --warp -o out.ply")
    assert (result.status, result.out.split(":")[0]) == (3, "ambiguous")
    np.testing.assert_array_equal(homolog.read("out.ply").vertices, pair.inverse().points)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("register a.obj nowhere.ply", "nowhere.ply: no such file"),
        ("register a.obj cut.ply", "cut.ply: the file is truncated"),
        ("register a.obj b.ply -o A.OBJ", "overwrite the input a.obj"),
        ("register a.obj b.ply -o c.obj --report c.png", "overwrite the other output"),
        ("register a.obj b.ply -o c.txt --matrix c.txt", "overwrite the other output"),
        ("register a.obj b.ply -o c.step", "read but not written"),
        ("register a.obj b.ply -o c.obj --deviation", "cannot hold properties"),
        ("register marks.csv b.ply -o c.stl", "STL cannot hold a point cloud"),
        ("register a.obj b.ply --report c.pdf", ".html"),
        ("register a.obj b.ply --init a.mtl", "a matrix row has 4"),
        ("register a.obj b.ply --voxel -1", "above 0"),
        ("register a.obj b.ply --pattern *.ply", "is for a folder"),
        ("match a.obj b.ply -o c.ply", ".npz"),
        ("match a.obj b.ply --model a.mtl", "not a readable ONNX model"),
        ("transfer a.obj b.ply -o c.ply", "say what to transfer"),
        ("transfer a.obj b.ply -o c.ply --warp --colors", "one of --colors, --warp"),
        ("transfer a.obj b.ply -o c.stl --texture", "cannot hold texture"),
        ("transfer a.obj b.ply -o c.obj --texture --keep-uv", "b.ply: it has no texture coord"),
        ("transfer b.ply a.obj -o c.obj --texture", "b.ply: there is no texture"),
        ("transfer a.obj b.ply -o marks.csv --landmarks marks.csv", "overwrite the input"),
        ("transfer b.ply a.obj -o c.csv --landmarks marks.csv", "lie on the other shape"),
        ("transfer a.obj b.ply -o c.txt --labels marks.csv", "5 rows of data"),
        ("transfer a.obj a.obj -o c.ply --warp --map map.npz", "made for other shapes"),
        ("transfer a.obj b.ply -o c.ply --warp --map marks.csv", "save the map as .npz"),
        ("transfer a.obj b.ply -o c.ply --warp --map a.png", "not a map"),
    ],
)
def test_a_mistake_gives_one_error_and_changes_nothing(run, pair, line, cause):
    Path("cut.ply").write_bytes(Path("b.ply").read_bytes()[:-50])
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(line)
    assert (result.status, result.out, result.err.count("\n")) == (2, "", 1)
    assert cause in result.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_broken_file_is_refused_before_the_heavy_imports():
    script = (
        "import atexit, sys; from homolog.cli import main; "
        "atexit.register(lambda: print({'torch', 'numba', 'scipy', 'PIL'} & {*sys.modules})); "
        "main()"
    )
    files = [FOLDER / "ply_little.ply", FOLDER / "broken_huge_count.ply"]
    command = [sys.executable, "-c", script, "register", *files]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout.strip()) == (2, "set()")


class PanicException(BaseException):
    """As Rust libraries raise it."""


@pytest.mark.parametrize(
    ("error", "said"), [(MemoryError(), "memory"), (PanicException("index 7"), "index 7")]
)
def test_a_librarys_breakdown_is_one_line(run, pair, monkeypatch, error, said):
    def register(*_, **__):
        raise error

    monkeypatch.setattr("homolog.registration.register", register)
    result = run("register a.obj b.ply")
    assert (result.status, result.err.count("\n")) == (2, 1)
    assert said in result.err
