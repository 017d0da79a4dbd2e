"""Which module serves which extension, and what each format can hold."""

from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from homolog.io.document import Document, Revision
from homolog.io.parsing import FormatError
from homolog.io.radiometry import DEEP_COLORS, HAS_COLOR
from homolog.io.sidecars import sidecar_path
from homolog.shape import Shape

_POINT_DATA = ("colors", "normals", "properties")
_MESH_DATA = ("faces", "uv", "texture", *_POINT_DATA)


class Format(NamedTuple):
    module_name: str
    holds: tuple[str, ...]
    holds_text: bool = False  # in properties
    holds_nan: bool = True
    companions: tuple[str, ...] = ()  # written beside a textured model
    fields: tuple[str, ...] = ()  # the properties that it holds, if not all

    @property
    def module(self) -> ModuleType:
        return import_module(f"homolog.io.{self.module_name}")


FACE_COLUMNS = "values of faces"
E57_FIELDS = ["intensity", "rowIndex", "columnIndex", "timeStamp", "returnIndex", "returnCount"]
TEXT_SUFFIXES = (".xyz", ".xyzn", ".xyzrgb", ".pts", ".asc", ".txt", ".csv", ".tsv")
FORMATS = {
    ".ply": Format("ply", (*_MESH_DATA, "polygons", FACE_COLUMNS), companions=(".png",)),
    ".obj": Format(
        "obj",
        ("faces", "polygons", "uv", "texture", "colors", "normals"),
        companions=(".mtl", ".png"),
    ),
    ".off": Format("off", ("faces", "polygons", "colors", "normals")),
    ".stl": Format("stl", ("faces",), holds_nan=False),
    ".3mf": Format("three_mf", ("faces", "colors"), holds_nan=False),
    **dict.fromkeys((".glb", ".gltf"), Format("gltf", _MESH_DATA, holds_nan=False)),
    ".pcd": Format("pcd", _POINT_DATA),
    **dict.fromkeys((".las", ".laz"), Format("las", (*_POINT_DATA, "crs"), holds_nan=False)),
    ".e57": Format(
        "e57", ("colors", "normals", "crs"), fields=(*E57_FIELDS, *DEEP_COLORS, HAS_COLOR)
    ),
    ".ptx": Format("ptx", ("colors",), fields=("intensity",)),
    **dict.fromkeys(
        (".vtk", ".vtp"), Format("vtk", ("faces", "polygons", FACE_COLUMNS, *_POINT_DATA))
    ),
    ".npy": Format("npy", ()),
    ".npz": Format("npy", _MESH_DATA, holds_text=True),
    **dict.fromkeys(TEXT_SUFFIXES, Format("text", _POINT_DATA, holds_text=True)),
    ".pts": Format("text", ("colors", "properties"), holds_text=True),
}
VOLUME_SUFFIXES = (".nii", ".nii.gz", ".nrrd", ".seg.nrrd", ".nhdr", ".seg.nhdr")
DEPTH_SUFFIXES = (".png", ".tif", ".tiff")
READ_ONLY = dict.fromkeys(VOLUME_SUFFIXES, Format("volumes", ()))
READ_ONLY |= dict.fromkeys((".step", ".stp", ".iges", ".igs"), Format("brep", ()))
READ_ONLY |= dict.fromkeys(DEPTH_SUFFIXES, Format("depth", ()))
_BLENDER = (
    "convert it to .glb, which keeps skins and animations: in Blender, {}File > Export > glTF 2.0"
)
_CONVERTERS = {
    ".fbx": _BLENDER.format("File > Import > FBX, then "),
    ".blend": _BLENDER.format(""),
}


def suffix_of(path: Path) -> str:
    """In lower case, and with both parts of one such as .nii.gz."""
    both = "".join(path.suffixes[-2:]).lower()
    return both if both in READ_ONLY else path.suffix.lower()


def stem_of(path: Path) -> str:
    """The name that a shape's outputs get."""
    return path.name[: len(path.name) - len(suffix_of(path))]


def is_readable(path: Path) -> bool:
    return suffix_of(path) in FORMATS | READ_ONLY


def readable_format(path: Path) -> Format:
    return READ_ONLY.get(suffix_of(path)) or format_of(path)


def format_of(path: Path) -> Format:
    """One that can be written too."""
    suffix = suffix_of(path)
    if suffix in READ_ONLY:
        raise FormatError(f"{suffix} files can be read but not written; use .ply or .stl")
    if suffix in _CONVERTERS:
        raise FormatError(
            f"{suffix[1:].upper()} is not a known shape format; {_CONVERTERS[suffix]}"
        )
    if suffix not in FORMATS:
        what = f"the extension {path.suffix!r}" if path.suffix else "a name without an extension"
        raise FormatError(f"{what} is not a known shape format; use one of {' '.join(FORMATS)}")
    return FORMATS[suffix]


def left_out(path: Path, shape: Shape) -> list[str]:
    """The parts of `shape` that a file at `path` cannot hold."""
    kind = format_of(path)
    parts = ("faces", "uv", "texture", "colors", "normals")
    lost = [part for part in parts if getattr(shape, part) is not None and part not in kind.holds]
    for name, column in shape.properties.items():
        held = "properties" in kind.holds or name in kind.fields
        if not held or (column.dtype.kind == "U" and not kind.holds_text):
            lost.append(name)
    return lost + ["coordinate system"] * bool(shape.crs and "crs" not in kind.holds)


def revision_for(path: Path, shape: Shape, file_rows: bool = True) -> Revision | None:
    """What became of a checked shape, or None if its document is of no use in writing `path`."""
    document = shape.document
    if not isinstance(document, Document):
        return None
    if (
        shape.dropped
        and document.needs_all_rows()
        and not (file_rows and format_of(path).holds_nan)
    ):
        return None
    return document.revision(shape)


def companions_written(path: Path, shape: Shape) -> list[Path]:
    """The files that writing `shape` puts beside `path`."""
    document = shape.document
    revision = revision_for(path, shape)
    if revision and isinstance(document, Document) and document.writes(path, shape):
        return document.companions(path, shape, revision)
    if shape.texture is None or shape.uv is None:
        return []
    return [sidecar_path(path, suffix) for suffix in format_of(path).companions]
