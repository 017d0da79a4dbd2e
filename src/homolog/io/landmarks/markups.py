"""3D Slicer's markups JSON."""

import json
import unicodedata
from pathlib import Path
from typing import Any

import numpy as np

from homolog.io.atomic import write_text
from homolog.io.parsing import FormatError, read_json
from homolog.shape import Landmarks

# Slicer reads the format's version from this name; nothing is fetched.
_SCHEMA = (
    "https://raw.githubusercontent.com/slicer/slicer/master/Modules/Loadable/Markups/Resources/"
    "Schema/markups-schema-v1.0.3.json#"
)
_POINT_LISTS = ("Fiducial", "Line", "Angle", "Curve", "ClosedCurve")


def read(path: Path, encoding: str | None, notes: list[str]) -> Landmarks:
    tree = read_json(path, encoding, notes)
    try:
        parts = [_markup(markup) for markup in tree["markups"] if markup.get("controlPoints")]
    except (LookupError, TypeError, AttributeError, OverflowError) as error:
        raise FormatError(
            "not a 3D Slicer markups file: it needs a list 'markups' whose entries have "
            "'controlPoints'"
        ) from error
    if not parts:
        raise FormatError("it holds no control points")
    if len(parts) == 1:
        return parts[0]
    first = parts[0]
    return Landmarks(
        [name for part in parts for name in part.names],
        np.vstack([part.in_space(first.space or "LPS").points for part in parts]),
        first.space,
        [text for part in parts for text in part.descriptions or ()],
        unit=first.unit,
    )


def _markup(markup: dict[str, Any]) -> Landmarks:
    system = str(markup.get("coordinateSystem") or "LPS").upper()
    if system not in ("LPS", "RAS"):
        raise FormatError(f"its coordinate system is {system[:20]!r}; save it as LPS or RAS")
    unit = markup.get("coordinateUnits") or "mm"
    points = markup["controlPoints"]
    return Landmarks(
        [_text(point.get("label"), str(number + 1)) for number, point in enumerate(points)],
        np.array([_position(point, number) for number, point in enumerate(points)]),
        "LPS" if system == "LPS" else "RAS",
        [_text(point.get("description"), "") for point in points],
        unit=str(unit[0] if isinstance(unit, list) else unit),
        markup=markup["type"] if markup.get("type") in _POINT_LISTS else "Fiducial",
    )


def _text(value: object, default: str) -> str:
    return default if value is None else unicodedata.normalize("NFC", str(value))


def _position(point: dict[str, Any], number: int) -> list[float]:
    position = point.get("position")
    status = str(point.get("positionStatus")).lower()
    if position in (None, "", []) or status in ("undefined", "missing"):
        return [np.nan] * 3
    try:
        if isinstance(position, list) and len(position) == 3:
            return [float(value) for value in position]
    except (TypeError, ValueError):
        pass
    raise FormatError(
        f"the position of control point {number + 1} is not three numbers: {str(position)[:60]}"
    )


def write(path: Path, marks: Landmarks) -> None:
    points = []
    for number, placed in enumerate(marks.placed):
        point: dict[str, object] = {"id": str(number + 1), "label": marks.names[number]}
        if marks.descriptions:
            point["description"] = marks.descriptions[number]
        point["position"] = marks.points[number].tolist() if placed else [0.0, 0.0, 0.0]
        points.append(point | {"positionStatus": "defined" if placed else "undefined"})
    markup = {
        "type": marks.markup,
        "coordinateSystem": marks.space or "LPS",
        # The schema has two units by name, and any other as a code.
        "coordinateUnits": marks.unit
        if marks.unit in ("mm", "um")
        else [marks.unit, "UCUM", marks.unit],
        "controlPoints": points,
    }
    write_text(path, json.dumps({"@schema": _SCHEMA, "markups": [markup]}, indent=2) + "\n")
