"""Tests of groups, regressions and asymmetry, on populations whose wraps are known."""

import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from populations import FACES, WAYS, atlas_of, bump, noisy, symmetric_form
from scipy.linalg import orthogonal_procrustes
from scipy.stats import f_oneway, linregress

import homolog
from homolog.geometry.mesh import split_long_edges
from homolog.matching.atlas.groups import read_study
from homolog.matching.atlas.procrustes import vertex_areas
from homolog.matching.atlas.statistics.permutation import Design, anova

PLACE = np.array([0.6, 0.8, 0])
GROUPS = np.array(["f", "m"] * 8)


def planted(amounts, seed=0, sizes=None):
    forms = noisy(len(amounts), seed) + np.multiply.outer(amounts, bump(PLACE))
    return atlas_of(forms, sizes=sizes)


def test_a_planted_difference_is_found_in_its_place_and_at_its_size():
    found = planted(2.0 * (GROUPS == "m"))
    test, near = found.contrast(GROUPS), WAYS @ PLACE
    assert test.p_value < 0.002 and test.effect_size > 3 and test.verdict == "good"
    assert test.significant[near > 0.97].all() and test.significant[near < 0.7].mean() < 0.01
    assert test.difference.max() == pytest.approx(2, rel=0.2) and test.counts == {"f": 8, "m": 8}
    assert (test.outward[near > 0.97] > 0).all()
    between = test.means["m"].vertices - test.means["f"].vertices
    assert np.allclose(np.linalg.norm(between, axis=1), test.difference)
    assert json.loads(json.dumps(test.to_dict(), allow_nan=False))["degrees_of_freedom"] == [1, 14]
    three = found.contrast(dict(zip(found.names, "abcb" * 4, strict=True)) | {"stranger": "a"})
    assert three.p_value < 0.01 and three.outward is None and list(three.means) == list("abc")
    assert three.difference.max() == pytest.approx(2, rel=0.25) and "stranger" in three.notes[0]


def test_without_a_difference_one_study_in_twenty_shows_one_anywhere():
    rng, tests = np.random.default_rng(0), []
    for seed in range(200):
        age = rng.normal(size=12) + np.arange(12) % 2  # goes with the groups, and has an effect
        forms = noisy(12, seed)[:, ::10] + np.multiply.outer(age, bump(PLACE)[::10])
        design = Design.of(np.arange(12)[:, None] % 2.0, age[:, None])
        tests.append(anova(forms, np.ones(forms.shape[1]), design, 99, seed))
    assert 0.015 <= np.mean([each.p_value <= 0.05 for each in tests]) <= 0.09
    assert 0.015 <= np.mean([each.local_p_values.min() <= 0.0501 for each in tests]) <= 0.09


def test_one_coordinate_gives_scipy_s_figures():
    rng = np.random.default_rng(1)
    groups, age = np.arange(30) % 3, rng.normal(size=30)
    values, forms = rng.normal(size=30) + 0.4 * groups + 0.3 * age, np.zeros((30, 1, 3))
    forms[:, 0, 1], none = values, np.empty((30, 0))
    ours = anova(forms, np.ones(1), Design.of(np.eye(3)[groups], none), 9999, 0)
    theirs = f_oneway(*(values[groups == n] for n in range(3)))
    assert ours.f_statistic == pytest.approx(theirs.statistic)
    assert ours.p_value == pytest.approx(theirs.pvalue, abs=0.015)
    ours, theirs = (
        anova(forms, np.ones(1), Design.of(age[:, None], none), 9999, 0),
        linregress(age, values),
    )
    assert ours.r_squared == pytest.approx(theirs.rvalue**2)
    assert ours.p_value == pytest.approx(theirs.pvalue, abs=0.015)


def test_all_permutations_of_plain_least_squares_give_the_same_test():
    """Weighted Procrustes by SciPy, and both models fitted anew to every permutation."""
    groups, age = np.array([0, 1, 0, 1, 0, 1.0]), np.array([3, 1, 4, 1.5, 9, 6])
    found = planted(1.2 * groups + 0.2 * age)
    areas = vertex_areas(found.mean)
    forms = [
        each.unmirrored() - np.average(each.unmirrored(), 0, areas) for each in found.specimens
    ]
    forms = np.array(forms) * np.sqrt(areas)[:, None]
    forms /= np.linalg.norm(forms, axis=(1, 2), keepdims=True)
    mean = forms[0]
    for _ in range(10):
        forms = np.array([each @ orthogonal_procrustes(each, mean)[0] for each in forms])
        mean = forms.mean(0)
    rows, reduced = forms.reshape(6, -1), np.c_[np.ones(6), age]
    hats = [x @ np.linalg.pinv(x) for x in (reduced, np.c_[reduced, groups])]

    def squares(order):
        permuted = hats[0] @ rows + (rows - hats[0] @ rows)[list(order)]
        before, after = (
            ((permuted - hat @ permuted) ** 2).reshape(6, -1, 3).sum((0, 2)) for hat in hats
        )
        return before - after, after

    effects, errors = np.array([*map(squares, itertools.permutations(range(6)))]).swapaxes(0, 1)
    ratios, local = effects.sum(1) / (errors.sum(1) / 3), effects / errors
    test = found.contrast(groups, covariates=age)
    assert test.f_statistic == pytest.approx(ratios[0], rel=1e-6)
    assert test.r_squared == pytest.approx(
        effects[0].sum() / ((rows - rows.mean(0)) ** 2).sum(), rel=1e-6
    )
    assert test.p_value == pytest.approx(np.mean(ratios >= ratios[0] - 1e-9), abs=0.015)
    assert (
        np.abs(test.local_p_values - (local.max(1)[:, None] >= local[0] - 1e-9).mean(0)).max()
        < 0.06
    )


def test_a_finer_mesh_in_one_place_changes_nothing():
    forms = noisy(16, 0) + np.multiply.outer(GROUPS == "m", bump(PLACE))
    near = (WAYS[FACES] @ PLACE > 0.85).all(1)
    columns, fine, _ = split_long_edges(np.hstack(forms), FACES[near], 1.0, 3000)
    uneven = atlas_of(np.split(columns, 16, 1), np.vstack([FACES[~near], fine]))
    assert len(uneven.mean.vertices) > 2 * len(WAYS)
    tests = [each.contrast(GROUPS, permutations=19) for each in (atlas_of(forms), uneven)]
    assert tests[1].r_squared == pytest.approx(tests[0].r_squared, rel=0.03)


def test_allometry_is_found_and_explains_a_difference_between_groups():
    sizes = np.exp(0.15 * (GROUPS == "m") + np.linspace(0, 0.25, 16))
    found = planted(8 * np.log(sizes), sizes=sizes)
    test = found.regress("size")
    assert test.p_value < 0.001 and np.corrcoef(test.scores, np.log(sizes))[0, 1] > 0.97
    by_number = found.regress(np.log(sizes), covariates={"sex": GROUPS})
    slope = np.linalg.norm(by_number.at(1).vertices - by_number.at(0).vertices, axis=1).max()
    assert slope == pytest.approx(8 * sizes.mean(), rel=0.25)
    plain, adjusted = found.contrast(GROUPS), found.contrast(GROUPS, covariates="size")
    assert plain.p_value < 0.05 and adjusted.p_value > 0.1 and "after log size" in adjusted.reason
    assert adjusted.difference.max() < 0.4 * plain.difference.max()


def test_specimens_that_cannot_serve_are_named_and_too_few_are_doubted(tmp_path):
    found = planted(2.0 * (GROUPS == "m"))
    first, second, *rest = found.specimens
    broken = replace(second, verdict="ambiguous", in_model=False, supported=WAYS[:, 0] < 0.5)
    replace(found, specimens=(replace(first, verdict="failed"), broken, *rest)).save(
        tmp_path / "a.npz"
    )
    test = homolog.load_atlas(tmp_path / "a.npz").contrast([*GROUPS[:-2], None, np.nan])
    assert np.flatnonzero(~test.used).tolist() == [0, 1, 14, 15]
    assert [note.split(": ")[1] for note in test.notes] == ["s0", "s1", "s14, s15"]
    few = found.contrast([*GROUPS[:6], *[None] * 10])
    assert few.verdict == "ambiguous" and "p cannot fall below 0.1" in few.reason


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"groups": ["f"] * 16}, "needs two groups"),
        ({"groups": GROUPS[:5]}, "each of the 16"),
        ({"groups": "fm" * 8}, "a value for each"),
        ({"groups": range(16)}, "too few"),
        ({"covariates": GROUPS == "f"}, "cannot be told apart"),
        ({"permutations": 10**9}, "over the limit"),
        ({"alpha": 5}, "alpha"),
    ],
)
def test_a_test_that_cannot_be_made_is_refused(options, message):
    with pytest.raises(homolog.InputError, match=message):
        planted(np.zeros(16)).contrast(**{"groups": GROUPS} | options)


def test_asymmetry_is_measured_in_each_specimen_and_refused_without_a_plane():
    heights = np.array([0, 0, 2.0, -2, 0])
    uneven = atlas_of(symmetric_form() + np.multiply.outer(heights, bump(PLACE))).asymmetry()
    # The facets of so coarse a mesh are not symmetric themselves.
    assert uneven.verdict == "good" and uneven.figures[[0, 1, 4]].max() < 0.5 * uneven.figures[2]
    # Half of the bump is too much on its own side, and half is lacking on the other.
    for side in (PLACE, PLACE * [-1, 1, 1]):
        assert uneven.maps[2, WAYS @ side > 0.9].max() == pytest.approx(1, abs=0.2)
    assert np.allclose(uneven.fluctuating[2:4], uneven.figures[2:4], rtol=0.1)
    leaning = atlas_of([symmetric_form() + 1.5 * bump(PLACE)] * 2).asymmetry()
    assert leaning.directional.max() == pytest.approx(0.75, abs=0.2)
    assert leaning.fluctuating.max() < 1e-4
    with pytest.raises(homolog.InputError, match="not symmetric"):
        planted(np.zeros(3)).asymmetry()


TABLES = {
    "write.csv": '"","specimen","sex","age"\n"1","007","f",1.5\n"2","b 2","none",NA\n"3","x","f",2',
    "write.csv2": '"";"sex";"age"\n"007";"f";1,5\n"b 2";"none";NA\n"x";"f";2\n',
    "write.table": '"id" "sex" "age"\n"1" "007" "f" 1.5\n"2" "b 2" "none" NA\n"3" "x" "f" 2\n',
    "row names": '"sex" "age"\n"007" "f" 1.5\n"b 2" "none" NA\n"x" "f" 2\n',
    "pandas": ",age,file,sex\n0,1.5,in/007.nii.gz,f\n1,,in/b 2.nii.gz,none\n2,2.0,x,f\n",
    "Excel": "\ufeffID;Sex;Age;;\r\n7;f;1,5;;\r\nB 2;none;#N/A;;\r\nx;f;2;;\r\n;;;;\r\n",
    "no header": "x,f,2\n007,f,1.5\nb 2,none,\n",
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_table_of_groups_is_read_as_other_programs_write_it(kind, tmp_path):
    (path := tmp_path / "groups.csv").write_bytes(TABLES[kind].encode())
    table = read_study(path, ["007", "b 2", "c"])
    assert table.columns[table.groups()] == ["f", "none", ""] and len(table.columns) == 2
    (age,) = set(table.columns) - {table.groups()}
    np.testing.assert_array_equal(table.numbers(age), [1.5, np.nan, np.nan])
    assert "no specimen is called x" in table.notes[0] and "no row for c" in table.notes[1]


def test_row_numbers_are_not_taken_for_numbered_specimens(tmp_path):
    (path := tmp_path / "groups.csv").write_text('"","id","group"\n"1",3,1\n"2",1,2\n"3",9,2\n')
    assert read_study(path, ["1", "2", "3"]).columns == {"group": ["2", "", "1"]}
    path.write_text("1,f\n2,m\n1,m\n")
    with pytest.raises(homolog.InputError, match="gives 1 both 'f' and 'm'"):
        read_study(path, ["1", "2", "3"])
