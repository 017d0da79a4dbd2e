"""Threads, option checks, the proposer loop and the normalised frame."""

import logging
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from homolog import InputError
from homolog.geometry.rigid import Frame, as_matrix, local_pose, moved, random_rotation, world_pose
from homolog.inputs.checks import checked_direction
from homolog.parallel.threads import workers
from homolog.stages import Proposer, StageLog, escalate


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_every_thread_asked_for_works_at_once():
    meeting = threading.Barrier(5, timeout=20)
    with workers(5) as team:
        assert sorted(team.map(lambda _: meeting.wait(), range(5))) == [0, 1, 2, 3, 4]


def test_nested_work_keeps_its_order_and_its_errors():
    with workers(2) as team:
        table = team.map(lambda row: team.map(lambda column: (row, column), range(3)), range(3))
        assert table == [[(row, column) for column in range(3)] for row in range(3)]
        with pytest.raises(ZeroDivisionError):
            team.map(lambda number: 1 / number, [2, 1, 0])


def test_the_last_of_two_overlapping_calls_gives_blas_back():
    first, second = workers(1), workers(1)
    with workers(1):
        pass  # loads every BLAS
    with threadpool_limits(2, "blas"):
        before = blas_threads()
        first.__enter__(), second.__enter__()
        first.__exit__(None, None, None)
        assert blas_threads() == {1}
        second.__exit__(None, None, None)
        assert blas_threads() == before


def test_only_the_proposers_that_are_needed_run_and_are_recorded(caplog):
    proposers = [
        Proposer("first", lambda problem, found: [problem]),
        Proposer("skipped", lambda problem, found: [0], lambda problem, found: not found),
        Proposer("last", lambda problem, found: [found[0] + 1]),
    ]
    log = StageLog("job")
    with caplog.at_level(logging.DEBUG, "homolog"):
        found = escalate(proposers, 7, [], lambda problem, old, new, name: old + new, log)
    assert found == [7, 8]
    names = ["propose first", "refine first", "propose last", "refine last"]
    assert [stage.name for stage in log.stages] == names
    assert "job: propose last took" in caplog.text


@pytest.mark.parametrize("given", ["-y", " -Y", "0,-2,0", (0, -0.5, 0)])
def test_a_direction_is_a_word_or_three_numbers(given):
    assert checked_direction(given, "up").tolist() == [0, -1, 0]


@pytest.mark.parametrize("given", ["", "w", "--z", "1,2", (0, 0, 0), (np.nan, 0, 1), 3, None])
def test_anything_else_is_no_direction(given):
    with pytest.raises(InputError, match="up must be"):
        checked_direction(given, "up")


def test_a_pose_means_the_same_in_both_frames():
    rng = np.random.default_rng(0)
    source, target = Frame(rng.normal(size=3) * 1e3, 0.02), Frame(rng.normal(size=3), 5.0)
    pose, points = as_matrix(random_rotation(rng), rng.normal(size=3)), rng.normal(size=(9, 3))
    transform = world_pose(pose, source, target)
    assert np.allclose(moved(source.world(points), transform), target.world(moved(points, pose)))
    assert np.allclose(local_pose(transform, source, target), pose)
