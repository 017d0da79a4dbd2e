"""STEP and IGES, meshed by OpenCASCADE through cascadio."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from homolog.geometry.mesh import coincident, used_part
from homolog.geometry.solids import facing_out
from homolog.io import gltf
from homolog.io.brep.headers import iges_metres, step_metres
from homolog.io.crs import unit_named
from homolog.io.document import Document, checked_read
from homolog.io.extras import check_installed
from homolog.io.parsing import FormatError, blaming, read_text_bytes
from homolog.io.textures import Companions
from homolog.shape import METRES, Shape

_CHORD = 5e-5  # of the largest solid's diagonal
_MOST_SECONDS = 600


@dataclass(eq=False, kw_only=True, repr=False)
class BrepDocument(Document):
    data: bytes
    chord_error: float  # that was asked of the mesh, in the shape's unit


def read(path: Path, companions: Companions) -> Shape:
    check_installed("cascadio", "cad", "STEP or IGES")
    return _meshed(read_text_bytes(path), companions, np.inf)


def finer(shape: Shape, chord_error: float) -> Shape | None:
    """The same model with at most this chord error, if it is a CAD file's and is not so yet."""
    document = shape.document
    if not isinstance(document, BrepDocument) or document.chord_error <= chord_error:
        return None
    revision = document.revision(shape)
    if revision is None or (revision.motion != np.eye(4)).any():
        return None
    companions = Companions(shape.files[0])
    with blaming(companions.model):
        found = checked_read(_meshed(document.data, companions, chord_error), companions)
    return replace(found, unit=shape.unit, space=shape.space)


def _meshed(data: bytes, companions: Companions, chord_error: float) -> Shape:
    kind = "iges" if companions.model.suffix.lower() in (".iges", ".igs") else "step"
    metres = (iges_metres if kind == "iges" else step_metres)(data, companions.notes)
    millimetres = metres / METRES["mm"]
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "model.glb")
        _run_mesher(data, kind, output, chord_error * millimetres)
        chord, step = map(float, output.with_suffix(".txt").read_text().split())
        mesh = gltf.read(output, Companions(output))
    if mesh.faces is None:
        raise FormatError("it is empty: there are no surfaces")
    first, places = coincident(mesh.vertices)
    faces = places[mesh.faces]
    used, faces = used_part(faces[(faces != faces[:, [1, 2, 0]]).all(axis=1)], len(first))
    vertices = mesh.vertices[first[used]] * (step / millimetres)
    faces = facing_out(vertices, faces) if kind == "iges" else faces  # which has no solids
    document = BrepDocument(data=data, chord_error=chord / millimetres)
    return Shape(vertices, faces, unit=unit_named(metres), document=document)


def _run_mesher(data: bytes, kind: str, output: Path, millimetres: float) -> None:
    script = Path(__file__).with_name("mesher.py")
    words = [sys.executable, "-P", str(script), kind, str(output), str(_CHORD), str(millimetres)]
    try:
        done = subprocess.run(
            words, input=data, capture_output=True, cwd=output.parent, timeout=_MOST_SECONDS
        )
    except subprocess.TimeoutExpired:
        raise FormatError(f"it could not be meshed in {_MOST_SECONDS} s") from None
    if b"Incorrect syntax" in done.stdout or b"Fails Count" in done.stdout:
        raise FormatError("the file is damaged: some of its entries cannot be parsed")
    if done.returncode:
        last = done.stderr.decode(errors="replace").strip().rpartition("\n")[2][:200]
        raise FormatError(f"OpenCASCADE could not mesh it: {last or 'the file may be damaged'}")
    if not output.exists() or not output.stat().st_size:
        raise FormatError(
            "it has no surfaces that can be read; it may be damaged, or only a drawing"
        )
