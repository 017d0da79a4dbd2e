"""The shipped networks, fine-tuned on a user's folder."""

import numpy as np
import pytest
import torch
from tiny_sets import write_off_with_vts

import homolog
from homolog.cli import main
from homolog.demo import BODIES, SCANS
from homolog.learning.export import load_network
from homolog.learning.recipe import load_recipe
from homolog.learning.task import Sources
from homolog.learning.tasks import task_for
from homolog.models.loader import shipped_path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("recipe", "job", "setting", "pair"),
    [
        ("matcher-tune", "match", "data.validation_pairs=1", BODIES),
        ("registrar-tune", "register", "data.own=2", SCANS),
    ],
)
def test_fine_tuning_writes_a_model_that_does_its_job(
    tmp_path, monkeypatch, recipe, job, setting, pair
):
    monkeypatch.chdir(tmp_path)
    write_off_with_vts(tmp_path / "mine", "ab")
    changes = f"run.steps=2 run.validations=1 run.keep=last data.pairs=1 {setting}".replace(
        " ", " --set "
    )
    with pytest.raises(SystemExit, match="0"):
        main(f"train {recipe} --init shipped --shapes mine --set {changes}".split())
    shipped, tuned = load_network(shipped_path(job)), load_network("model.onnx")
    after = tuned.network.state_dict()
    changes = [(after[name] - old).abs().max() for name, old in shipped.network.named_parameters()]
    assert 0 < max(changes) < 0.01 and tuned.training["own_shapes"]
    assert getattr(homolog, job)(*pair, method="learned", model="model.onnx").verdict == "good"


def test_shapes_without_correspondences_are_paired_with_bent_copies(tmp_path):
    write_off_with_vts(tmp_path / "mine", "ab")
    recipe = load_recipe("matcher-tune", ["data.known=none", "data.pairs=1", "data.parts=0"])
    sources = Sources(0, tmp_path, None, tmp_path / "mine", lambda message: None)
    batch = task_for("matcher")(recipe.network, recipe.data, sources).batch(
        np.random.default_rng(0)
    )
    gaps = torch.cdist(*batch["query_keys"]).amin(1)
    assert batch["query_shared"].mean() > 0.9 and gaps.median() < 0.03
    assert not torch.allclose(*batch["geodesics"])
