"""NRRD, with the names and layers of 3D Slicer's .seg.nrrd."""

import re
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from homolog.io.extras import require
from homolog.io.parsing import FormatError
from homolog.io.textures import Companions
from homolog.io.volumes.volume import UNPLACED, Segment, Volume, check_sizes

_MILLIMETRES = {"m": 1000.0, "cm": 10.0, "nm": 1e-6} | dict.fromkeys(
    ("um", "µm", "μm", "micron", "microns"), 0.001
)
_SIGNS = {"ras": (-1, -1, 1), "las": (1, -1, 1), "lps": (1, 1, 1)}


def read_volume(path: Path, companions: Companions) -> Volume:
    nrrd = require("nrrd", "volumes", "reading NRRD")
    try:
        with path.open("rb") as stream:
            # Given bytes, the library drops every letter of a name that is not ASCII.
            header = nrrd.read_header(line.decode(errors="replace") for line in stream)
            check_sizes(header["sizes"])
            for key in {"data file", "datafile"} & set(header):
                header[key] = str(companions.locate(header[key]))
            voxels = nrrd.read_data(header, stream)
        axes, matrix = _grid(header, companions)
        layers = np.moveaxis(voxels, axes, (-3, -2, -1))
        layers = layers.reshape(-1, *layers.shape[-3:])
        return Volume(layers, matrix, _segments(header, len(layers)))
    except FormatError:
        raise
    except (nrrd.NRRDError, ValueError, LookupError, EOFError, zlib.error) as error:
        raise FormatError("it is not a NRRD volume, or is truncated or damaged") from error


def _grid(header: dict[str, Any], companions: Companions) -> tuple[list[int], np.ndarray]:
    """The axes that lie in space, and their matrix."""
    count = header["dimension"]
    if "space directions" in header:
        steps = np.asarray(header["space directions"], float)
    else:
        steps = np.full((count, 3), np.nan)
        steps[-3:] = np.diag(header.get("spacings", np.ones(count))[-3:])
    axes = np.flatnonzero(np.isfinite(steps).all(1)).tolist()
    if len(axes) != 3 or steps.shape[1] != 3:
        raise FormatError(f"it is no volume: {len(axes)} of its axes lie in space")
    space = header.get("space", "").lower()
    space = "".join(word[0] for word in space.split("-")) if "-" in space else space
    if space not in _SIGNS:
        companions.notes.append(UNPLACED)
    units = header.get("space units") or header.get("units", [])[-3:] or ["mm"]
    factors = np.multiply(_SIGNS.get(space, 1), [_MILLIMETRES.get(unit, 1.0) for unit in units])
    matrix = np.eye(4)
    matrix[:3] = factors[:, None] * np.c_[steps[axes].T, header.get("space origin", np.zeros(3))]
    return axes, matrix


def _segments(header: dict[str, Any], layers: int) -> tuple[Segment, ...]:
    """Before Slicer 4.11, each segment had a layer of its own, with the value 1."""
    numbers = [int(found[1]) for key in header if (found := re.fullmatch(r"Segment(\d+)_ID", key))]
    segments = tuple(
        Segment(
            header.get(f"Segment{number}_Name", ""),
            int(header.get(f"Segment{number}_Layer", number if layers > 1 else 0)),
            int(header.get(f"Segment{number}_LabelValue", 1)),
        )
        for number in sorted(numbers)
    )
    if not all(0 <= each.layer < layers for each in segments):
        raise FormatError(f"it is damaged: a segment lies beyond its {layers} layers")
    return segments
