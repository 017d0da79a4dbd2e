"""The matching network, its model file and its training data."""

import numpy as np
import pytest
import torch
from demo_bodies import bodies, prepared_target
from scipy.spatial.transform import Rotation

import homolog
from homolog.learning.export import load_network
from homolog.learning.matcher.network import MatcherSettings
from homolog.learning.matcher.population import KINDS
from homolog.learning.matcher.task import DataSettings, MatcherTask
from homolog.learning.task import Sources
from homolog.matching import reduce
from homolog.matching.description import run_network, tokens_of
from homolog.matching.reduction import reduce_shape
from homolog.models import load_model

SMALL = MatcherSettings(tokens=32, width=32, vectors=4, layers=1, joint_layers=1, descriptor=8)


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


@pytest.mark.slow
@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "animals"])
def test_procedural_pairs_are_seeded_and_teach_something(kind, tmp_path):
    task = MatcherTask(SMALL, DataSettings(queries=32), Sources(0, tmp_path))
    batch, again = (
        task._stacked(task.populations[0], [kind], np.random.default_rng(1)) for _ in range(2)
    )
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


@pytest.mark.slow
@pytest.mark.parametrize("meshes", [True, False])
def test_a_users_shapes_share_their_keys(meshes, tmp_path):
    body = bodies()[1]
    for name, vertices in (("posed", body.vertices), ("rest", 100 * body.rest)):
        homolog.write(tmp_path / f"{name}.ply", (vertices, body.faces if meshes else None))
    data = DataSettings(pairs=1, queries=32, known="order")
    task = MatcherTask(SMALL, data, Sources(0, tmp_path, shapes=tmp_path))
    posed, rest = (task.populations[0].subject(number) for number in (0, 1))
    feet = [each.keys[each.rig.builds[0][:, 1].argmin(), :3] for each in (posed, rest)]
    assert np.abs(feet[0][1] - feet[1][1]) < 0.05
    assert task.loss(task.build(SMALL), task.batch(np.random.default_rng(0))).isfinite()
