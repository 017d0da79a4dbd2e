"""RGM's supplement."""

from pathlib import Path

from homolog.evaluation import Evaluation, Selection
from homolog.evaluation.quoted import quoted_figures
from homolog.learning.inspection.running import draw_match_errors
from homolog.learning.reproduction.study import Study, joined, with_intervals

_VARIANTS = {
    "full": [],
    "no-ais": ["network.ais=false"],
    "full-graph": ["network.graph=full"],
    "radius-graph": ["network.graph=radius"],
}
_VARIANT_POINTS = 256  # that their recipe trains on


def reproduce(study: Study) -> Path:
    study.require("shapenet-partial")
    histograms = []
    for kind in ("clean", "noise", "partial"):
        found = study.score(protocol := f"shapenet-{kind}", study.shipped(protocol))
        study.blocks += [f"## Table 1: ShapeNet, {kind}", found.table()]
        label, scores = next(iter(found.scores.items()))
        file = study.output / f"figures/histograms-{kind}.png"
        histograms.append(draw_match_errors(scores, label, protocol, file))
    _times(study, found)
    study.pictures("Correspondence errors", histograms)
    study.inspect("The learned graph", protocol, study.shipped(protocol), "figures")
    if study.steps:
        _ablations(study)
    return study.write("RGM")


def _times(study: Study, partial: Evaluation) -> None:
    quoted = {f"{k} (quoted)": row for k, row in quoted_figures(partial.protocol.name).items()}
    rows = {
        name: {"time": 1000 * row["seconds"]} for name, row in (partial.figures | quoted).items()
    }
    study.table("Table 2: time for a partial pair", "method", {"time": "milliseconds"}, rows)
    study.blocks.append("The quoted networks ran on a GTX 1080, and ICP and FGR on an i7-7700K.")


def _ablations(study: Study) -> None:
    files = [study.trained(name, "rgm-start", changes) for name, changes in _VARIANTS.items()]
    selection = Selection(shared_points=_VARIANT_POINTS)
    found = study.score("shapenet-partial", files, "ablations", selection)
    rows = joined(*(with_intervals(found, key, key) for key in ("mie_r", "recall")))
    headings = {"mie_r": "MIE(R)", "mie_r±": "±", "recall": "recall %", "recall±": "±"}
    title = f"Variants, after {study.steps:,} steps each on {_VARIANT_POINTS} points"
    study.table(title, "partial", headings, rows)
