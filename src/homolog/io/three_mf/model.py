"""One model part of a 3MF archive, taken from its XML as that streams by."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from homolog.io.numerals import parse_numbers
from homolog.io.parsing import FormatError, whole_numbers

CORE = "http://schemas.microsoft.com/3dmanufacturing/core/2015/02"  # names; nothing is fetched
MATERIALS = "http://schemas.microsoft.com/3dmanufacturing/material/2015/02"
PRODUCTION = "http://schemas.microsoft.com/3dmanufacturing/production/2015/06"
START_PART = "http://schemas.microsoft.com/3dmanufacturing/2013/01/3dmodel"
UNITS = {"micron": "um", "millimeter": "mm", "centimeter": "cm"}
UNITS |= {"inch": "in", "foot": "ft", "meter": "m"}
_VERTEX, _TRIANGLE = f"{{{CORE}}}vertex", f"{{{CORE}}}triangle"
_BATCH = 2**14  # rows that wait as text


class Use(NamedTuple):
    """A component of an object, or an item of the build."""

    part: str | None  # the model that holds the object, if it is another
    number: str
    transform: np.ndarray


@dataclass
class Numbers:
    """Rows of attributes, parsed a batch at a time."""

    width: int
    waiting: list[str] = field(default_factory=list)
    blocks: list[np.ndarray] = field(default_factory=list)
    count: int = 0

    def add(self, row: str) -> None:
        self.waiting.append(row)
        self.count += 1
        if len(self.waiting) == _BATCH:
            self._parse()

    def array(self) -> np.ndarray:
        self._parse()
        self.blocks = [np.concatenate(self.blocks)]
        return self.blocks[0]

    def _parse(self) -> None:
        numbers = parse_numbers(" ".join(self.waiting))
        if len(numbers) != self.width * len(self.waiting):
            raise FormatError("a vertex or a triangle does not have one number in each attribute")
        self.blocks.append(numbers.reshape(-1, self.width))
        self.waiting.clear()


@dataclass
class Object:
    name: str = ""
    kind: str = "model"
    paint: tuple[str, str] = ("-1", "0")  # its group of properties, and its entry there
    vertices: Numbers = field(default_factory=lambda: Numbers(3))
    triangles: Numbers = field(default_factory=lambda: Numbers(3))
    painted: Numbers = field(default_factory=lambda: Numbers(5))  # a triangle, its group, 3 entries
    components: list[Use] = field(default_factory=list)

    def faces(self) -> np.ndarray:
        faces, count = whole_numbers(self.triangles.array(), "face index"), self.vertices.count
        if ((faces < 0) | (faces >= count)).any():
            raise FormatError(f"a face index is out of range: its object has {count:,} vertices")
        return faces


class Model:
    """The target of an XML parser."""

    def __init__(self) -> None:
        self.unit = "mm"
        self.objects: dict[str, Object] = {}
        self.items: list[Use] = []
        self.colors: dict[str, list[bytes]] = {}  # each group's red, green and blue
        self.unread: dict[str, None] = {}
        self._prefixes: dict[str, str] = {}
        self._object, self._group = Object(), list[bytes]()

    def start_ns(self, prefix: str, name: str) -> None:
        self._prefixes.setdefault(prefix, name)

    def start(self, tag: str, given: dict[str, str]) -> None:
        if tag == _VERTEX:
            self._object.vertices.add(f"{given['x']} {given['y']} {given['z']}")
        elif tag == _TRIANGLE:
            self._triangle(given)
        else:
            self._other(tag.rpartition("}")[2], given)

    def _triangle(self, given: dict[str, str]) -> None:
        holder = self._object
        if "p1" in given:
            entries = (given.get(key, given["p1"]) for key in ("p1", "p2", "p3"))
            group = given.get("pid", holder.paint[0])
            holder.painted.add(f"{holder.triangles.count} {group} {' '.join(entries)}")
        holder.triangles.add(f"{given['v1']} {given['v2']} {given['v3']}")

    def _other(self, name: str, given: dict[str, str]) -> None:
        match name:
            case "model":
                self._check_header(given)
            case "object":
                paint = given.get("pid", "-1"), given.get("pindex", "0")
                self._object = Object(given.get("name", ""), given.get("type", "model"), paint)
                self.objects[given["id"].strip()] = self._object
            case "component":
                self._object.components.append(_use(given))
            case "item":
                self.items.append(_use(given))
            case "basematerials" | "colorgroup":
                self._group = self.colors[given["id"].strip()] = []
            case "base" | "color":
                text = given.get("displaycolor") or given.get("color", "#808080")
                self._group.append(bytes.fromhex(text.strip()[1:7]).ljust(3))
            case "texture2d" | "beamlattice" | "slicestack":
                what = {"texture2d": "textures", "beamlattice": "beams", "slicestack": "slices"}
                self.unread[what[name]] = None

    def _check_header(self, given: dict[str, str]) -> None:
        unit = given.get("unit", "millimeter").strip()
        if unit not in UNITS:
            raise FormatError(f"its unit {unit[:40]!r} is not known")
        self.unit = UNITS[unit]
        for prefix in given.get("requiredextensions", "").split():
            if (name := self._prefixes.get(prefix, prefix)) not in (CORE, MATERIALS, PRODUCTION):
                raise FormatError(
                    f"it cannot be read without the extension {name[:200]}, which homolog does "
                    "not know; export it as a plain mesh"
                )


def _use(given: dict[str, str]) -> Use:
    transform = np.eye(4)
    if "transform" in given:  # the images of the three axes, and then the shift
        transform[:3] = parse_numbers(given["transform"]).reshape(4, 3).T
    return Use(given.get(f"{{{PRODUCTION}}}path"), given["objectid"].strip(), transform)
