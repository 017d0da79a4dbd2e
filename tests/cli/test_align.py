import json
import signal
from pathlib import Path

import numpy as np
import pytest

import homolog
from homolog.cli.display import ProgressBar
from homolog.demo import BODIES
from homolog.demo.views import views_around
from homolog.geometry.rigid import moved
from homolog.io.merged import write_merged


@pytest.fixture
def scans(tmp_path):
    clouds, poses = views_around(homolog.read(BODIES[0]), 8)
    for number, cloud in enumerate(clouds[:3]):
        colors = np.full((len(cloud), 3), 50 * number, np.uint8)
        shape = homolog.Shape(cloud, colors=colors, properties={"intensity": cloud[:, 0]})
        homolog.write(tmp_path / "in" / f"s{number}.ply", shape)
    return clouds[:3], poses[:3]


@pytest.mark.slow
def test_a_stopped_run_resumes_and_writes_everything(run, scans, monkeypatch):
    def stop_after_two_pairs(bar, item, done, _total):
        if " and " in item and done == 2:
            signal.default_int_handler(signal.SIGINT, None)

    line = "align in -o in/all.ply --moved moved --reference s1.ply --report r.html --json"
    with monkeypatch.context() as patch:
        patch.setattr(ProgressBar, "advance", stop_after_two_pairs)
        assert run(line).status == 130
    result = run(line)
    assert (result.status, result.json["reused"], result.json["groups"]) == (0, 2, [0, 0, 0])

    (clouds, poses), merged = scans, homolog.read("in/all.ply")
    stored = json.loads(Path("in/all.poses.json").read_text())
    assert stored["format_version"] == 1
    for k, cloud in enumerate(clouds):
        own = merged.properties["scan"] == k
        expected = moved(cloud, np.linalg.solve(poses[1], poses[k]))
        np.testing.assert_allclose(merged.vertices[own], expected, atol=0.004)
        np.testing.assert_allclose(merged.properties["intensity"][own], cloud[:, 0], atol=1e-6)
        assert (merged.colors[own] == 50 * k).all()
        exact = moved(cloud, np.array(stored["scans"][k]["transform"]))
        np.testing.assert_allclose(homolog.read(f"moved/s{k}.ply").vertices, exact, atol=1e-5)
    assert "s0.ply" in Path("r.html").read_text("utf-8")

    again = run("align in -o in/all.ply --thin 0.05 --init in/all.poses.json --poses p.json --json")
    assert (again.status, len(again.json["scans"])) == (0, 3)
    assert len(homolog.read("in/all.ply").vertices) < len(merged.vertices) / 5


@pytest.mark.slow
def test_the_scans_of_one_e57_file_are_aligned_in_processes(run, scans):
    pytest.importorskip("pye57")
    write_merged("site.e57", map(homolog.Shape, scans[0]))
    result = run("align site.e57 --moved moved --jobs 2 --json")
    assert [scan["name"] for scan in result.json["scans"]] == [f"site.e57#{k}" for k in range(3)]
    assert result.status == 0

    # The moved scans store their poses, which are then the starts.
    again = homolog.align("moved", reference="site_2")
    assert again.verdict == "good"
    stored = np.array([scan["transform"] for scan in result.json["scans"]])
    np.testing.assert_allclose(again.transforms[2], stored[2], atol=1e-6)
    np.testing.assert_allclose(again.transforms, stored, atol=0.005)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("in/a.ply", "at least two"),
        ("in -o in/a.ply", "overwrite the input"),
        ("in -o all.xyz --mesh", "cannot hold faces"),
        ("in --mesh", "goes with -o"),
        ("in --moved in", "holds the scans"),
        ("in --moved all.ply", "name of a file"),
        ("in --thin 1", "goes with -o"),
        ("in -o all.ply --thin 0", "above 0"),
        ("in -o all.ply --reference c.ply", "one of the scans"),
        ("in -o all.ply --init newer.json", "needs a newer homolog"),
        ("in -o all.ply", "a.ply"),
    ],
)
def test_a_mistake_is_refused_and_leaves_nothing(run, line, cause):
    Path("in").mkdir()
    for name in ("in/a.ply", "in/b.ply"):
        Path(name).write_text("ply\n")
    Path("newer.json").write_text('{"format_version": 2}')
    result = run(f"align {line} --threads 1")
    assert (result.status, sorted(p.name for p in Path().iterdir())) == (2, ["in", "newer.json"])
    assert cause in result.err
