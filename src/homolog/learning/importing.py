"""Turn the papers' own checkpoints into model files."""

from pathlib import Path
from typing import Literal

import torch

from homolog.learning.attpos import published as attpos
from homolog.learning.attpos.network import AttPosSettings
from homolog.learning.export import check_model_output, export
from homolog.learning.rgm import published as rgm
from homolog.learning.rgm.network import RgmSettings
from homolog.shape import InputError


def import_weights(
    architecture: Literal["attpos", "rgm"], checkpoint: Path, output: Path, slack: bool = True
) -> None:
    if architecture == "attpos" and not slack:
        raise InputError("--no-slack is for rgm alone")
    check_model_output(output, [checkpoint])
    network: attpos.AttPos | rgm.Rgm
    with torch.random.fork_rng(devices=[]):
        if architecture == "attpos":
            network = attpos.read_published(checkpoint, AttPosSettings())
        else:
            network = rgm.read_published(checkpoint, RgmSettings(slack=slack))
    export(network, architecture, network.settings, output, {"imported_from": checkpoint.name})
