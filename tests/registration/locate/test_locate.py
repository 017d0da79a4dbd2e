from dataclasses import replace

import numpy as np
import pytest
from pebbles import Pebble

import homolog
from homolog.demo.frames import heap_of, write_frame
from homolog.demo.parts import bracket
from homolog.geometry.rigid import as_matrix, moved, random_rotation
from homolog.geometry.sampling import sample_faces
from homolog.learning.synthesis.objects import box

PART = homolog.prepare(bracket())
DEPTHS, POSES = heap_of(PART.shape)
METRES = np.diag([1e-3, 1e-3, 1e-3, 1])


@pytest.fixture(scope="module")
def frame(tmp_path_factory):
    file = tmp_path_factory.mktemp("frames") / "frame.png"
    write_frame(file, DEPTHS)
    return homolog.read(file)


@pytest.fixture(scope="module")
def found(frame):
    return homolog.locate(PART, frame)


def misses(found, poses, vertices=PART.shape.vertices):
    """(instances, copies) the farthest that a vertex is from its true place."""
    placed = [
        [moved(vertices, each.transform - pose) for pose in poses] for each in found.instances
    ]
    return np.linalg.norm(placed, axis=-1).max(axis=-1)


def test_every_copy_in_a_heap_is_found_once(found):
    off = misses(found, METRES @ POSES)
    assert sorted(off.argmin(axis=1)) == [0, 1, 2, 3, 4]
    assert off.min(axis=1).max() < 0.0015
    chances = [each.probability for each in found.instances]
    assert chances == sorted(chances, reverse=True)
    assert {each.verdict for each in found.instances} == {found.verdict} == {"good"}
    visible = np.array([each.visible for each in found.instances])[off.argmin(axis=0)]
    assert visible[0] < 0.85 and visible[[1, 3, 4]].min() > 0.92  # the first lies under another


def test_a_copy_s_points_are_its_own(found, frame):
    rows = np.concatenate([each.indices for each in found.instances])
    assert len(rows) == len(set(rows)) == np.count_nonzero(found.labels)
    raised = moved(frame.vertices * 1000, np.linalg.inv(POSES[4]))[:, 2] > 3  # over the table
    assert np.mean(found.labels[raised] > 0) > 0.95 and np.mean(found.labels[~raised] > 0) < 0.01
    for each in found.instances:
        local = moved(frame.vertices[each.indices], np.linalg.inv(each.transform))
        assert np.quantile(np.abs(homolog.deviation(local, PART)), 0.95) < 1
        assert 0.0001 < each.rmse < 0.0006


def test_millimetres_and_metres_are_told_by_their_sizes(found):
    assert found.unit_factor == 0.001
    assert "millimetres" in found.reason and "1000" in found.reason


def test_declared_units_are_converted(frame):
    inches = replace(PART.shape, vertices=PART.shape.vertices / 25.4, unit="in")
    found = homolog.locate(inches, frame, most=1)
    assert found.unit_factor == pytest.approx(0.0254) and len(found.instances) == 1
    assert (
        misses(found, METRES @ POSES @ np.diag([25.4, 25.4, 25.4, 1]), inches.vertices).min() < 2e-3
    )


def test_a_size_that_cannot_show_is_named(frame):
    found = homolog.locate(PART, frame, unit_factor=1)
    assert (found.verdict, found.instances) == ("failed", ())
    assert "across, and the whole scan 0.4" in found.reason


def test_an_absent_model_gives_none(frame):
    pebble = Pebble(0, count=400)
    found = homolog.locate((pebble.vertices / 650, pebble.faces), frame)
    assert (found.verdict, found.instances, found.unit_factor) == ("failed", (), 1)


def test_a_prepared_model_keeps_its_set_up(found, frame, monkeypatch):
    monkeypatch.delattr("homolog.registration.locate.pipeline.template_of")
    again = homolog.locate(PART, frame, threads=1)
    assert [e.transform.tolist() for e in again.instances] == [
        e.transform.tolist() for e in found.instances
    ]


def test_a_cloud_is_found_in_a_scan_with_no_viewpoint_and_gaps_in_its_rows(frame):
    rng = np.random.default_rng(0)
    cloud = sample_faces(PART.shape.vertices, PART.shape.faces, 6000, rng)
    motion = as_matrix(random_rotation(rng), np.array([5e8, 4e9, 100]))
    points = np.vstack([np.full((7, 3), np.nan), moved(frame.vertices * 1000, motion)])
    found = homolog.locate(cloud, points)
    off = misses(found, motion @ POSES)
    good = [each.verdict == "good" for each in found.instances]
    assert np.count_nonzero(off.min(axis=0) < 3) >= 3 and off[good].min(axis=1).max(initial=0) < 3
    assert found.viewpoint is None and len(found.labels) == len(points)
    assert np.isfinite(points[found.labels > 0]).all()


def test_symmetries_are_no_further_copies_and_winding_does_not_matter(tmp_path):
    block = homolog.Shape(*box((0, 0, 0), (80, 45, 12)))
    block.faces = np.r_[block.faces[:5, ::-1], block.faces[5:]]
    write_frame(tmp_path / "frame.png", heap_of(block)[0])
    found = homolog.locate(block, tmp_path / "frame.png")
    middles = np.array([moved(np.array([40, 22.5, 6]), e.transform) for e in found.instances])
    truth = np.array([moved(np.array([40, 22.5, 6]), pose) for pose in heap_of(block)[1]]) / 1000
    apart = np.linalg.norm(middles[:, None] - truth, axis=2)
    assert sorted(apart.argmin(axis=1)) == [0, 1, 2, 3, 4] and apart.min(axis=1).max() < 0.003


def test_up_leaves_out_the_copy_that_lies_on_its_back(frame):
    found = homolog.locate(PART, frame, up=("z", POSES[0, :3, 2]))
    assert set(np.flatnonzero(misses(found, METRES @ POSES).min(axis=0) < 0.002)) == {0, 1, 3, 4}


@pytest.mark.parametrize("points", [np.eye(3) * 100, np.outer(np.arange(500.0), (1, 0, 0))])
@pytest.mark.parametrize("viewpoint", [None, (0, 0, 0)])
def test_a_scan_without_a_surface_has_no_copy(points, viewpoint):
    assert homolog.locate(PART, points, viewpoint=viewpoint).verdict == "failed"


@pytest.mark.parametrize(
    ("model", "options", "cause"),
    [
        (PART, {"viewpoint": (0, 0)}, "three numbers"),
        (PART, {"most": 0}, "from 1"),
        (PART, {"unit_factor": -1}, "above 0"),
        (np.eye(3), {}, "3 distinct points"),
        ((np.outer([0.0, 1, 2], (1, 0, 0)), [[0, 1, 2]]), {}, "area"),
    ],
)
def test_a_mistake_is_refused(frame, model, options, cause):
    with pytest.raises(homolog.InputError, match=cause):
        homolog.locate(model, frame, **options)
