import csv
from pathlib import Path

import machined_parts as made
import numpy as np
import pytest

import homolog


@pytest.fixture
def scans(tmp_path):
    """part.stl, and in scans/ a sound and a dented scan of it, in its frame. Gives the dent."""
    rng = np.random.default_rng(0)
    part = made.hub(rng, 24)
    sound = made.scanned(part, rng, [made.table(part, 8)], count=12_000)
    dented, middle = made.dented(sound, rng, 0.5, 8)
    homolog.write(tmp_path / "part.stl", made.mesh_of(part))
    homolog.write(tmp_path / "scans/sound.ply", sound.points)
    homolog.write(tmp_path / "scans/dented.ply", dented.points)
    return middle


@pytest.mark.slow
def test_a_dented_part_is_aligned_fails_with_4_and_is_written_with_its_deviation(run, scans):
    homolog.write("moved.ply", homolog.read("scans/dented.ply").vertices[:, [1, 2, 0]] + 100)
    done = run("compare moved.ply part.stl -t 0.15 --unit mm -o out.ply --report out.png --json")
    assert (done.status, done.json["verdict"], done.json["passed"]) == (4, "good", False)
    (region,) = done.json["regions"]
    assert region["position"] == pytest.approx(scans, abs=1.5)
    columns = homolog.read("out.ply").properties
    assert columns["on_part"].sum() == done.json["points_on_part"]
    assert np.sum(columns["region"] == 1) == region["points"]
    assert columns["deviation"][columns["region"] == 1].min() == pytest.approx(-0.5, abs=0.1)


def test_a_folder_gets_a_table_of_pass_and_fail(run, scans):
    done = run("compare scans part.stl --aligned --tolerance=-0.15,0.2 -o out --pages --range 0.7")
    assert done.status == 4
    with Path("out/summary.csv").open(encoding="utf-8-sig") as stream:
        rows = [(row["file"], row["result"], row["regions"]) for row in csv.DictReader(stream)]
    assert [(*row[:2], float(row[2])) for row in rows] == [
        ("dented.ply", "fail", 1),
        ("sound.ply", "pass", 0),
    ]
    page = Path("out/dented.html").read_text("utf-8")
    assert "-0.15 to +0.2" in page and 'value="-0.7"' in page


def test_datums_come_as_numbers_or_as_files(run, scans):
    vertices, faces = (getattr(homolog.read("part.stl"), name) for name in ("vertices", "faces"))
    homolog.write("top.ply", (vertices, faces[(vertices[faces][..., 2] > 9).all(axis=1)]))
    done = run("compare scans/sound.ply part.stl --aligned -t 0.15 --datum 0,25,8 --datum top.ply")
    assert (done.status, done.out.startswith("pass")) == (0, True)
    assert "3 of the 6" in done.err


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-t 0,1", "--tolerance"),
        ("-t -1", "--tolerance"),
        ("--classes ground", "--classes"),
        ("--range 0", "--range"),
        ("--viewpoint above", "--viewpoint"),
        ("--pages", "--pages"),
        ("--datum none.ply", "none.ply"),
        ("-o out.stl", "cannot hold"),
        ("--aligned --init identity", "init"),
    ],
)
def test_bad_usage_is_named(run, scans, words, cause):
    done = run(f"compare scans/sound.ply part.stl {words}")
    assert (done.status, cause in done.err) == (2, True)


def test_what_cannot_be_decided_exits_with_3(run, scans):
    done = run("compare scans/sound.ply part.stl --aligned -t 0.15 --min-coverage 0.9")
    assert (done.status, done.out.startswith("ambiguous"), "boss at" in done.out) == (3, True, True)
    dent = f"--ignore={','.join(map(str, scans))},9"
    assert run(f"compare scans/dented.ply part.stl --aligned -t 0.15 {dent}").status == 0


def test_a_survey_has_its_volumes_and_its_own_words(run):
    x, y = np.random.default_rng(0).uniform(-10, 10, (2, 2, 4000))
    z = np.random.default_rng(1).normal(0, 0.005, x.shape) + [[0], [1]] * (
        2 - np.hypot(x, y) / 2
    ).clip(0)
    before, after = np.stack([x, y, z], axis=2)
    for name, points in (("may", before), ("june", after), ("cores", before[::4])):
        homolog.write(f"{name}.ply", points)
    outputs = "-o out.ply --report out.html"
    done = run(f"compare june.ply may.ply --aligned --unit m --core-points cores.ply {outputs}")
    assert (done.status, "fill 33." in done.out) == (0, True)
    assert len(homolog.read("out.ply").properties["state"]) == 1000
    page = Path("out.html").read_text("utf-8")
    assert ("Net volume" in page, "Ground that changed" in page, "the part" in page) == (
        True,
        True,
        False,
    )
