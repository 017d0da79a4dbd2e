import csv
import json
import os
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import homolog
from homolog.io.landmarks.tps import read_specimens, write_specimens
from homolog.io.parsing import decode

NAMES = ["=SUM(A1)", "tip, left", 'the "eye"', "007", "007", "#3", "鼻", "-x", "'@a", "Total"]
POINTS = np.random.default_rng(0).normal(size=(10, 3)) * 1e3
FCSV = """# Markups fiducial file version = 4.10
{}
# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc,associatedNodeID
vtkMRMLMarkupsFiducialNode_0,1.5,-2.5,3.5,0,0,0,1,1,1,0,F-1,the tip,vtkMRMLModelNode4{}
vtkMRMLMarkupsFiducialNode_1,4,5,6,0,0,0,1,1,1,0,"F, 2",,{}
"""


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".txt", ".fcsv", ".mrk.json"])
def test_names_order_precision_and_gaps_are_kept(suffix, tmp_path):
    points = POINTS.copy()
    points[3] = np.nan
    homolog.write_landmarks(tmp_path / f"a{suffix}", homolog.Landmarks(NAMES, points, "RAS"))
    back = homolog.read_landmarks(tmp_path / f"a{suffix}")
    assert back.names == NAMES
    np.testing.assert_array_equal(back.points, points)
    assert back.space == ("RAS" if suffix in (".fcsv", ".mrk.json") else None)


def test_a_spreadsheet_finds_no_formula(tmp_path):
    homolog.write_landmarks(tmp_path / "a.csv", homolog.Landmarks(NAMES, POINTS))
    header, *rows = csv.reader((tmp_path / "a.csv").read_text("utf-8").splitlines())
    assert header == ["name", "x", "y", "z"]
    assert not any(row[0].startswith(tuple("=+-@")) for row in rows)


@pytest.mark.parametrize(
    ("system", "space"), [("0", "RAS"), ("1", "LPS"), ("RAS", "RAS"), ("lps", "LPS"), (None, "RAS")]
)
@pytest.mark.parametrize("status", ["", ",2,0"])
def test_slicer_s_tables(system, space, status, tmp_path):
    line = f"# CoordinateSystem = {system}" if system else ""
    (tmp_path / "a.fcsv").write_text(FCSV.format(line, status, status))
    marks = homolog.read_landmarks(tmp_path / "a.fcsv")
    assert (marks.names, marks.space, marks.descriptions) == (
        ["F-1", "F, 2"],
        space,
        ["the tip", ""],
    )
    assert marks.points.tolist() == [[1.5, -2.5, 3.5], [4, 5, 6]]


def test_slicer_s_table_after_a_spreadsheet_saved_it(tmp_path):
    text = FCSV.format("# CoordinateSystem = LPS,,,,,,,,,,,,,", "", "")
    (tmp_path / "a.csv").write_text(text.replace(",", ";").replace(".5", ",5"), "utf-8-sig")
    marks = homolog.read_landmarks(tmp_path / "a.csv")
    assert (marks.space, marks.points[0].tolist()) == ("LPS", [1.5, -2.5, 3.5])


def test_markups_in_two_spaces_become_one_list(tmp_path):
    markups = [
        {"coordinateSystem": space, "controlPoints": [{"label": space, "position": [1, 2, 3]}]}
        for space in ("RAS", "LPS")
    ]
    (tmp_path / "a.mrk.json").write_text(json.dumps({"markups": markups}))
    marks = homolog.read_landmarks(tmp_path / "a.mrk.json")
    assert (marks.space, marks.points.tolist()) == ("RAS", [[1, 2, 3], [-1, -2, 3]])


@pytest.mark.parametrize(
    ("text", "names", "space"),
    [
        ("1.5,2,3\n4,5,6\n", ["1", "2"], None),
        ("10,1.5,2,3\n3,4,5,6\n", ["10", "3"], None),
        ("Z (mm),Y (mm),X (mm),Landmark\nmm,mm,mm,\n3,2,1.5,a\n6,5,4,b\n", ["a", "b"], None),
        ("label,r,a,s,defined\na,1.5,2,3,1\nb,4,5,6,1\n", ["a", "b"], "RAS"),
    ],
)
def test_other_layouts(text, names, space, tmp_path):
    (tmp_path / "a.csv").write_text(text)
    marks = homolog.read_landmarks(tmp_path / "a.csv")
    assert (marks.names, marks.space) == (names, space)
    assert marks.points.tolist() == [[1.5, 2, 3], [4, 5, 6]]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.fcsv", FCSV.format("# CoordinateSystem = IJK", "", ""), "LPS or RAS"),
        ("a.tps", "LM3=2\n1 2 3\nID=x\n", "'x' has 1 points under LM3=2"),
        ("a.tps", "LM3=1\n1 2 3\nLM3=1\n1 2 3\n", "2 specimens, and one is needed"),
        ("a.tps", "LM3=1\n1 2\n", "line 2 has 2 values"),
        ("a.mrk.json", '{"markups": [', "not valid JSON"),
        ("a.mrk.json", '{"points": []}', "not a 3D Slicer markups file"),
        ("a.mrk.json", '{"markups": [{"controlPoints": [{"position": [1, 2]}]}]}', "point 1"),
    ],
)
def test_refusals(name, text, cause, tmp_path):
    (tmp_path / name).write_text(text)
    with pytest.raises(homolog.InputError, match=f"{name}: .*{cause}"):
        homolog.read_landmarks(tmp_path / name)


TPS = """lm3=2
1,5 2 3
NA NA NA
CURVES=1
POINTS=1
4 5 6
IMAGE=C:\\skulls\\mouse 1.ply
SCALE=2,0

LM=2
10\t20
-1 -1
ID=flat
"""


def test_tps_as_its_programs_write_it(tmp_path):
    (tmp_path / "a.TPS").write_text(TPS, newline="\r\n")
    first, second = read_specimens(tmp_path / "a.TPS").values()
    assert first.names == ["1", "2", "curve1_1"]
    np.testing.assert_array_equal(first.points, [[3, 4, 6], [np.nan] * 3, [8, 10, 12]])
    np.testing.assert_array_equal(second.points, [[10, 20, 0], [np.nan] * 3])
    assert len(homolog.read_landmarks(tmp_path / "a.TPS", "mouse 1")) == 3


def test_written_tps_has_a_record_for_each_specimen(tmp_path):
    marks = homolog.Landmarks(["a", "b"], [[0.1, 2, 3], [np.nan] * 3])
    write_specimens(tmp_path / "a.tps", {"left": marks, "LM=1\n": marks})
    record = "LM3=2\n0.1 2.0 3.0\nNA NA NA\nID={}\n"
    assert (tmp_path / "a.tps").read_text() == record.format("left") + "\n" + record.format("LM_1_")


def triple(kind):
    return {"type": "array", "items": {"type": kind}, "minItems": 3, "maxItems": 3}


def having(required=(), **properties):
    return {"type": "object", "required": list(required), "properties": properties}


def markups_rules():
    """What version 1.0.3 of Slicer's schema asks of the keys that are written here."""
    text = {"type": "string"}
    status = {"enum": ["undefined", "preview", "defined"]}
    point = having(
        id=text, label=text, description=text, position=triple("number"), positionStatus=status
    )
    markup = having(
        ["type"],
        type={"enum": ["Fiducial", "Line", "Angle", "Curve", "ClosedCurve", "Plane", "ROI"]},
        coordinateSystem={"enum": ["LPS", "RAS"]},
        coordinateUnits={"anyOf": [{"enum": ["mm", "um"]}, triple("string")]},
        controlPoints={"type": "array", "items": point | {"additionalProperties": False}},
    )
    markups = {"type": "array", "items": markup | {"additionalProperties": False}}
    return having(["@schema", "markups"], markups=markups)


@pytest.mark.parametrize("unit", ["mm", "um", "cm"])
def test_markups_follow_slicer_s_schema(unit, tmp_path):
    """Set SLICER_MARKUPS_SCHEMA to a copy of markups-schema-v1.0.3.json to use that as well."""
    marks = homolog.Landmarks(["a", "b"], [[1, 2, 3], [np.nan] * 3], "RAS", ["tip", ""], unit=unit)
    homolog.write_landmarks(tmp_path / "a.mrk.json", marks)
    tree = json.loads((tmp_path / "a.mrk.json").read_text())
    jsonschema.validate(tree, markups_rules())
    if published := os.environ.get("SLICER_MARKUPS_SCHEMA"):
        jsonschema.validate(tree, json.loads(Path(published).read_text()))
    assert homolog.read_landmarks(tmp_path / "a.mrk.json").unit == unit


def saved_in(encoding, names, folder):
    rows = [f"{name},{n},{n * n},1.5" for n, name in enumerate(names.split())]
    (folder / "a.csv").write_bytes("\r\n".join(["name,x,y,z", *rows]).encode(encoding))
    return folder / "a.csv"


@pytest.mark.parametrize(
    "encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-32"]
)
@pytest.mark.parametrize(
    "names", ["Nasenrücken Größe", "épaule côté crâne", "articulação mão", "Ø1 ±5 José\u2019s"]
)
def test_western_and_unicode_names_are_read(encoding, names, tmp_path):
    assert homolog.read_landmarks(saved_in(encoding, names, tmp_path)).names == names.split()


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("shift_jis", "鼻の先端 左の目頭 右の目頭"),
        ("shift_jis", "ナジオン オトガイ"),
        ("shift_jis", "鼻"),
        ("gbk", "鼻尖 左眼角 右眼角"),
        ("euc_kr", "코끝 왼쪽눈 오른쪽눈"),
        ("cp1250", "čelní kořen łuk špička"),
        ("cp1251", "нос лоб подбородок"),
    ],
)
def test_a_code_page_is_named_if_assumed_and_can_be_given(encoding, names, tmp_path):
    path = saved_in(encoding, names, tmp_path)
    (note,) = homolog.read_landmarks(path).notes
    assert "was read as" in note and "--encoding" in note
    marks = homolog.read_landmarks(path, encoding=encoding)
    assert (marks.names, marks.notes) == (names.split(), ())
    assert (
        homolog.read_landmarks(saved_in("utf-8", names, tmp_path), encoding=encoding).names
        == names.split()
    )


@settings(max_examples=200, deadline=None, derandomize=True, database=None)
@given(
    text=st.text(st.characters(exclude_categories=["C"]), min_size=1),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
def test_unicode_is_never_taken_for_anything_else(text, encoding):
    assert decode(text.encode(encoding)) == text


def test_no_detector_has_a_say():
    data = "// лоб и подбородок\n".encode("cp1251") + bytes(range(32, 256))
    assert decode(data) == data.decode("latin-1")


def test_an_encoding_that_does_not_fit_is_refused(tmp_path):
    path = saved_in("cp1252", "côté", tmp_path)
    with pytest.raises(homolog.InputError, match=r"a.csv: .*neither Unicode nor ascii"):
        homolog.read_landmarks(path, encoding="ascii")
    with pytest.raises(homolog.InputError, match="'klingon' is not known"):
        homolog.read_landmarks(path, encoding="klingon")


THREE = "1 2 3\n4 5 6\n7 8 9\n"
OTHERS = "0 0 1\n0 1 0\n1 0 0\n"


def long_table(header):
    pairs = (("left", OTHERS), ("right", THREE))
    rows = [f"{name} p{n} {row}" for name, text in pairs for n, row in enumerate(text.splitlines())]
    return "\n".join([header, *rows])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.tps",
            f"LM3=3\n{OTHERS}IMAGE=left.ply\nID=right\nLM3=3\n{THREE}IMAGE=C:\\s\\Right.ply\nID=1",
        ),
        ("a.nts", f'" two skulls\n1 2L 9 0 dim=3\nleft right\n{OTHERS}\n{THREE}'),
        (
            "a.txt",
            "[individuals]\n2\n[landmarks]\n3\n[dimensions]\n3\n[names]\nleft\nright\n"
            f"[rawpoints]\n'#1\n{OTHERS}'#2\n{THREE}",
        ),
        ("a.txt", long_table("specimen landmark x y z")),
        ("a.txt", long_table("id name x y z")),
        ("a.txt", long_table("")),
        ("a.txt", "id x1 y1 z1 x2 y2 z2 x3 y3 z3\nleft 0 0 1 0 1 0 1 0 0\nright 1 2 3 4 5 6 7 8 9"),
    ],
)
def test_specimens_are_never_joined(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    assert homolog.read_landmarks(tmp_path / name, "right").points.ravel().tolist() == [
        *range(1, 10)
    ]
    with pytest.raises(homolog.InputError, match="holds 2 specimens, and one is needed"):
        homolog.read_landmarks(tmp_path / name)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("a 1 2 3\nb 4 5 6\nc 7 8 0\n" * 2, "names repeat"), ("1 2 3 4 5 6 7 8 9\n" * 2, "each row")],
)
def test_specimens_without_names_are_refused(text, cause, tmp_path):
    (tmp_path / "a.txt").write_text(text)
    with pytest.raises(homolog.InputError, match=cause):
        homolog.read_landmarks(tmp_path / "a.txt")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "label,l,p,s,defined,selected\na,1,2.5,3,1,1\nb,0,0,0,0,1\n"),
        (
            "a.pp",
            '<!DOCTYPE PickedPoints>\n<PickedPoints><DocumentData><User name="me"/></DocumentData>'
            '<point x="1" active="1" name="a" y="2.5" z="3"/><point x="0" y="0" z="0" active="0" '
            'name="b"/></PickedPoints>',
        ),
    ],
)
def test_a_point_that_was_not_picked_has_no_position(name, text, tmp_path):
    (tmp_path / name).write_text(text)
    homolog.write_landmarks(tmp_path / "b.pp", homolog.read_landmarks(tmp_path / name))
    marks = homolog.read_landmarks(tmp_path / "b.pp")
    np.testing.assert_equal((marks.names, marks.points), (["a", "b"], [[1, 2.5, 3], [np.nan] * 3]))
