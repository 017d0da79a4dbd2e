"""AttPos's supplement."""

from pathlib import Path

from homolog.evaluation import Selection
from homolog.evaluation.quoted import ATTPOS_ABLATION, quoted_figures
from homolog.learning.reproduction.study import Rows, Study, joined, with_intervals
from homolog.models import load_model

# A column's heading, and its protocol and selection.
_TABLE_2 = {"F1K": "f1k", "F7K": "f7k", "F1to7K": "f1to7k"}
_OTHER_SETS = {
    "F1K-N": ("f1k-n", Selection()),
    "F1K-O": ("f1k-o", Selection()),
    "F1K turned": ("f1k", Selection(turn=True)),
    "S19": ("shrec19", Selection()),
    "SMAL": ("smal", Selection()),
    "HIPPO": ("smal", Selection(subset="hippo")),
    "TOSCA": ("tosca", Selection()),
}
_VARIANTS = {
    "full": [],
    "no-pos": ["network.rotary=false"],
    "no-ra": ["network.residual_attention=false"],
    "no-bid": ["network.bidirectional=false"],
    "entmax": ["network.attention=entmax"],
    "surface": ["network.attention=surface"],
}
_STARRED = ("full", "surface")
_DRAWN = ("full", "no-pos", "no-ra", "no-bid")  # those whose attention the supplement shows


def reproduce(study: Study) -> Path:
    study.require("f1k")
    columns = [
        _column(study, heading, protocol, Selection())
        for heading, protocol in _TABLE_2.items()
        if study.has(protocol)
    ]
    quoted = [
        {f"{name} (quoted)": {heading: row["age"]} for name, row in quoted_figures(each).items()}
        for heading, each in _TABLE_2.items()
    ]
    study.table("Table 2: FAUST", "AGE", {k: k for k in _TABLE_2}, joined(*columns, *quoted))
    others = {heading: each for heading, each in _OTHER_SETS.items() if study.has(each[0])}
    if others:
        columns = [_column(study, heading, *each) for heading, each in others.items()]
        study.table("The other sets", "AGE", {k: k for k in others}, joined(*columns))
    study.inspect("Attention, embeddings and errors", "f1k", study.shipped("f1k"), "figures")
    if study.has("shrec19"):
        study.inspect("On SHREC'19", "shrec19", study.shipped("shrec19"), "figures-shrec19")
    if study.steps:
        _ablations(study)
    return study.write("AttPos")


def _column(study: Study, heading: str, protocol: str, selection: Selection) -> Rows:
    folder = "scores" if selection == Selection() else f"scores-{heading.split()[-1].lower()}"
    found = study.score(protocol, study.shipped(protocol), folder, selection)
    return with_intervals(found, "age", heading)


def _ablations(study: Study) -> None:
    """As published, a variant trains on one set of points, and its star goes on with fresh ones."""
    files = {
        name: study.trained(name, "attpos-cpu", ["data.resample=false", *changes])
        for name, changes in _VARIANTS.items()
    }
    for name in _STARRED:
        starred = f"{name}-starred"
        files[starred] = study.trained(starred, "attpos-cpu", _VARIANTS[name], files[name])
    columns = [
        with_intervals(study.score(protocol, [*files.values()], "ablations"), "age", protocol)
        for protocol in ("f1k", "f1k-n")
        if study.has(protocol)
    ]
    synthetic = {
        name: {"synthetic": load_model(file, "match").training["validation"]["age"]}
        for name, file in files.items()
    }
    quoted = {f"{name} (quoted)": ATTPOS_ABLATION for name in ("softmax", "entmax")}
    headings = {"f1k": "F1K", "f1k±": "±", "f1k-n": "F1K-N", "synthetic": "development"}
    title = f"Table 1: variants, after {study.steps:,} steps each"
    study.table(title, "AGE", headings, joined(synthetic, *columns, quoted))
    study.inspect("The variants", "f1k", [files[name] for name in _DRAWN], "figures-variants")
