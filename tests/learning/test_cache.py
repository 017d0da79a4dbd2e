"""Synthesised data is made again when its material or its code changes, and only then."""

import shutil

import numpy as np

from homolog.learning import cache


def test_the_key_follows_the_content_and_not_the_path(tmp_path):
    made = []

    def arrays(material):
        def build():
            made.append(material.name)
            return {"value": np.loadtxt(material / "a.txt")}

        return cache.cached_arrays(material / "cache", ("toy", material), build)["value"]

    (first := tmp_path / "first").mkdir()
    (first / "a.txt").write_text("1")
    assert arrays(first) == 1
    second = first.rename(tmp_path / "second")
    assert arrays(second) == 1 and made == ["first"]
    (second / "a.txt").write_text("20")
    assert arrays(second) == 20


def test_the_key_follows_the_code_that_is_imported(tmp_path, monkeypatch):
    shutil.copytree(cache._PACKAGE / "learning", tmp_path / "learning")
    monkeypatch.setattr(cache, "_PACKAGE", tmp_path)

    def key_after_editing(name):
        with (tmp_path / "learning" / name).open("a") as file:
            file.write("CHANGED = 1")
        return cache._code_key.__wrapped__("homolog.learning.attpos.data")

    first = key_after_editing("muon.py")
    assert key_after_editing("trainer.py") == first
    assert key_after_editing("synthesis/things.py") != first
