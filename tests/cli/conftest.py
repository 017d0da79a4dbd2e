import json
from typing import NamedTuple

import numpy as np
import pytest
from known_maps import exact_map, placed, remeshed, textured

import homolog
from homolog.cli import main


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run a command line in an empty folder. Words with blanks come as further arguments."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more):
        with pytest.raises(SystemExit) as stop:
            main([*line.split(), *more])
        return Run(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def pair(tmp_path):
    """a.obj, b.ply, the exact map between them, and landmarks on a."""
    source = textured()
    fit = exact_map(source, remeshed(source))
    homolog.write(tmp_path / "a.obj", source)
    homolog.write(tmp_path / "b.ply", fit.target)
    fit.save(tmp_path / "map.npz")
    points = source.vertices[source.faces[::80]].mean(axis=1)
    homolog.write_landmarks(tmp_path / "marks.csv", homolog.Landmarks(list("edcba"), points))
    return fit


@pytest.fixture
def specimens(pair, tmp_path):
    """Add copies of a.obj to in/, each of its own size, and their exact maps to maps/."""

    def add(*names, verdict="good"):
        for name in names:
            size = 1 + len(list(tmp_path.glob("maps/*"))) / 1000
            shape = homolog.Shape(placed(pair.source.vertices * size), pair.source.faces)
            homolog.write(tmp_path / "in" / f"{name}.ply", shape)
            exact_map(pair.source, shape, verdict).save(tmp_path / "maps" / f"{name}.npz")
        return placed(np.asarray(homolog.read_landmarks(tmp_path / "marks.csv").points))

    return add
