"""AttPos at its published size against the reference vectors."""

from dataclasses import asdict, replace

import numpy as np
import pytest
import torch
from reference_vectors import assert_close, vectors, write_checkpoints

import homolog
from homolog.cli import main
from homolog.evaluation.map_metrics import Ruler, chamfer_figures
from homolog.learning.attpos.losses import published_loss, separator_loss
from homolog.learning.attpos.network import AttPos, AttPosSettings, entmax
from homolog.learning.attpos.published import read_published
from homolog.learning.paired import as_batch, on_arrays
from homolog.matching.paper.procedure import Prediction, predict
from homolog.matching.paper.sampling import area_centre
from homolog.models import load_model

REFERENCE = vectors("attpos")
FAUST_FACTOR = 0.741


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    return write_checkpoints("attpos", tmp_path_factory.mktemp("attpos"))


@pytest.fixture(scope="module")
def network(checkpoint):
    return read_published(checkpoint, AttPosSettings())


@pytest.fixture(scope="module")
def model_file(checkpoint):
    with pytest.raises(SystemExit, match="0"):
        main(["import-weights", "attpos", str(checkpoint), "-o", str(checkpoint / "model.onnx")])
    return checkpoint / "model.onnx"


def prepared(raw):
    points = FAUST_FACTOR * raw.astype(float)
    return points - area_centre(points, 0.05)


def test_has_the_published_size(network):
    assert sum(parameter.numel() for parameter in network.parameters()) == 19_251_779


@pytest.mark.parametrize("name", ["x", "y"])
def test_prepares_a_shape(name):
    assert_close(prepared(REFERENCE[f"{name}_raw"]), REFERENCE[name], 1e-6)


@torch.no_grad()
def test_reproduces_the_output_and_every_layer(network):
    trace, rows = {}, REFERENCE["rows"]
    out = network(as_batch(REFERENCE["x"]), as_batch(REFERENCE["y"]), trace)
    assert_close(out[0], REFERENCE["out"])
    for name in ("embedding", "layer1_mid", "layer1_out", "layer3_out", "layer6_out"):
        assert_close(trace[name][0, rows], REFERENCE[name])
    for name in ("layer1_scores", "layer6_attention"):
        assert_close(trace[name][0][:, rows], REFERENCE[name])


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("out_no_pos", {"rotary": False}),
        ("out_no_ra", {"residual_attention": False}),
        ("out_entmax", {"attention": "entmax"}),
        ("out_surface", {"attention": "surface"}),
    ],
)
def test_reproduces_a_variant(network, name, change):
    with torch.device("meta"):
        variant = AttPos(replace(network.settings, **change))
    variant.load_state_dict(network.state_dict(), assign=True)
    assert_close(on_arrays(variant)(REFERENCE["x"], REFERENCE["y"]), REFERENCE[name])


@pytest.mark.parametrize("spread", [0.01, 0.3, 3, 30])
def test_entmax_sums_to_one_on_rows_of_the_published_length(spread):
    scores = torch.from_numpy(np.random.default_rng(0).exponential(spread, (50, 2001)))
    assert_close(entmax(scores).sum(-1), 1, 1e-5)


def test_entmax_has_the_gradient_of_its_closed_form():
    rng = np.random.default_rng(0)
    scores = torch.tensor(rng.normal(size=40), dtype=torch.float32, requires_grad=True)
    pull = torch.tensor(rng.normal(size=40), dtype=torch.float32)
    attention = entmax(scores)
    (attention * pull).sum().backward()
    roots = attention.detach().sqrt()
    assert_close(scores.grad, roots * (pull - (roots * pull).sum() / roots.sum()), 1e-5)


def test_reads_out_by_the_smaller_chamfer_distance():
    x, y, out = (REFERENCE[name] for name in ("x", "y", "out"))
    moved_x, moved_y = out[: len(x)], out[len(x) + 1 :]
    distances = [chamfer_figures(*pair)["chamfer"] for pair in ((x, moved_y), (y, moved_x))]
    assert_close(distances, REFERENCE["chamfer"])
    via_y, via_x = REFERENCE["match_via_y"], REFERENCE["match_via_x"]
    assert np.array_equal(Prediction(x, y, moved_x + 9, moved_y).maps()[0], via_y)
    assert np.array_equal(Prediction(x, y, moved_x, moved_y + 9).maps()[0], via_x)
    one_way = Prediction(x, y, moved_x, x[np.arange(len(y)) % len(x)], bidirectional=False)
    assert np.array_equal(one_way.maps()[0], via_x)


def test_reproduces_the_loss_and_the_geodesic_error(network):
    x, y = prepared(REFERENCE["mesh_x"]), prepared(REFERENCE["mesh_y"])
    out = on_arrays(network)(x, y)
    assert_close(out, REFERENCE["mesh_out"])
    batch = {"source": as_batch(x), "source_goal": as_batch(y), "target_goal": as_batch(x)}
    loss = published_loss(as_batch(out), batch, paired=True, bidirectional=True)
    loss += separator_loss(as_batch(out), batch, finds_upright=False)
    assert loss.item() == pytest.approx(REFERENCE["mesh_loss"], rel=1e-5)
    ruler = Ruler(homolog.Shape(y, REFERENCE["mesh_faces"]))
    errors = ruler.between(np.arange(len(x)), REFERENCE["mesh_match"]) / ruler.diameter
    assert_close(errors, REFERENCE["mesh_errors"])
    assert_close(errors.mean(), REFERENCE["mesh_age"])


@pytest.mark.slow
def test_an_imported_model_gives_the_reference_output(model_file):
    out = load_model(model_file, "match").run_pair(REFERENCE["x"], REFERENCE["y"])
    assert_close(out, REFERENCE["out"])


def test_method_paper_gives_the_reference_map(model_file):
    x, y = (FAUST_FACTOR * REFERENCE[name] for name in ("mesh_x", "mesh_y"))
    fit = homolog.match(x, y, method="paper", model=model_file)
    assert np.array_equal(fit.indices, REFERENCE["mesh_match"])


def test_register_refuses_the_model(model_file):
    with pytest.raises(homolog.InputError, match=r"model\.onnx.*for match, not for register"):
        homolog.register(REFERENCE["x"], REFERENCE["y"], method="paper", model=model_file)


def test_large_shapes_are_sampled_and_the_map_lifted():
    rng = np.random.default_rng(0)
    source = rng.uniform(size=(3000, 3)) * [1, 1, 0]
    order, sizes = rng.permutation(3000), []

    def stay_in_place(x, y):
        sizes.extend([len(x), len(y)])
        return np.vstack([x, [[-1, -1, -1]], y])

    settings = asdict(AttPosSettings(points=400))
    forward, backward = predict(stay_in_place, settings, source, source[order] + 5, rng).maps()
    assert sizes == [400, 400] * 4
    assert np.linalg.norm(source[order][forward] - source, axis=1).mean() < 0.025
    assert np.linalg.norm(source[backward] - source[order], axis=1).mean() < 0.025
    assert len(np.unique(forward)) > 1000


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"2.bias": None}, r"missing tensor 2\.bias"),
        ({"12.bias": torch.zeros(3)}, r"unexpected tensor 12\.bias"),
        ({"2.bias": torch.zeros(3)}, r"tensor 2\.bias has shape \(3,\), not \(32,\)"),
        ({"2.bias": torch.full((32,), torch.nan)}, r"tensor 2\.bias holds values that are not"),
        ({"2.bias": [0.0] * 32}, r"2\.bias is not a tensor"),
        ({"2.bias": AttPosSettings()}, "not a checkpoint of plain tensors"),
    ],
)
def test_a_faulty_checkpoint_is_refused_by_name(checkpoint, tmp_path, change, message):
    tensors = torch.load(checkpoint / "l1.trained_model.pt", weights_only=True) | change
    tensors = {name: value for name, value in tensors.items() if value is not None}
    torch.save(tensors, tmp_path / "l1.trained_model.pt")
    with pytest.raises(homolog.InputError, match=rf"l1\.trained_model\.pt: {message}"):
        read_published(tmp_path, AttPosSettings(layers=1))
