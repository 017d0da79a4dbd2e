"""A script that meshes the CAD file on its standard input: KIND OUTPUT.glb SHARE [MILLIMETRES].

OpenCASCADE prints as it goes, and a damaged file can crash it, so it gets a process of its own.
The chord error is SHARE of the largest solid's diagonal, or MILLIMETRES if that is less. It goes to
OUTPUT.txt.
"""

import json
import math
import struct
import sys
from pathlib import Path

MILLIMETRES = {"step": 1000.0, "iges": 1.0}  # in one unit of what cascadio returns
_WIDEST_FACET = 0.3  # radians; small holes keep their shape
_FINEST = 1e-6  # of the diagonal: single precision holds little more


def main(kind: str, output: str, share: str, most: str = "inf") -> None:
    sys.modules["trimesh"] = None  # type: ignore[assignment]  # cascadio would take a second for it
    import cascadio

    data = sys.stdin.buffer.read()
    if not (rough := cascadio.load(data, kind, 0.2, 1.0, True, use_parallel=False)):  # type: ignore[arg-type]
        return
    tree = json.loads(rough[20 : 20 + struct.unpack_from("<I", rough, 12)[0]])
    boxes = [each for each in tree.get("accessors", ()) if "min" in each]
    if size := max((math.dist(box["min"], box["max"]) for box in boxes), default=0):
        size *= MILLIMETRES[kind]
        chord = max(min(float(share) * size, float(most)), _FINEST * size)
        fine = cascadio.load(data, kind, chord, _WIDEST_FACET, use_parallel=False)  # type: ignore[arg-type]
        Path(output).write_bytes(fine)
        Path(output).with_suffix(".txt").write_text(f"{chord} {MILLIMETRES[kind]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
