"""The graph's stages, on edges that the tests make up."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import homolog
from homolog.geometry.rigid import as_matrix, local_pose, random_rotation, rotation_about
from homolog.inputs.sources import sources_of
from homolog.io.joining import concatenated
from homolog.parallel import Runner
from homolog.registration.align import selection
from homolog.registration.align.candidates import PoseGraph
from homolog.registration.align.description import Describer, describe_scans
from homolog.registration.align.edges import Edges
from homolog.registration.align.grouping import join_groups
from homolog.registration.align.merging import cloud_parts
from homolog.registration.align.posegraph import optimise
from homolog.registration.align.revision import reconcile
from homolog.registration.align.scene import Layout, Scene

WRONG = as_matrix(rotation_about(np.array([0, 0, 2.0])), 3.0)


def edges_of(rows):
    """From (source, target, pose, odds), for scans of radius 20."""
    ends, poses, odds = ([row[part] for row in rows] for part in (slice(2), 2, 3))
    information, spokes = np.diag([4e4] * 3 + [100] * 3), np.diag([11.5] * 3 + [1])
    same = (np.array([each] * len(rows)) for each in (information, "wide", spokes, 20.0))
    return Edges(np.array(poses), np.array(odds, float), next(same), np.array(ends), *same)


@pytest.fixture(scope="module")
def body(views):
    with Runner(threads=1) as runner:
        scans = describe_scans(sources_of(views[0][:4], "scan"), Describer("classical"), runner)

    def edge(a, b, odds, error=None):
        truth = np.linalg.solve(views[1][b], views[1][a])
        pose = local_pose(truth, scans[a].cloud.frame, scans[b].cloud.frame)
        return a, b, pose if error is None else error @ pose, odds

    def graph(*rows):
        # The surfaces have no say here, so that the edges alone must decide.
        edges = edges_of([edge(*row) for row in rows])
        return PoseGraph(Scene(scans, [None] * 4, None), Layout.apart(4), edges, np.inf)

    return graph


def agreeing(graph):
    return (graph.edges.misses(graph.layout) < 0.01).tolist()


def test_a_pair_with_two_poses_is_not_joined_until_another_pair_decides(body):
    torn = (0, 1, 5.5, WRONG), (0, 1, 5)
    alone, helped = body(*torn), body(*torn, (1, 2, 7), (0, 2, 4))
    for graph in alone, helped:
        join_groups(graph, 3)
    assert len(alone.layout.members()) == 4
    assert agreeing(helped) == [False, True, True, True]


def test_three_weak_pairs_that_close_a_loop_are_joined(body):
    closed, open_ = (body((0, 1, 2), (1, 2, 2), (0, 2, 2, error)) for error in (None, WRONG))
    for graph in closed, open_:
        join_groups(graph, 3)
    assert agreeing(closed) == [True] * 3
    assert len(open_.layout.members()) == 4


def test_a_sure_pair_that_the_others_contradict_is_dropped(body):
    graph = body((1, 2, 8, WRONG), (0, 1, 7), (2, 3, 7), (0, 2, 6.5), (1, 3, 6.5), (0, 3, 6))
    join_groups(graph, 3)
    reconcile(graph, 3)
    assert agreeing(graph) == [False] + [True] * 5


def test_the_pose_graph_closes_a_drifted_ring_and_ignores_a_false_pair():
    rng, count = np.random.default_rng(0), 24
    turns = np.linspace(0, 2 * np.pi, count, endpoint=False)
    truth = np.array(
        [as_matrix(random_rotation(rng), 60 * np.r_[np.cos(t), np.sin(t), 0]) for t in turns]
    )
    layout, rows = Layout(truth.copy(), np.zeros(count, int)), []
    for k in range(count):
        rows.append((k, (k + 1) % count, np.linalg.solve(truth[(k + 1) % count], truth[k]), 6))
        layout.poses[k] = as_matrix(rotation_about(np.r_[0, 0, 0.006 * k])) @ truth[k]
    edges = edges_of([*rows, (3, 15, WRONG, 9)])
    assert edges.misses(layout)[count - 1] > 0.4
    optimise(layout, edges, None)
    assert edges.misses(layout)[:count].max() < 1e-4


@pytest.mark.parametrize("sizes", [[1] * 200, [100, 100], [199, 1]])
def test_a_round_takes_a_bounded_number_of_pairs_for_each_scan(sizes):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    merits = np.random.default_rng(0).random((200, 200))
    pairs = np.array(list(selection.between_groups(Layout(None, groups), merits, 5, 1)))
    assert 200 <= len(pairs) <= 200 + 5 * len(sizes)
    assert (groups[pairs[:, 0]] != groups[pairs[:, 1]]).all()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 999), st.floats(0.02, 3))
def test_thinning_keeps_one_measured_point_in_each_cell(seed, voxel):
    clouds = np.random.default_rng(seed).normal(size=(3, 300, 3))
    shapes = [homolog.Shape(cloud, properties={"row": np.arange(300)}) for cloud in clouds]
    merged = concatenated(list(cloud_parts(enumerate(shapes), voxel)))
    cells = [
        len(np.unique(np.floor(p / voxel), axis=0)) for p in (merged.vertices, np.vstack(clouds))
    ]
    assert cells == [len(merged.vertices)] * 2
    origins = merged.properties["scan"], merged.properties["row"]
    assert np.array_equal(merged.vertices, clouds[origins])
