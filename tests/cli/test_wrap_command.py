import csv

import numpy as np
import pytest
from pebbles import Pebble, form

import homolog
from homolog.cli import batch
from homolog.io.regions import read_region

A, B = Pebble(1, count=600), Pebble(2, longer=0.1, size=2.0)


@pytest.fixture
def template(tmp_path):
    """An OBJ with two groups and a remark, and a scan for it."""
    lines = ["# a remark", *(f"v {x} {y} {z}" for x, y, z in A.vertices.tolist())]
    top = A.ways[A.faces, 2].min(1) > 0.8
    for name, faces in (("Scalp", A.faces[top]), ("Skin", A.faces[~top])):
        lines += [f"g {name}", *(f"f {a} {b} {c}" for a, b, c in (faces + 1).tolist())]
    (tmp_path / "a.obj").write_text("\n".join(lines) + "\n")
    homolog.write(tmp_path / "scans" / "b.ply", B.mesh)
    return lines


@pytest.mark.slow
def test_only_positions_change_and_every_output_is_written(run, template, tmp_path):
    more = "--gaps gaps.csv --save-map map.npz --report r.html --free Scalp --json"
    done = run(f"wrap a.obj scans/b.ply -o out.obj {more}")
    assert (done.status, done.json["verdict"]) == (0, "good")
    lines = (tmp_path / "out.obj").read_text().splitlines()
    assert [each for each in lines if each[0] != "v"] == [
        each for each in template if each[0] != "v"
    ]
    assert np.linalg.norm(homolog.read("out.obj").vertices - B.at(A.ways), axis=1).mean() < 1.5
    with (tmp_path / "gaps.csv").open() as stream:
        supported = np.array([row["supported"] == "1" for row in csv.DictReader(stream)])
    assert not supported[A.ways[:, 2] > 0.9].any() and supported[A.ways[:, 2] < 0.6].all()
    assert homolog.load_map("map.npz", "a.obj", "scans/b.ply").method == "wrap"
    assert "their features match" in (tmp_path / "r.html").read_text("utf-8")


@pytest.mark.slow
def test_a_folder_goes_on_past_a_broken_scan_and_resumes(run, template, tmp_path):
    (tmp_path / "scans" / "c.ply").write_text("ply\n")
    (tmp_path / "rigid.txt").write_text("0 1 2\n")
    line = "wrap a.obj scans -o out --gaps gaps.csv --rigid rigid.txt --json"
    first = run(line)
    assert {item["file"]: item["verdict"] for item in first.json["items"]} == {
        "b.ply": "good",
        "c.ply": "broken",
    }
    written = [(tmp_path / "out" / name).stat().st_mtime_ns for name in ("b.obj", "b_gaps.csv")]
    assert run(line).status == first.status == 3
    assert (tmp_path / "out" / "b.obj").stat().st_mtime_ns == written[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--free Hair", "no group or material is called 'Hair'; it has Scalp, Skin"),
        ("--rigid none.txt", "none.txt"),
        ("--stiffness 0", "stiffness must be"),
        ("--bake", "add -o OUT.glb"),
        ("--bake -o out.glb", "no texture coordinates"),
        ("--gaps gaps.ply", "must end in"),
        ("-o a.obj", "would overwrite"),
    ],
)
def test_bad_options_are_refused_before_any_work(run, template, options, message):
    done = run(f"wrap a.obj scans/b.ply {options}")
    assert done.status == 2 and message in " ".join(done.err.split())


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1\n3\n", [1, 3]),
        ("# from the editor\nvertex\n4, 2, 0\n", [0, 2, 4]),
        ("0\n1\n0\n0.9\n0.2\n", [1, 3]),
        ("0 1", [0, 1]),
        ("0\n1\n0\n", "3 weights, for 5 vertices"),
        ("2 5", "5 is not a vertex"),
        ("2.5 3", "2.5 is not a vertex"),
        ("vertex\n", "holds no numbers"),
    ],
)
def test_a_region_is_a_list_or_a_weight_for_each_vertex(tmp_path, text, expected):
    (path := tmp_path / "region.txt").write_text(text)
    shape = homolog.Shape(A.vertices[:5])
    if isinstance(expected, str):
        with pytest.raises(homolog.InputError, match=expected):
            read_region(path, shape)
    else:
        assert np.flatnonzero(read_region(path, shape)).tolist() == expected


@pytest.mark.slow
def test_a_sequence_resumes_where_it_stopped_with_the_same_result(run, tmp_path):
    homolog.write("a.ply", (form(A.ways), A.faces))

    def add(folder, *numbers):
        for n in numbers:
            homolog.write(tmp_path / folder / f"{n}.ply", (form(B.ways, bent=0.01 * n), B.faces))

    add("frames", 1, 5, 10)
    (tmp_path / "frames" / "7.ply").write_text("ply\n")
    whole = run("wrap a.ply frames -o whole --sequence --json").json
    assert whole["counts"] == {"good": 3, "broken": 1}
    assert not list((tmp_path / "whole").glob("*.npz"))
    last = homolog.read("whole/10.ply").vertices
    assert np.linalg.norm(last - form(A.ways, bent=0.1), axis=1).mean() < 1

    (tmp_path / "frames" / "7.ply").unlink()
    work, calls = batch._work, []

    def stopping(item):
        calls.append(item.file.name)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return work(item)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batch, "_work", stopping)
        assert [run("wrap a.ply frames -o out --sequence").status for _ in range(2)] == [130, 0]
    assert calls == ["1.ply", "5.ply", "10.ply", "10.ply"]
    assert np.array_equal(homolog.read("out/10.ply").vertices, last)
    assert "in turn" in run("wrap a.ply frames -o out --sequence -j 2").err
