"""`homolog reproduce` on tiny sets. Stand-ins take the place of the variants that it trains."""

import shutil
from pathlib import Path

import pytest
from tiny_sets import write_off_with_vts

from homolog.cli import main
from homolog.models.loader import shipped_path


@pytest.fixture(autouse=True)
def trained(monkeypatch, tmp_path):
    """The recipe and the starting model of each variant."""
    runs = {}

    def train(recipe, places, progress):
        runs[places.output.stem] = recipe, places.init and places.init.stem
        places.output.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(shipped_path(recipe.architecture), places.output)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("homolog.learning.reproduction.study.train", train)
    # The pictures have tests of their own, and take most of the time.
    monkeypatch.setattr("homolog.learning.reproduction.study.inspect", lambda *given: [])
    monkeypatch.setattr("homolog.evaluation.plots.draw_curves", lambda *given: None)
    return runs


def page_of(paper):
    with pytest.raises(SystemExit, match="0"):
        main(["reproduce", paper, "data", "--pairs", "1", "--steps", "7"])
    return " ".join(Path(paper, "results.md").read_text("utf-8").split())


@pytest.mark.slow
def test_attpos_has_every_variant_and_quoted_figure(trained):
    write_off_with_vts(Path("data/faust_1k"), "ab")
    page = page_of("attpos")
    assert "| AttPos-SA* (quoted) | 0.0170 | 0.0220 | 0.0240 |" in page
    assert "| entmax (quoted) | 0.0880 | | 0.0826 | 0.0489 |" in page
    assert "Left out: f7k, which needs the folder faust_7k" in page
    assert all(f"| {name} | 0." in page for name in ("attpos", "nearest", *trained))
    (plain, _), (starred, start) = trained["surface"], trained["surface-starred"]
    assert (plain.data.resample, starred.data.resample, start) == (False, True, "surface")
    assert (starred.network.attention, starred.run.steps) == ("surface", 7)


@pytest.mark.slow
def test_rgm_has_its_tables_times_and_histograms(trained):
    write_off_with_vts(Path("data/shapenet"), "ab")
    page = page_of("rgm")
    assert "| RGM (quoted) | 180.90 |" in page and "87.47" in page
    assert all(f"| {name} |" in page for name in ("rgm", "no-ais", "radius-graph"))
    assert Path("rgm/figures/histograms-noise.png").is_file()
    assert not trained["no-ais"][0].network.ais


def test_a_folder_without_the_sets_is_refused(capsys):
    Path("data").mkdir()
    with pytest.raises(SystemExit, match="2"):
        main(["reproduce", "attpos", "data"])
    assert "data: has no folder faust_1k" in capsys.readouterr().err
