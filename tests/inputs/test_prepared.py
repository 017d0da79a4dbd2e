import pickle
import threading
import weakref

import numpy as np
import pytest
from pebbles import Pebble

import homolog
from homolog.inputs.sources import sources_of


def test_no_later_edit_reaches_a_prepared_shape_or_a_source():
    vertices, faces = (array.copy() for array in Pebble(0, count=50).mesh)
    given = homolog.Shape(vertices, faces.astype(np.int32), properties={"x": vertices[:, 0]})
    ready, (source,), before = homolog.prepare(given), sources_of([given], "scan"), vertices.copy()
    vertices += 10
    given.faces[:] = 0
    for shape in (ready.shape, source.load().shape):
        np.testing.assert_array_equal(shape.vertices, before)
        np.testing.assert_array_equal(shape.properties["x"], before[:, 0])
        np.testing.assert_array_equal(shape.faces, faces)


def test_what_a_prepared_shape_keeps_is_bounded_and_spares_what_is_in_use():
    ready, kept = homolog.prepare(np.eye(3)), []
    shared = ready.cached("shared", object)
    for seed in range(100):
        kept.append(weakref.ref(ready.cached(seed, lambda: np.zeros(1))))
        assert ready.cached("shared", object) is shared
    assert kept[-1]() is not None and sum(each() is not None for each in kept) < 20


def test_a_prepared_shape_pickles_whatever_it_has_kept():
    ready = homolog.prepare(np.eye(3))
    ready.cached("session", threading.Lock)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ready)).shape.vertices, np.eye(3))


def test_sources_name_only_the_folders_that_tell_them_apart(tmp_path):
    files = [tmp_path / "client" / name for name in ("may/a.ply", "may/b.ply", "june/a.ply")]
    for file in files:
        homolog.write(file, np.eye(3))
    assert [each.name for each in sources_of(files[0].parent, "scan")] == ["a.ply", "b.ply"]
    assert [s.name for s in sources_of(files, "scan")] == ["may/a.ply", "may/b.ply", "june/a.ply"]


def test_a_source_whose_file_was_replaced_is_refused(tmp_path):
    homolog.write(tmp_path / "a.ply", np.eye(3))
    (source,) = sources_of(tmp_path, "scan")
    homolog.write(tmp_path / "a.ply", np.eye(4)[:, :3])
    with pytest.raises(homolog.InputError, match=r"a\.ply: it has changed"):
        source.load()
