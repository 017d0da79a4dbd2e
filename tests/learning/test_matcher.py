"""The matching network, its model file and its training data."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch
from demo_bodies import bodies, prepared_target
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

import homolog
from homolog.geometry.mesh import wound_outward
from homolog.geometry.sampling import face_areas
from homolog.learning.export import load_network
from homolog.learning.matcher import judges, trials
from homolog.learning.matcher.calibration import tally
from homolog.learning.matcher.groups import Style, draw_views
from homolog.learning.matcher.network import Matcher, MatcherSettings
from homolog.learning.matcher.pairs import paired, sample_of
from homolog.learning.matcher.subjects import subject_of
from homolog.learning.matcher.task import DataSettings, MatcherTask
from homolog.learning.matcher.trials import Nodes, Trial
from homolog.learning.matcher.views import posed, view_of
from homolog.learning.synthesis import creatures, figures
from homolog.learning.synthesis.fusing import fused
from homolog.learning.synthesis.objects import Mesh
from homolog.learning.synthesis.relatives import relatives
from homolog.learning.task import Sources
from homolog.matching import Settings, load_matcher, reduce
from homolog.matching.description import run_network, tokens_of
from homolog.matching.evidence import Objections
from homolog.matching.reduction import reduce_shape
from homolog.models import load_model

SMALL = MatcherSettings(
    tokens=32,
    width=32,
    vectors=4,
    layers=1,
    joint_layers=1,
    descriptor=8,
    slack=True,
    distortion=True,
)


@pytest.fixture(scope="module")
def model():
    return load_model(None, "match", 1)


@pytest.fixture(scope="module")
def tokens(model):
    return tokens_of(reduce(prepared_target(), prepared_target(), model=model), 0, 0)


def test_the_shipped_file_loads_back_into_torch(model, tokens):
    pair = [np.stack(arrays) for arrays in zip(tokens, tokens.mirrored(), strict=True)]
    with torch.no_grad():
        descriptors, odds = load_network(model.path).network(*map(torch.from_numpy, pair))
    seen = run_network(model, tokens, tokens.mirrored())
    assert np.allclose(descriptors, seen.descriptors, atol=1e-4)
    assert np.allclose(odds, seen.odds, atol=1e-2)
    assert model.path.stat().st_size < 8e6


def test_a_turn_changes_no_descriptor_but_a_mirror_swaps_the_sides(model, tokens):
    turn = Rotation.from_rotvec([1, 2, 3]).as_matrix().astype(np.float32)
    offsets = np.dstack([tokens.offsets[..., :3] @ turn.T, tokens.offsets[..., 3]])
    turned = tokens._replace(
        vectors=turn @ tokens.vectors, positions=tokens.positions @ turn.T, offsets=offsets
    )
    assert np.allclose(*run_network(model, tokens, turned).descriptors, atol=1e-3)

    plain, mirrored = run_network(model, tokens, tokens.mirrored()).descriptors
    owner, sides = reduce_shape(prepared_target()).fine.owner, np.zeros(len(plain))
    sides[owner] = bodies()[1].rest[:, 0]
    assert np.corrcoef(sides, sides[(plain @ mirrored.T).argmax(1)])[0, 1] < -0.9


@pytest.fixture(scope="module")
def task(tmp_path_factory):
    data = DataSettings(pairs=6, queries=32, parts=0.6)
    return MatcherTask(SMALL, data, Sources(0, tmp_path_factory.mktemp("cache")))


@pytest.fixture(scope="module")
def person(task):
    return task.populations[0].family("people", 0)[0]


def test_kinds_that_cannot_be_made_are_named_and_left_out(tmp_path):
    messages = []
    task = MatcherTask(SMALL, DataSettings(), Sources(0, tmp_path, progress=messages.append))
    procedural = "people characters quadrupeds creatures things jaws"
    assert task.populations[0].kinds == procedural.split()
    assert any("without heads" in message for message in messages)


def test_added_joint_parts_start_by_changing_nothing(tokens):
    pair = [torch.from_numpy(np.stack(each)) for each in zip(tokens, tokens, strict=True)]
    plain = Matcher(replace(SMALL, layers=2, slack=False, distortion=False))
    grown = Matcher(replace(SMALL, layers=2, joint_layers=2))
    grown.load_state_dict(plain.state_dict())
    with torch.no_grad():
        assert torch.allclose(plain(*pair)[0], grown(*pair)[0], atol=1e-5)


def test_fusing_removes_the_skin_inside_two_balls():
    ball = np.random.default_rng(0).normal(size=(3000, 3))
    ball /= np.linalg.norm(ball, axis=1, keepdims=True)
    faces = wound_outward(ball, ConvexHull(ball).simplices)[0]
    both = Mesh(np.vstack([ball, ball + np.eye(3)[0]]), np.vstack([faces, faces + len(ball)]))
    assert face_areas(*fused(both, 0.1)).sum() == pytest.approx(6 * np.pi, rel=0.05)


def test_disjoint_halves_share_nothing(person):
    rng, left = np.random.default_rng(0), person.keys[:, 0] > 0
    halves = [posed(person, rng)._replace(present=kept) for kept in (left, ~left)]
    samples = [sample_of(view_of(each, rng, "mesh"), rng, 32, False) for each in halves]
    assert not any(side.query_shared.any() for side in paired(samples, 0, rng, 1, 64))


def test_a_left_hand_shares_nothing_with_a_right_one():
    rng = np.random.default_rng(0)
    hands = [subject_of(each) for each in relatives(figures.hand, rng, 2, 1)]
    views = draw_views(hands, rng, "whole", clouds=0)
    for mirrored, share in ((False, 1), (True, 0)):
        samples = [sample_of(views[0], rng, 32, mirrored), sample_of(views[1], rng, 32, False)]
        side = paired(samples, 0, rng, 1, 64)[0]
        assert side.query_shared.mean() == pytest.approx(share, abs=0.1)


def test_relatives_differ_in_form_and_meet_at_their_wing_tips():
    rigs = relatives(creatures.aircraft, np.random.default_rng(0), 2, 1)
    first, second = (subject_of(each) for each in rigs)
    here, there = (each.rig.builds[0] for each in (first, second))
    nodes, exists = first.counterparts(second)
    assert abs(here[:, 0].max() / there[:, 0].max() - 1) > 0.1 and exists.mean() > 0.9
    assert there[nodes[here[:, 0].argmax()], 0] > 0.95 * there[:, 0].max()


@pytest.mark.parametrize("style", get_args(Style))
def test_training_samples_a_view_as_match_does(style, person):
    rng = np.random.default_rng(2)
    (view,) = draw_views([person], rng, style, clouds=0)
    quick, full = (sample_of(view, rng, 256, False, each).tokens for each in (False, True))
    finest = slice(8)  # the numbers that depend on how dense the nodes are
    assert np.abs(quick.scalars.mean(0) - full.scalars.mean(0))[finest].mean() < 0.05


@pytest.mark.slow
def test_procedural_pairs_are_seeded_and_teach_something(task):
    batch, again = (task.batch(np.random.default_rng(1)) for _ in range(2))
    assert torch.equal(batch["geodesics"], again["geodesics"])
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = task.build(SMALL)
    optimizer, losses = torch.optim.Adam(network.parameters(), 2e-3), []
    for _ in range(5):
        optimizer.zero_grad()
        losses.append(task.loss(network, batch))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1] < losses[0]
    assert all(each.grad is not None for each in network.parameters())


@pytest.mark.slow
@pytest.mark.parametrize("meshes", [True, False])
def test_a_users_shapes_share_their_keys(meshes, tmp_path):
    body = bodies()[1]
    for name, vertices in (("posed", body.vertices), ("rest", 100 * body.rest)):
        homolog.write(tmp_path / f"{name}.ply", (vertices, body.faces if meshes else None))
    data = DataSettings(pairs=1, queries=32, known="order")
    task = MatcherTask(SMALL, data, Sources(0, tmp_path, shapes=tmp_path))
    posed, rest = (task.populations[0].groups[0].subject(number) for number in (0, 1))
    feet = [each.keys[each.rig.builds[0][:, 1].argmin(), :3] for each in (posed, rest)]
    assert np.abs(feet[0][1] - feet[1][1]) < 0.05
    assert task.loss(task.build(SMALL), task.batch(np.random.default_rng(0))).isfinite()


def test_a_model_with_newer_inputs_is_refused(model, monkeypatch):
    monkeypatch.setitem(model.settings, "inputs", 99)
    with pytest.raises(homolog.InputError, match="inputs of version 99"):
        load_matcher()


def test_the_fitted_ranking_finds_the_evidence_that_matters(monkeypatch):
    monkeypatch.setattr(judges, "_STEPS", 60)
    rng, made = np.random.default_rng(0), []
    for number, strains in enumerate(rng.uniform(0, 1, (100, 3))):
        network = dict.fromkeys(Objections._fields if number < 80 else (), 0.0)
        evidence = [{"strain": each, "gap": rng.random(), **network} for each in strains]
        misses = np.repeat(np.where(strains < 0.25, 0.02, 0.5)[:, None], 4, 1)
        nodes = Nodes({"drift": rng.random(4)}, np.ones(4, bool), misses[0])
        made.append(Trial("", [], np.arange(3), evidence, np.eye(3, dtype=bool), misses, nodes))
    counts = tally(made, fitted := judges.fit_judges(made))
    assert counts["pairs"] == 80 and fitted["ranking"]["geometry"]["inputs"] == ["strain", "gap"]
    assert counts["right_first"] == counts["right_found"] and counts["good_but_wrong"] <= 1
    assert counts["good"] > 15


@pytest.mark.slow
def test_a_trial_knows_the_truth_about_its_maps(model, task, monkeypatch):
    monkeypatch.setattr(trials, "_KINDS", {"people": 1})
    monkeypatch.setattr(trials, "_STYLES", {"part": 1})
    trial = trials.draw_trial(task.populations[1], model, Settings(), 0)
    assert judges.rightness(trial)[0] > 0.5 and 0.5 < trial.nodes.shared.mean() < 0.98


@pytest.mark.slow
def test_a_trial_of_unrelated_subjects_has_no_right_map(model, task, monkeypatch):
    monkeypatch.setattr(trials, "_KINDS", {"creatures": 1})
    monkeypatch.setattr(trials, "_STYLES", {"whole": 1})
    monkeypatch.setattr(trials, "_UNRELATED", 1)
    trial = trials.draw_trial(task.populations[1], model, Settings(), 0)
    assert not judges.rightness(trial).any() and not trial.nodes.shared.any()
