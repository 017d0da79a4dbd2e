"""Depth images, as points in metres in the camera's frame: x right, y down and z ahead."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from homolog.io.depth.cameras import Camera, camera_for, realsense_size
from homolog.io.document import Document
from homolog.io.parsing import FormatError
from homolog.io.textures import MAX_TEXELS, Companions, decode_image
from homolog.shape import Shape

_SATURATED = 65535
_COLOUR_FOLDERS, _COLOUR_SUFFIXES = ("rgb", "color"), (".png", ".jpg", ".jpeg")


@dataclass(eq=False, kw_only=True, repr=False)
class DepthDocument(Document):
    """It marks a shape whose sensor stood at the origin."""


def read(path: Path, companions: Companions) -> Shape:
    steps = _steps(path, companions)
    camera = camera_for(path, steps.shape, companions)
    rows, columns = np.nonzero((steps > 0) & (steps < _SATURATED))
    if not len(rows):
        raise FormatError("no pixel of this depth image has a depth")
    colors = _colours(path, steps.shape, companions)
    return Shape(
        _points(camera, rows, columns, steps[rows, columns]),
        colors=None if colors is None else colors[rows, columns, :3],
        properties={"rowIndex": rows.astype(np.int32), "columnIndex": columns.astype(np.int32)},
        unit="m",
        document=DepthDocument(),
    )


def is_depth_image(path: Path) -> bool:
    """By its header alone."""
    from PIL import Image

    try:
        with Image.open(path, formats=("PNG", "TIFF")) as image:
            return _has_16_bits(image.mode, image.format)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return False


def _has_16_bits(mode: str, kind: str | None) -> bool:
    return mode.startswith("I;16") or (mode, kind) == ("I", "PNG")  # so before Pillow 10.3


def _steps(path: Path, companions: Companions) -> np.ndarray:
    from PIL import Image

    try:
        with Image.open(path, formats=("PNG", "TIFF")) as image:
            if image.width * image.height > MAX_TEXELS:
                raise Image.DecompressionBombError
            if getattr(image, "n_frames", 1) > 1:
                raise FormatError("it holds several images; a depth image is one, in its own file")
            if _has_16_bits(image.mode, image.format):
                return np.asarray(image).astype(np.uint16)
    except FormatError:
        raise
    except Image.DecompressionBombError as error:
        raise FormatError(f"it is larger than the limit of {MAX_TEXELS:,} pixels") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise FormatError("it is not a readable PNG or TIFF image") from error
    return _raw_steps(path, companions)


def _raw_steps(preview: Path, companions: Companions) -> np.ndarray:
    """The RealSense Viewer's PNG only pictures the depth, which is in a .raw file beside it."""
    raw, size = companions.nearby(f"{preview.stem}.raw"), realsense_size(preview, companions)
    if raw is None or size is None:
        raise FormatError(
            "it is a picture, not a depth image, which has one channel of 16 bits; a preview "
            f"from the RealSense Viewer needs its {preview.stem}.raw and _metadata.csv beside it"
        )
    if raw.stat().st_size != 2 * size[0] * size[1]:
        raise FormatError(f"{raw.name} does not hold {size[1]} x {size[0]} depths of 16 bits")
    return np.fromfile(raw, "<u2").reshape(size)


def _points(camera: Camera, rows: np.ndarray, columns: np.ndarray, steps: np.ndarray) -> np.ndarray:
    points = np.empty((len(rows), 3))
    points[:, 2] = depths = steps / camera.steps_a_metre
    points[:, 0] = (columns - camera.cx) / camera.fx * depths
    points[:, 1] = (rows - camera.cy) / camera.fy * depths
    return points


def _colours(path: Path, size: tuple[int, ...], companions: Companions) -> np.ndarray | None:
    names = (f"../{f}/{path.stem}{suffix}" for f in _COLOUR_FOLDERS for suffix in _COLOUR_SUFFIXES)
    if (file := next(filter(None, map(companions.nearby, names)), None)) is None:
        return None
    name = f"{file.parent.name}/{file.name}"
    try:
        image = decode_image(file, name)
    except FormatError as error:
        companions.notes.append(f"the colour image {error}")
        return None
    if image.shape[:2] != size:  # so it is from another lens, and its pixels look elsewhere
        companions.notes.append(f"the colour image {name!r} has another size, and is not used")
        return None
    return image
