"""RGM at its published size against the reference vectors."""

from dataclasses import asdict, replace
from functools import partial

import numpy as np
import pytest
import torch
from reference_vectors import assert_close, vectors, write_checkpoints

import homolog
from homolog.cli import main
from homolog.learning.paired import as_batch, on_arrays
from homolog.learning.rgm.network import Rgm, RgmSettings, sinkhorn
from homolog.learning.rgm.published import published_name, read_published
from homolog.learning.rgm.task import matching_loss
from homolog.models import load_model
from homolog.registration.paper import assign, estimate, paper_pose, second_pass

REFERENCE = vectors("rgm")
X, Y = REFERENCE["x"].astype(float), REFERENCE["y"].astype(float)


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return write_checkpoints("rgm", tmp_path_factory.mktemp("rgm")) / "params_best.pt"


@pytest.fixture(scope="module")
def network(checkpoint):
    return read_published(checkpoint, RgmSettings())


@pytest.fixture(scope="module")
def model_file(checkpoint):
    file = checkpoint.with_name("model.onnx")
    with pytest.raises(SystemExit, match="0"):
        main(["import-weights", "rgm", str(checkpoint), "-o", str(file)])
    return file


@pytest.mark.slow
def test_has_the_published_size(network):
    assert sum(parameter.numel() for parameter in network.parameters()) == 25_000_836
    assert len(network.state_dict()) == 138


@torch.no_grad()
def test_reproduces_the_output_and_both_stages(network):
    trace, rows = {}, REFERENCE["rows"]
    matching = network(as_batch(X), as_batch(Y), trace)
    assert_close(matching[0], REFERENCE["s"])
    assert_close(trace["s0"][0], REFERENCE["s0"])
    for stage in (0, 1):
        for name in ("f{}_x", "f{}_y", "t{}_x", "edges{}_x", "g{}_x"):
            assert_close(trace[name.format(stage)][0, rows], REFERENCE[name.format(stage)])
        assert_close(trace[f"z{stage}"][0], REFERENCE[f"z{stage}"], 1e-3)
    assert np.array_equal(assign(matching[0].numpy(), slack=True), REFERENCE["match"])
    loss = matching_loss(matching, torch.from_numpy(REFERENCE["loss_truth"])[None])
    assert_close(loss, REFERENCE["loss"])


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("s_no_slack", {"slack": False}),
        ("s_no_ais", {"ais": False}),
        ("s_full_graph", {"graph": "full"}),
        ("s_radius_graph", {"graph": "radius"}),
    ],
)
def test_reproduces_a_variant(network, name, change):
    with torch.device("meta"):
        variant = Rgm(replace(network.settings, **change)).eval()
    weights = network.state_dict()
    variant.load_state_dict({key: weights[key] for key in variant.state_dict()}, assign=True)
    assert_close(on_arrays(variant)(X, Y), REFERENCE[name])


@pytest.mark.parametrize("slack", [True, False])
@pytest.mark.parametrize(("spread", "level"), [(1, 0), (60, 0), (200, -500)])
def test_sinkhorn_agrees_with_logarithms_on_extreme_scores(slack, spread, level):
    scores = torch.from_numpy(np.random.default_rng(0).normal(level, spread, (30, 45)))
    logs = torch.nn.functional.pad(scores, (0, 1, 0, 1), value=0.0 if slack else -torch.inf)
    for _ in range(20):
        logs[:-1] -= logs[:-1].logsumexp(1, keepdim=True)
        logs[:, :-1] -= logs[:, :-1].logsumexp(0, keepdim=True)
    assert_close(sinkhorn(scores[None], 20, slack)[0], logs[:-1, :-1].exp(), 1e-6)


@pytest.mark.slow
def test_an_imported_model_reproduces_each_step_of_the_test_procedure(model_file):
    model = load_model(model_file, "register")
    assert_close(model.run_pair(X, Y), REFERENCE["s"])
    assert np.array_equal(second_pass(model.run_pair, X, Y[:120], True), REFERENCE["reg_forward"])
    assert np.array_equal(second_pass(model.run_pair, Y[:120], X, True), REFERENCE["reg_backward"])
    assert np.array_equal(paper_pose(X, Y[:120], model)[1], REFERENCE["reg_match"])


@pytest.mark.slow
def test_method_paper_gives_the_reference_pose(model_file):
    pose = homolog.register(X, Y[:120], method="paper", model=model_file)
    assert_close(pose.transform[:3], REFERENCE["reg_transform"])


def test_match_refuses_the_model(model_file):
    with pytest.raises(homolog.InputError, match=r"model\.onnx.*for register, not for match"):
        homolog.match(X, Y, method="paper", model=model_file)


def nearest_wins(source, target):
    gaps = np.linalg.norm(source[:, None] - target, axis=-1)
    return ((gaps == gaps.min(1, keepdims=True)) & (gaps < 0.05)).astype(float)


@pytest.mark.parametrize("points", [1024, 130])
def test_clouds_may_differ_in_size_and_exceed_the_trained_one(points):
    settings, rng = asdict(RgmSettings(points=points)), np.random.default_rng(0)
    transform, matches = estimate(nearest_wins, settings, Y, Y[:100] + 0.001, rng)
    assert_close(transform[:3], np.c_[np.eye(3), [0.001] * 3], 1e-9)
    assert np.array_equal(matches[matches >= 0], np.flatnonzero(matches >= 0))
    assert (matches >= 0).sum() >= 90


def test_without_a_match_the_pose_is_the_identity():
    settings, rng = asdict(RgmSettings()), np.random.default_rng(0)
    transform, matches = estimate(nearest_wins, settings, X, X + 9, rng)
    assert np.array_equal(transform, np.eye(4))
    assert (matches == -1).all()


def test_a_cloud_smaller_than_a_neighbourhood_is_refused(model_file):
    with pytest.raises(homolog.InputError, match="a cloud has 19"):
        paper_pose(X[:19], Y, load_model(model_file, "register"))


@pytest.mark.slow
def test_no_slack_is_recorded_in_the_model(tmp_path, monkeypatch):
    small = partial(RgmSettings, local=(4,), width=4, graph="full", sinkhorn_rounds=2)
    monkeypatch.setattr("homolog.learning.importing.RgmSettings", small)
    tensors = {
        published_name(name): each[..., None, None] if name.endswith("linear.weight") else each
        for name, each in Rgm(small()).state_dict().items()
    }
    torch.save(tensors, file := tmp_path / "clean.pt")
    with pytest.raises(SystemExit, match="0"):
        main(["import-weights", "rgm", str(file), "--no-slack", "-o", f"{tmp_path}/m.onnx"])
    model = load_model(tmp_path / "m.onnx", "register")
    assert model.settings["slack"] is False
    assert_close(model.run_pair(X, Y).sum(0), 1)  # a slack would take its share of each column


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rgm", "{file}", "-o", "{file}"], "the input"),
        (["rgm", "{file}.absent"], "no such file"),
        (["attpos", "{file}"], "expected the folder"),
        (["attpos", "{file}", "--no-slack"], "for rgm alone"),
    ],
)
def test_a_wrong_import_is_refused(checkpoint, capsys, arguments, message):
    with pytest.raises(SystemExit, match="2"):
        main(["import-weights", *(word.format(file=checkpoint) for word in arguments)])
    assert message in capsys.readouterr().err
