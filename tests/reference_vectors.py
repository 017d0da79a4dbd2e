"""The papers' reference vectors, and checkpoints in the authors' layout with the reference fill."""

import json
from functools import cache
from pathlib import Path

import numpy as np

FOLDER = Path(__file__).parent / "learning" / "papers" / "reference"


@cache
def vectors(name):
    with np.load(FOLDER / f"{name}.npz") as archive:
        return dict(archive)


def filled(entry):
    if entry.get("fixed"):
        return np.array(entry["values"], entry["dtype"])
    drawn = np.random.RandomState(entry["crc32"]).uniform(-1, 1, entry["shape"])
    values = entry["mean"] + entry["scale"] * drawn
    if "diagonal" in entry:
        values += entry["diagonal"] * np.eye(len(values))
    return values.astype(np.float32)


def write_checkpoints(paper, folder):
    import torch

    for file in json.loads((FOLDER / f"{paper}.json").read_text())["files"]:
        tensors = {entry["name"]: torch.from_numpy(filled(entry)) for entry in file["tensors"]}
        torch.save(tensors, folder / file["file"])
    return folder


def assert_close(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(np.asarray(found), expected, rtol=0, atol=tolerance)
