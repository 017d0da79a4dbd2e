"""One mesh as a 3MF archive."""

import zipfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from homolog.io.atomic import atomic_write
from homolog.io.numerals import format_rows
from homolog.io.parsing import FormatError
from homolog.io.polygons import distinct_rows
from homolog.io.three_mf.model import CORE, MATERIALS, START_PART, UNITS
from homolog.shape import METRES, Shape

_XML = '<?xml version="1.0" encoding="UTF-8"?>\n'
_PACKAGE = "http://schemas.openxmlformats.org/package/2006"
_MODEL = "3D/3dmodel.model"
_TYPES = (
    f'{_XML}<Types xmlns="{_PACKAGE}/content-types">'
    '<Default Extension="rels" '
    'ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
    '<Default Extension="model" '
    'ContentType="application/vnd.ms-package.3dmanufacturing-3dmodel+xml"/></Types>'
)
_LINKS = (
    f'{_XML}<Relationships xmlns="{_PACKAGE}/relationships">'
    f'<Relationship Id="model" Target="/{_MODEL}" Type="{START_PART}"/></Relationships>'
)
_LARGE = 10**7  # vertices and faces whose text may pass what a plain zip archive can hold


def write(path: Path, shape: Shape) -> None:
    if shape.faces is None:
        raise FormatError("3MF holds only triangles, and this is a point cloud; use .ply")
    large = len(shape.vertices) + len(shape.faces) > _LARGE
    with (
        atomic_write(path) as stream,
        zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        for name, text in (("[Content_Types].xml", _TYPES), ("_rels/.rels", _LINKS)):
            with archive.open(name, "w") as member:
                member.write(text.encode())
        with archive.open(_MODEL, "w", force_zip64=large) as member:
            member.writelines(_model(shape, shape.faces))


def _model(shape: Shape, faces: np.ndarray) -> Iterator[bytes]:
    names = {short: name for name, short in UNITS.items()}
    unit, vertices = shape.unit or "mm", shape.vertices
    if unit not in names:
        unit, vertices = "m", vertices * METRES.get(unit, 1)
    faces = faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)]  # the format allows no others
    yield f'{_XML}<model unit="{names[unit]}" xmlns="{CORE}" xmlns:m="{MATERIALS}">'.encode()
    yield b"<resources>\n"
    triangle, columns, paint = b'<triangle v1="%s" v2="%s" v3="%s"', list(faces.T), b""
    if shape.colors is not None:
        first, entries = distinct_rows(shape.colors)
        codes = [color.tobytes().hex().upper().encode() for color in shape.colors[first]]
        yield b'<m:colorgroup id="2">\n'
        yield from format_rows(b'<m:color color="#%s"/>', codes)
        yield b"</m:colorgroup>\n"
        triangle += b' pid="2" p1="%s" p2="%s" p3="%s"'
        columns, paint = [*columns, *entries[faces].T], b' pid="2" pindex="0"'
    yield b'<object id="1" type="model"%s><mesh><vertices>\n' % paint
    yield from format_rows(b'<vertex x="%s" y="%s" z="%s"/>', *vertices.T)
    yield b"</vertices><triangles>\n"
    yield from format_rows(triangle + b"/>", *columns)
    yield b'</triangles></mesh></object></resources><build><item objectid="1"/></build></model>\n'
