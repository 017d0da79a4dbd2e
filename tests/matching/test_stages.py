"""The stages, called one by one."""

import copy

import numpy as np
import pytest
from demo_bodies import bodies, clean_miss, misses, prepared_target

import homolog
from homolog import matching
from homolog.matching.ranking import chances
from homolog.models import calibration_of


def test_a_users_own_coarse_map_is_refined():
    source, target = bodies()
    rng = np.random.default_rng(0)
    rows = rng.choice(len(source.vertices), 40)
    rough = source.rest[rows] + rng.normal(0, 0.04, (40, 3))
    ends = np.linalg.norm(rough[:, None] - target.rest, axis=2).argmin(1)

    problem = matching.reduce(source.mesh, prepared_target())
    own = matching.map_from_pairs(problem, (source.vertices[rows], target.vertices[ends]))
    found = matching.refine(problem, [], [own])
    found, fit = matching.refine_best(problem, found)
    result = matching.lift(problem, fit, matching.judge(problem, found, fit))

    given = np.linalg.norm(source.rest[rows] - target.rest[ends], axis=1).mean()
    assert misses(result.indices, source, target).mean() < min(2 * clean_miss(), 0.7 * given)
    assert result.proposer == "own"


def test_own_pairs_are_ranked_by_how_right_they_are():
    source, target = bodies()
    rows, middle = np.arange(0, len(source.rest), 60), source.rest.mean(0)
    problem = matching.reduce(source.mesh, prepared_target())

    def flipped(*signs):
        places = (source.rest[rows] - middle) * signs + middle
        ends = np.linalg.norm(places[:, None] - target.rest, axis=2).argmin(1)
        return matching.map_from_pairs(problem, (source.vertices[rows], target.vertices[ends]))

    right, upside_down = flipped(1, 1, 1), flipped(1, -1, -1)
    alone = [matching.refine(problem, [], [each])[0].chance for each in (right, upside_down)]
    assert alone[0] >= problem.settings.good and alone[1] < 0.2
    rivals = [flipped(-1, 1, 1), flipped(1, 1, -1), flipped(-1, 1, -1), right]
    found = matching.refine(problem, [], rivals)
    assert found[0].map is right and found[0].chance > 0.5


def test_pairs_off_the_surface_are_refused():
    problem = matching.reduce(prepared_target(), prepared_target())
    with pytest.raises(homolog.InputError, match="off the surface"):
        matching.map_from_pairs(problem, (np.full((1, 3), 99), np.zeros((1, 3))))


def test_rivals_split_the_chance_and_copies_do_not():
    scores, copies = np.log([9.0, 9.0, 1.0]), np.eye(3, dtype=bool)
    assert chances(scores, copies) == pytest.approx([0.45, 0.45, 0.05])
    copies[:2, :2] = True
    assert chances(scores, copies) == pytest.approx([9 / 11, 0, 1 / 11])


def test_the_verdict_follows_the_calibration_in_the_model_file(tmp_path):
    from homolog.learning.calibration import write_calibration

    shipped, file = matching.load_matcher(), tmp_path / "model.onnx"
    wary = copy.deepcopy(calibration_of(shipped, "match"))
    for judge in wary["ranking"].values():
        judge["biases"][0] -= 50
    older = {name: {"constant": -5.0} for name in ("geometry", "learned", "node")}
    for calibration, verdict in ((wary, "failed"), (older, "good")):
        write_calibration(shipped.path, calibration, file)
        assert homolog.match(bodies()[0].mesh, prepared_target(), model=file).verdict == verdict
