"""STEP and IGES. Both samples are a block of 2 by 1 by 0.5 inches with a bore of 0.5."""

from pathlib import Path

import numpy as np
import pytest

import homolog

pytest.importorskip("cascadio")
CAD = Path(__file__).parents[1] / "data/cad"


@pytest.mark.parametrize("name", ["block.step", "block.igs"])
def test_a_model_keeps_its_unit_and_faces_outward_and_nothing_is_printed(name, capfd):
    shape = homolog.read(CAD / name)
    assert (shape.unit, *shape.vertices.max(axis=0)) == pytest.approx(("in", 2, 1, 0.5))
    volume = np.linalg.det(shape.vertices[shape.faces] + 7).sum() / 6
    assert volume == pytest.approx(1 - np.pi / 32, rel=2e-4)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("name", "spoil", "cause"),
    [
        ("block.step", lambda data: data[:5000], "truncated"),
        ("block.step", lambda data: data.replace(b"\n#52 =", b"\n#9952 ="), "refers to #52"),
        ("block.step", lambda data: data.replace(b"PLANE('',", b"PLANE('',,(", 1), "damaged"),
        (
            "block.step",
            lambda data: data.replace(b"DATA;", b"DATA;#999=DOCUMENT_FILE('a.stp');"),
            "other files",
        ),
        ("block.step", lambda data: b"solid block", "not a STEP file"),
        ("block.igs", lambda data: data[:5000], "truncated"),
        ("block.igs", lambda data: b"solid block", "not an IGES file"),
    ],
)
def test_a_broken_file_is_named(tmp_path, name, spoil, cause):
    (tmp_path / name).write_bytes(spoil((CAD / name).read_bytes()))
    with pytest.raises(homolog.InputError, match=f"{name}: .*{cause}"):
        homolog.read(tmp_path / name)
