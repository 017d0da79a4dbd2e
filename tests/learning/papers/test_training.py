"""Every variant of both papers as a recipe setting, users' own folders, and `homolog inspect`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from numpy.random import default_rng
from PIL import Image
from scipy.spatial import cKDTree
from tiny_sets import blob, write_modelnet_off, write_off_with_vts

import homolog
from homolog.cli import main
from homolog.demo import BODIES, SCANS
from homolog.evaluation import Selection, evaluate, methods_for
from homolog.geometry.rigid import moved
from homolog.learning.attpos.data import random_turn
from homolog.learning.attpos.network import AttPos, AttPosSettings
from homolog.learning.attpos.settings import DataSettings
from homolog.learning.export import load_network
from homolog.learning.inspection.figures import heaviest_edges
from homolog.learning.inspection.probes import probe
from homolog.learning.processes import Processes
from homolog.learning.recipe import load_recipe
from homolog.learning.rgm.data import draw_pairs
from homolog.learning.rgm.network import RgmSettings
from homolog.learning.stepper import Stepper
from homolog.learning.task import Sources
from homolog.learning.tasks import task_for
from homolog.learning.trainer import Places, train
from homolog.learning.user_shapes import read_user_groups, read_user_shapes
from homolog.models.loader import shipped_path

SMALL = {
    "attpos": "network.points=32 network.layers=2 data.pairs=2 data.validation_pairs=2",
    "rgm": "network.points=32 data.pairs=2 data.validation_pairs=1",
}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("own")
    return {
        "attpos": write_off_with_vts(root / "bodies", "abcdef"),
        "rgm": write_modelnet_off(root / "objects"),
    }


def small(paper, settings=""):
    return load_recipe(f"{paper}-cpu", f"{SMALL[paper]} {settings}".split())


def task_of(recipe, cache, shapes=None):
    sources = Sources(0, cache, shapes=shapes)
    return task_for(recipe.architecture)(recipe.network, recipe.data, sources)


def first_loss(recipe, task):
    """Takes one step, which must move every matrix."""
    torch.manual_seed(0)
    network = task.build(recipe.network)
    before = {name: p.clone() for name, p in network.named_parameters() if p.ndim > 1}
    stepper = Stepper(network, recipe, Processes(torch.device("cpu")))
    loss = stepper.step(task, task.batch(np.random.default_rng(0)), 0, 0.1)
    assert not any(torch.equal(p, network.get_parameter(name)) for name, p in before.items())
    return loss


@pytest.fixture(scope="module")
def models(folders, tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    recipe = small("attpos", "run.steps=120 run.validations=1")
    train(recipe, Places(root / "attpos.onnx", shapes=folders["attpos"]))
    return {"attpos": root / "attpos.onnx", "rgm": shipped_path("rgm")}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("paper", "setting"),
    [
        ("attpos", "network.rotary=false"),
        ("attpos", "network.residual_attention=false"),
        ("attpos", "network.bidirectional=false"),
        ("attpos", "network.attention=surface"),
        ("attpos", "network.attention=entmax"),
        ("attpos", "data.resample=false"),
        ("attpos", "data.upright=false"),
        ("attpos", "data.loss=chamfer"),
        ("attpos", "data.known=none"),
        ("attpos", "data.loss=distance"),
        ("attpos", "data.guidance=1"),
        ("attpos", "data.noisy=1"),
        ("rgm", "network.ais=false"),
        ("rgm", "network.graph=full"),
        ("rgm", "network.graph=radius"),
        ("rgm", "network.slack=false"),
        ("rgm", "data.protocol=clean"),
        ("rgm", "data.protocol=noise"),
        ("rgm", "data.protocol=unseen"),
    ],
)
def test_a_variant_trains_and_changes_the_loss(folders, tmp_path, paper, setting):
    recipes = small(paper), small(paper, setting)
    plain, varied = (first_loss(r, task_of(r, tmp_path, folders[paper])) for r in recipes)
    assert np.isfinite(varied)
    assert varied != plain


def test_upright_shapes_keep_their_height_and_face_every_way():
    rng, upright = np.random.default_rng(0), DataSettings(upright=True)
    frames = np.array([random_turn(AttPosSettings(), upright, rng) for _ in range(200)])
    np.testing.assert_allclose(frames[:, 1, 1], 1)
    headings = np.arctan2(frames[:, 2, 0], frames[:, 2, 2])
    assert np.histogram(headings, 8, (-np.pi, np.pi))[0].min() > 0


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "fewer"),
    [("attpos-paper", "data.validation_pairs=2"), ("rgm-paper", "data.objects=2")],
)
def test_a_paper_size_network_takes_a_step(folders, tmp_path, name, fewer):
    recipe = load_recipe(name, ["network.points=24", "data.pairs=1", fewer])
    assert np.isfinite(first_loss(recipe, task_of(recipe, tmp_path, folders[recipe.architecture])))


@pytest.mark.parametrize("paper", SMALL)
def test_the_loss_holds_in_mixed_precision(folders, tmp_path, paper):
    task = task_of(recipe := small(paper), tmp_path, folders[paper])
    network, batch = task.build(recipe.network), task.batch(np.random.default_rng(0))
    with torch.autocast("cpu", torch.bfloat16):
        mixed = task.loss(network, batch)
    assert mixed.dtype == torch.float32
    assert mixed.item() == pytest.approx(task.loss(network, batch).item(), rel=0.1)


@pytest.mark.parametrize(
    ("paper", "settings"),
    [
        ("attpos", "data.shapes=4 data.kind=people"),
        ("attpos", "data.shapes=4 data.kind=animals"),
        ("rgm", "data.objects=7 data.protocol=unseen"),
    ],
)
def test_trains_and_validates_on_procedural_shapes(tmp_path, paper, settings):
    task = task_of(recipe := small(paper, settings), tmp_path)
    assert np.isfinite(first_loss(recipe, task))
    assert np.isfinite([*task.validate(task.build(recipe.network).eval()).values()]).all()


def test_unseen_categories_stay_out_of_training(folders, tmp_path):
    assert len(task_of(small("rgm"), tmp_path, folders["rgm"]).clouds) == 2
    assert len(task_of(small("rgm", "data.protocol=unseen"), tmp_path, folders["rgm"]).clouds) == 1


def test_nearly_aligned_pairs_keep_their_truth():
    data, rng = small("rgm", "data.nearly_aligned=1 data.pairs=8").data, np.random.default_rng(0)
    for pair in draw_pairs([blob(0, 1024).vertices], RgmSettings(), data, rng):
        gaps = cKDTree(pair.target).query(moved(pair.source, pair.transform))[0]
        assert np.quantile(gaps, 0.4) < 0.03
        assert np.trace(pair.transform[:3, :3]) > 1 + 2 * np.cos(np.radians(35))


def test_goals_are_the_same_points_on_the_other_shape(folders, tmp_path, monkeypatch):
    monkeypatch.setattr("homolog.learning.attpos.data.UPRIGHT_TURNS", ("",))
    batch = task_of(small("attpos"), tmp_path, folders["attpos"]).batch(np.random.default_rng(0))
    assert (batch["source"] - batch["source_goal"]).abs().max() < 0.15
    assert (batch["source"] - batch["target"]).abs().max() > 0.5


@pytest.mark.slow
def test_a_model_trained_on_an_own_folder_has_learned(models, folders):
    methods = methods_for("shapes", models=[models["attpos"]])
    assert (
        evaluate("shapes", folders["attpos"], methods, Selection(2)).figures["attpos"]["age"] < 0.15
    )


def test_training_keeps_to_the_listed_pairs(tmp_path):
    order = np.random.default_rng(0).permutation(80)
    for number, name in enumerate(["a0", "a1", "a2", "b0", "b1", "c0"]):
        shape, template = blob(number), order if name[0] == "b" else np.arange(80)
        np.savez(tmp_path / name, vertices=shape.vertices, faces=shape.faces, template=template)
    (tmp_path / "pairs.txt").write_text("a0 a1\na2 a1\nb0 b1\n")
    said = []
    groups = read_user_groups(tmp_path, "auto", said.append)
    assert [(g.names, g.listed) for g in groups] == [
        (["a0", "a1", "a2"], [(0, 1), (2, 1)]),
        (["b0", "b1"], [(0, 1)]),
    ]
    assert said[-1].endswith("in no pair, so not used: c0")
    batch = task_of(small("attpos", "data.turned=0"), tmp_path, tmp_path).batch(default_rng(0))
    assert (batch["source"] - batch["source_goal"]).abs().max() < 0.15


def test_shapes_and_correspondences_that_are_dropped_are_named(tmp_path):
    for name, shape in (("a", blob(0)), ("b", blob(1)), ("odd", blob(0, 50))):
        homolog.write(tmp_path / f"kind/{name}.vtp", shape)
    homolog.write(tmp_path / "other/stub.ply", homolog.Shape(blob(0).vertices[:5]))
    said = []
    own = read_user_shapes(tmp_path, "auto", said.append)
    assert own.names == ["kind/a", "kind/b", "kind/odd"] and own.templates is None
    assert "stub has only 5 points" in said[0] and "odd has other triangles" in said[1]


@pytest.mark.parametrize("paper", SMALL)
def test_one_stacked_file_is_trained_on(tmp_path, paper):
    np.savez(file := tmp_path / "all.npz", vertices=[blob(k).vertices for k in range(3)])
    recipe = small(paper)
    assert np.isfinite(first_loss(recipe, task_of(recipe, tmp_path, file)))


def test_a_new_rotary_base_outlasts_loaded_weights():
    settings = small("attpos").network
    network = AttPos(replace(settings, rotary_base=100))
    wanted = network.frequencies.clone()
    network.load_state_dict(AttPos(settings).state_dict())
    assert torch.equal(network.frequencies, wanted)


def test_clouds_without_correspondences_train_by_chamfer_distance(models, tmp_path):
    for number in range(3):
        homolog.write(
            tmp_path / f"clouds/{number}.xyz", homolog.Shape(blob(0, 70 + number).vertices)
        )
    places = Places(tmp_path / "m.onnx", shapes=tmp_path / "clouds", init=models["attpos"])
    record = train(small("attpos", "run.steps=2 run.validations=1"), places)
    assert list(record["validation"]) == ["chamfer"]
    assert record["validation"]["chamfer"] < 0.3


@pytest.mark.slow
@pytest.mark.parametrize("name", ["attpos", "rgm", "match", "register"])
def test_a_probe_gives_attention_that_sums_to_one(models, folders, name):
    files = {"match": BODIES, "register": SCANS}.get(name) or [blob(0), blob(1, 90)]
    loaded = load_network(models.get(name) or shipped_path(name))
    insight = probe(loaded, tuple(map(homolog.prepare, files)))
    count = sum(map(len, insight.tokens))
    assert len(insight.attention) >= 2
    for maps in insight.attention.values():
        assert maps.shape[1:] == (count, count)
        # AttPos's separator, which is left out, takes a little.
        np.testing.assert_allclose(maps.sum(2), 1, atol=0.3 if name == "attpos" else 1e-4)
    assert all(len(embedding) == count for embedding in insight.embeddings.values())
    assert bool(insight.edges) == (loaded.task.job == "register")
    for tokens, file in zip(insight.tokens, files, strict=True):
        vertices = homolog.prepare(file).shape.vertices
        assert np.median(cKDTree(vertices).query(tokens)[0]) < 0.02 * np.ptp(vertices, axis=0).max()


def test_the_heaviest_edges_leave_out_loops_and_absent_ones():
    ends, weights = heaviest_edges(np.array([[9, 1, 0], [1, 9, 3], [0, 2, 9.0]]))
    assert (ends.tolist(), weights.tolist()) == ([[1, 2], [0, 1]], [5, 2])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("paper", "protocol", "pictures"),
    [
        ("attpos", "shapes", "attention embeddings scatter errors textures"),
        (
            "rgm",
            "objects-partial",
            "attention embeddings scatter graph histograms",
        ),
    ],
)
def test_inspect_draws_every_picture(models, folders, tmp_path, capsys, paper, protocol, pictures):
    arguments = ["inspect", protocol, folders[paper], "--model", models[paper], "-o", tmp_path]
    arguments += ["--shared-points", 64, "--pairs", 2]
    with pytest.raises(SystemExit, match="0"):
        main([*map(str, arguments)])
    files = [*map(Path, capsys.readouterr().out.splitlines())]
    assert [file.stem.removeprefix(f"{paper}-") for file in files] == pictures.split()
    for file in files:
        pixels = np.asarray(Image.open(file).convert("RGB"), int)
        assert (np.ptp(pixels, axis=2) > 40).mean() > 0.003  # some colour, not only text
        assert len(np.load(file.with_suffix(".npz"))) >= 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("evaluate f1k {data} --model {rgm}", "rgm.onnx: this is a model for register, not for"),
        (
            "inspect register {data} {data} --model {attpos}",
            "attpos.onnx: this is a model for match",
        ),
        ("inspect match {data} --model {attpos}", "takes two shapes"),
        ("inspect shapes {data} --model {attpos} --pair 30", "there is no pair 30"),
        (
            "train attpos-cpu --shapes {data} --set network.points=81",
            "lower network.points from 81",
        ),
    ],
)
def test_bad_input_is_refused(models, folders, capsys, monkeypatch, tmp_path, arguments, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match="2"):
        main([word.format(data=folders["attpos"], **models) for word in arguments.split()])
    assert message in capsys.readouterr().err
