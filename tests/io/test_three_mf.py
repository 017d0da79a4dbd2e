"""3MF gives what its build lists, in its own unit."""

import zipfile

import numpy as np
import pytest

import homolog
from homolog.io import named_parts
from homolog.io.three_mf.model import CORE, PRODUCTION, START_PART

CORNERS = np.vstack([np.zeros(3), np.eye(3)])
MESH = (
    "<mesh><vertices>"
    + "".join(f'<vertex x="{x}" y="{y}" z="{z}"/>' for x, y, z in CORNERS)
    + "</vertices><triangles>"
    + "".join(f'<triangle v1="{a}" v2="{b}" v3="{c}"/>' for a, b, c in ("021", "013", "032", "123"))
    + "</triangles></mesh>"
)


def model(resources, build="", attributes=""):
    start = f'<model xmlns="{CORE}" xmlns:p="{PRODUCTION}" xmlns:b="beams" {attributes}>'
    return f"{start}<resources>{resources}</resources><build>{build}</build></model>"


def archive(folder, root, **others):
    link = (
        f'<Relationships><Relationship Target="/3D/a.model" Type="{START_PART}"/></Relationships>'
    )
    with zipfile.ZipFile(folder / "a.3mf", "w") as zipped:
        for name, text in {"_rels/.rels": link, "3D/a.model": root, **others}.items():
            zipped.writestr(name, text)
    return folder / "a.3mf"


def test_components_of_other_parts_are_placed_and_face_outward(tmp_path):
    colors = '<basematerials id="5"><base name="a" displaycolor="#102030FF"/></basematerials>'
    inner = model(
        f'{colors}<object id="1" name="tip" pid="5" pindex="0">{MESH}</object>', "", 'unit="foot"'
    )
    group = (
        '<object id="1"><components><component objectid="1" p:path="/parts"/></components></object>'
    )
    items = '<item objectid="1"/><item objectid="1" transform="-1 0 0 0 1 0 0 0 1 0 0 50"/>'
    root = model(
        f'{group}<object id="2">{MESH}</object>', items, 'unit="inch" requiredextensions="p"'
    )
    shape = homolog.read(archive(tmp_path, root, parts=inner))
    expected = np.vstack([12 * CORNERS, 12 * CORNERS * (-1, 1, 1) + (0, 0, 50)])
    np.testing.assert_allclose(shape.vertices, expected)
    assert np.linalg.det(shape.vertices[shape.faces]).sum() == pytest.approx(2 * 12**3)
    assert shape.unit == "in" and (shape.colors == (16, 32, 48)).all()
    assert len(named_parts(shape)["tip"]) == 8
    homolog.write(tmp_path / "b.3mf", shape)
    assert homolog.read(tmp_path / "b.3mf").unit == "in"


@pytest.mark.parametrize(
    ("resources", "attributes", "cause"),
    [
        (f'<object id="1">{MESH}</object>', 'requiredextensions="b"', "extension beams"),
        (f'<object id="1">{MESH}</object>', 'unit="league"', "unit 'league'"),
        (f'<object id="2">{MESH}</object>', "", "object 1, which does not exist"),
        (f'<object id="1">{MESH.replace("3", "4")}</object>', "", "not a valid 3MF"),
        (f'<object id="1" type="support">{MESH}</object>', "", "empty"),
        (
            '<object id="1"><components><component objectid="1"/></components></object>',
            "",
            "itself",
        ),
    ],
)
def test_a_wrong_model_is_refused(resources, attributes, cause, tmp_path):
    with pytest.raises(homolog.InputError, match=f"a.3mf: .*{cause}"):
        homolog.read(archive(tmp_path, model(resources, '<item objectid="1"/>', attributes)))
