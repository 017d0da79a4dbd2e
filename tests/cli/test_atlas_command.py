import csv

import nibabel
import numpy as np
import pytest
from pebbles import BUMPS, Pebble
from populations import atlas_of, bump, noisy, symmetric_form

import homolog
from homolog.io.landmarks.tps import read_specimens

PEBBLES = {"a": Pebble(0, -0.08, count=600), "a_2": Pebble(1, 0.08, count=600)}
PEBBLES["=b&"] = Pebble(2, 0, 0.05, size=1.5, mirrored=True, count=600)
WAYS, NAMES = BUMPS[:5], list("vwxyz")


@pytest.fixture
def folder(tmp_path):
    for name, pebble in PEBBLES.items():
        homolog.write(tmp_path / "in" / f"{name}.vtp", pebble.mesh)
    marks = homolog.Landmarks(NAMES, PEBBLES["a_2"].at(WAYS), "LPS")
    homolog.write_landmarks(tmp_path / "marked" / "a_2 final.mrk.json", marks.in_space("RAS"))
    (tmp_path / "groups.csv").write_text("file;sex\nA.vtp;</script>f\na_2;m\n")


def table(path):
    with path.open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


@pytest.mark.slow
def test_a_folder_becomes_files_for_other_tools_and_resumes(run, folder, tmp_path):
    (tmp_path / "in" / "cut.ply").write_text("ply\n")
    line = "atlas in -o out --landmarks marked --groups groups.csv --format vtk --json"
    line += " --method classical"
    done, out = run(f"{line} --report r.html"), tmp_path / "out"
    assert (done.status, done.json["reused"]) == (3, 0)
    assert list(table(out / "summary.csv")[0].values())[:2] == ["cut", "failed"]
    for end in (".mrk.json", ".fcsv"):
        marks = homolog.read_landmarks(out / "landmarks" / f"=b&{end}").in_space("LPS")
        assert marks.names == NAMES
        assert np.linalg.norm(marks.points - PEBBLES["=b&"].at(WAYS), axis=1).max() < 2
    mean, own = (homolog.read(out / name) for name in ("mean.vtk", "specimens/a.vtk"))
    assert np.array_equal(mean.faces, own.faces)
    sets = [each.points for each in read_specimens(out / "landmarks.tps").values()]
    assert len(sets) == 3 and len({np.linalg.det(each[1:4] - each[0]) > 0 for each in sets}) == 1
    rows = np.array([list(row.values())[2:] for row in table(out / "coordinates.csv")], float)
    assert np.allclose(np.linalg.norm(rows, axis=1), 1) and rows.std(0).max() < 0.05
    scores = {row["specimen"]: row for row in table(out / "scores.csv")}
    assert (scores["'=b&"]["mirrored"], scores["a_2"]["group"], scores["cut"]["PC1"]) == (
        "TRUE",
        "m",
        "NA",
    )
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "</script>f" not in page and 'type="range"' in page and '"kind": "scatter"' in page

    before = (out / "scores.csv").read_bytes()
    (out / "landmarks" / "a.fcsv").write_text("corrected")
    again = run(line).json
    assert again["reused"] == 12 and (out / "scores.csv").read_bytes() == before
    assert (out / "landmarks" / "a.fcsv").read_text() == "corrected"
    assert any("is kept" in note for note in again["notes"])
    placed = run("atlas in/a.vtp -o new --into out/atlas.npz --method classical")
    first = float(table(tmp_path / "new" / "scores.csv")[0]["PC1"])
    assert placed.status == 0 and first == pytest.approx(float(scores["a"]["PC1"]), abs=3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o in", "cannot go among the specimens"),
        ("-o out.ply", "names a folder"),
        ("-o out --landmarks groups.csv", "named after no specimen"),
        ("-o out --landmarks in", "no landmark file in it"),
        ("-o out --groups marked", "marked"),
        ("-o out --into groups.csv", "not an atlas"),
        ("-o out --into atlas.npz --keep-size", "cannot apply"),
        ("-o out --pattern a.*", "needs two usable specimens"),
    ],
)
def test_bad_options_are_refused_before_any_work(run, folder, options, message):
    done = run(f"atlas in {options}")
    assert done.status == 2 and message in " ".join(done.err.split())


@pytest.mark.slow
def test_a_stored_atlas_answers_a_study_s_questions(run, tmp_path):
    sexes, ages = ["f", "../m"] * 5, np.arange(10.0)
    forms = symmetric_form() + np.multiply.outer(
        ages % 2, bump(np.array([0, 1, 0])) - bump(np.array([0, 0, 1]))
    )
    atlas_of(forms + (noisy(10, 0) - noisy(1, 0)) / 3, sizes=1 + ages // 2 % 3 / 10).save(
        tmp_path / "old" / "atlas.npz"
    )
    rows = [f"{n},s{n},{ages[n]},{sexes[n]}" for n in range(10)]
    (tmp_path / "g.csv").write_text("\n".join([",id,age,sex", *rows, "10,s99,1,f"]))
    line = "atlas old/atlas.npz -o out --groups g.csv --permutations 999"
    done = run(f"{line} --regress age --covariate size --asymmetry --json --report r.html")
    out = tmp_path / "out"
    assert done.status == 0 and "no specimen is called s99" in done.json["notes"][0]
    by_sex, by_age = table(out / "statistics.csv")
    assert (by_sex["term"], by_sex["covariates"], by_age["term"]) == ("sex", "log size", "age")
    assert float(by_sex["p_value"]) == done.json["contrast"]["p_value"] < 0.05
    assert homolog.read(out / "contrast.ply").properties["significant"].any()
    assert len([*out.glob("groups/*.ply")]) == 2 and len(table(out / "asymmetry.csv")) == 10
    assert "asymmetry" in homolog.read(out / "asymmetry" / "s3.ply").properties
    assert "Difference by sex" in (tmp_path / "r.html").read_text("utf-8")
    assert run(line).status == 0 and not (out / "regression.ply").exists()
    for words, cause in (("--by six", "only age, sex"), ("--regress sex", "'f' is not a number")):
        assert cause in " ".join(run(f"{line} {words}").err.split())
    assert "another folder" in " ".join(run("atlas old/atlas.npz -o old").err.split())


@pytest.mark.slow
def test_a_folder_of_segmentations_serves_as_specimens(run, tmp_path):
    (tmp_path / "in").mkdir()
    x, y, z = np.indices((24, 18, 14)) - np.array([11.5, 8, 6])[:, None, None, None]
    for name, length in (("a", 9), ("b", 10)):
        labels = 2 * ((x / length) ** 2 + ((y - x * x / 30) / (5 + x / 6)) ** 2 + (z / 4) ** 2 < 1)
        labels[:2, :2, :2] = 1
        nibabel.Nifti1Image(labels.astype("u1"), np.eye(4)).to_filename(
            tmp_path / "in" / f"{name}.nii.gz"
        )
    done = run("atlas in -o out --segment 2 --rounds 1 --method classical --json")
    assert [each["name"] for each in done.json["specimens"]] == ["a", "b"]
    bone = homolog.read(tmp_path / "in" / "b.nii.gz", segment=2)
    assert np.abs(homolog.deviation(tmp_path / "out" / "specimens" / "b.ply", bone)).max() < 0.5
    assert "no segment 'femur'" in " ".join(run("atlas in -o out --segment femur").err.split())
    run("register in in/a.nii.gz -o moved --segment 2 --method classical")
    assert len(homolog.read(tmp_path / "moved" / "b.ply").vertices) == len(bone.vertices)
