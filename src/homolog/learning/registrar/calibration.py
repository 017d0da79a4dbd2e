"""Fit the odds by which `register` ranks poses and gives its verdict, on synthetic pairs.

`homolog calibrate` runs this.

The odds go into the model's file. With --classical FILE, those of the classical description are
fitted too, and written there.
"""

import json
import math
from collections.abc import Callable
from pathlib import Path

from homolog.io.atomic import write_text
from homolog.learning.calibration import write_calibration
from homolog.learning.registrar.fitting import Trial, as_json, fit_table
from homolog.learning.registrar.trials import gather
from homolog.learning.synthesis.objects import Stock
from homolog.models import calibration_of, load_model

SCENES = {"rooms": 180, "streets": 5, "scans": 90, "clouds": 400, "maps": 45}


def calibrate(
    model: Path,
    material: Path | None = None,
    output: Path | None = None,
    seed: int = 0,
    share: float = 1.0,
    classical: Path | None = None,
    progress: Callable[[str], None] = lambda message: None,
) -> None:
    """Store the odds in `model`, or in a copy at `output`. The meshes are those kept from training.

    `share` scales the number of scenes. A kind of pair that none of them gives keeps its odds.
    """
    network = load_model(model, "register", 1).checked("registrar")
    scenes = {kind: math.ceil(share * count) for kind, count in SCENES.items()}
    models, stock = [network, *([None] if classical else [])], Stock(material, held_out=True)
    learned, *unlearned = gather(scenes, stock, models, seed, progress)
    write_calibration(model, calibration_of(network, "register") | _tables(learned), output)
    if classical:
        write_text(classical, json.dumps(_tables(unlearned[0])) + "\n")


def _tables(trials: dict[str, list[Trial]]) -> dict[str, dict[str, list]]:
    return {kind: as_json(fit_table(each)) for kind, each in trials.items()}
