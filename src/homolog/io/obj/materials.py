"""MTL files: what each material paints, and their lines for writing them again."""

import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from homolog.io import parsing
from homolog.io.numerals import parse_numbers
from homolog.io.packing import CLAMP, REPEAT, Tile, flat_tile, pack_atlas
from homolog.io.parsing import FormatError
from homolog.io.textures import Companions, ImageFile
from homolog.shape import Shape

_MAP = re.compile(
    r"\s*(map_\w+|bump|disp|decal|refl|norm)\s+"
    r"((?:-(?:[ost]|mm|bm|boost|texres)(?:\s+[-+.\d][-+.\de]*(?=\s)){1,3}\s+"
    r"|-(?:blendu|blendv|clamp|cc|imfchan|type)\s+\S+\s+)*)(?=\S)",
    re.IGNORECASE,
)


class Line(NamedTuple):
    keyword: str  # in lower case
    text: str  # without the image's name, if `image` is set
    is_map: bool = False
    image: int | None = None  # its place among the kept images


@dataclass
class Material:
    color: np.ndarray | None = None
    image: tuple[str, Path] | None = None  # the reference, and the file that holds it
    scale: np.ndarray = field(default_factory=lambda: np.ones(2))  # of the UVs
    offset: np.ndarray = field(default_factory=lambda: np.zeros(2))
    wrap: int = REPEAT
    other_maps: bool = False


@dataclass
class Library:
    """All the material files of one model."""

    materials: dict[str, Material] = field(default_factory=dict)
    lines: list[Line] = field(default_factory=list)
    missing: list[str] = field(default_factory=list)

    def load(self, reference: str, companions: Companions) -> None:
        try:
            file = companions.locate(reference)
            data = parsing.read_lines(file)
        except (FormatError, OSError) as error:
            names = reference.split()
            if len(names) > 1 and all(name.lower().endswith(".mtl") for name in names):
                for name in names:
                    self.load(name, companions)
            else:
                companions.notes.append(f"the material file {error}")
                self.missing.append(reference)
            return
        material = Material()
        texts = parsing.decode(data, companions.encoding), parsing.verbatim(data)
        for line, verbatim in zip(*(text.split("\n") for text in texts), strict=False):
            keyword, _, rest = line.replace("\t", " ").strip().partition(" ")
            keyword, rest = keyword.lower(), rest.strip()
            if found := _MAP.match(line):
                image = companions.keep(line[found.end() :], file)
                text = verbatim if image is None else found[0]
                self.lines.append(Line(keyword, text, True, image))
                if keyword == "map_kd":
                    material.image = line[found.end() :].strip(), file
                    material.scale, material.offset = (
                        _option(found[2], "s", 1),
                        _option(found[2], "o", 0),
                    )
                    material.wrap = CLAMP if re.search(r"-clamp\s+on", found[2]) else REPEAT
                else:
                    material.other_maps = True
                continue
            self.lines.append(Line(keyword, verbatim))
            if keyword == "newmtl":
                material = self.materials[rest] = Material()
            elif keyword == "kd" and (color := _numbers(rest.partition("#")[0])) is not None:
                material.color = np.resize(color, 3)

    def painted(
        self, names: list[str], images: list[ImageFile], old: list[ImageFile]
    ) -> tuple["Library", list[ImageFile]]:
        """With those images as the colours of those materials, and the images that it then has."""
        kept = [line for line in self.lines if line.keyword not in ("kd", "map_kd")]
        others = list(dict.fromkeys(line.image for line in kept if line.image is not None))
        paint = {
            name: [Line("kd", "Kd 1 1 1"), Line("map_kd", "map_Kd ", True, number)]
            for number, name in enumerate(names)
        }
        lines = []
        for line in kept:
            image = None if line.image is None else len(images) + others.index(line.image)
            lines.append(line._replace(image=image))
            if line.keyword == "newmtl":
                lines += paint.pop(line.text.strip()[len("newmtl") :].strip(), [])
        for name, colour in paint.items():
            lines += [Line("newmtl", f"newmtl {name}"), *colour]
        return replace(self, lines=lines), images + [old[number] for number in others]


def material_changes(names: list[tuple[int, str, str]], face_count: int) -> dict[int, str]:
    """The faces from which on another material holds, and its name."""
    found = ((face, name) for face, keyword, name in names if keyword == "usemtl")
    return {0: ""} | {face: name for face, name in found if face < face_count}


def _numbers(text: str) -> np.ndarray | None:
    try:
        numbers = parse_numbers(text)
    except FormatError:  # such as "spectral FILE"
        return None
    return numbers if len(numbers) and (np.abs(numbers) < 1e9).all() else None


def _option(options: str, letter: str, default: float) -> np.ndarray:
    """Its values for u and v."""
    found = re.search(rf"-{letter}((?:\s+[-+]?[.\d]\S*){{1,2}})", options)
    numbers = _numbers(found[1]) if found else None
    return np.r_[() if numbers is None else numbers, default, default][:2]


def add_texture(
    shape: Shape, materials: list[Material], material_of_face: np.ndarray, companions: Companions
) -> None:
    """Give a shape that has UVs one image, which shows all of its materials."""
    references = dict.fromkeys(material.image for material in materials)
    images = {key: companions.image(*key) for key in references if key}
    if shape.uv is None or all(image is None for image in images.values()):
        return
    tiles: dict[object, Tile] = {}
    keys: list[object] = []
    for material in materials:
        image = images[material.image] if material.image else None
        color = np.full(3, 0.8) if material.color is None else material.color
        keys.append(color.tobytes() if image is None else (material.image, material.wrap))
        tiles[keys[-1]] = flat_tile(color) if image is None else Tile(image, (material.wrap,) * 2)
    places = {key: number for number, key in enumerate(tiles)}
    tile_of_face = np.array([places[key] for key in keys])[material_of_face]
    scales, offsets = np.array([(m.scale, m.offset) for m in materials]).transpose(1, 0, 2)
    uv = shape.uv
    if (scales != 1).any() or offsets.any():
        with np.errstate(all="ignore"):
            uv = uv * scales[material_of_face, None] + offsets[material_of_face, None]
    shape.texture, shape.uv = pack_atlas(list(tiles.values()), uv, tile_of_face, companions.notes)
