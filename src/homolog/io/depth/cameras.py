"""A depth image's camera: from an option, or from what RealSense, BOP and Open3D write."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from homolog.io.parsing import FormatError, read_json, read_text_bytes, verbatim
from homolog.io.textures import Companions

_MILLIMETRES = 1000.0
_JSON_NAMES = "scene_camera.json", "intrinsic.json", "camera_intrinsic.json"
_WANTED = "four numbers fx, fy, cx, cy in pixels, a 3 x 3 matrix, or a camera's file"


class Camera(NamedTuple):
    """A pinhole. Pixels have their centres at whole numbers."""

    fx: float
    fy: float
    cx: float
    cy: float
    steps_a_metre: float = _MILLIMETRES
    size: tuple[int, int] | None = None  # the height and width that it is for, if stated


def camera_for(image: Path, size: tuple[int, ...], companions: Companions) -> Camera:
    given, scale = companions.intrinsics, companions.depth_scale
    if scale is not None and not (isinstance(scale, Real) and 1 <= float(scale) < np.inf):
        raise FormatError(
            f"--depth-scale (depth_scale=) counts the steps in a metre, such as 1000; not {scale!r}"
        )
    if isinstance(given, str | os.PathLike):
        companions.found.append(Path(given))
        camera = _from_file(Path(given), image)
    elif given is not None:
        # The file beside it still knows the size of a step.
        file = None if scale else camera_file(image, companions)
        steps = _from_file(file, image).steps_a_metre if file else _MILLIMETRES
        camera = _from_numbers(given)._replace(steps_a_metre=steps)
    elif file := camera_file(image, companions):
        camera = _from_file(file, image)
    else:
        raise FormatError(
            "a depth image needs its camera's intrinsics: give --intrinsics FX,FY,CX,CY "
            f"(intrinsics=), or put {image.stem}_metadata.csv beside it, or one of "
            f"{', '.join(_JSON_NAMES)} beside it or one folder up"
        )
    camera = _for_size(camera, size, companions.notes)
    return camera if scale is None else camera._replace(steps_a_metre=float(scale))


def camera_file(image: Path, companions: Companions) -> Path | None:
    names = [f"{image.stem}_metadata.csv", *_JSON_NAMES, *(f"../{name}" for name in _JSON_NAMES)]
    return next(filter(None, map(companions.nearby, names)), None)


def realsense_size(image: Path, companions: Companions) -> tuple[int, int] | None:
    file = companions.nearby(f"{image.stem}_metadata.csv")
    return _from_file(file, image).size if file else None


def _from_numbers(given: Any) -> Camera:
    try:
        numbers = np.array(given, float)
    except (TypeError, ValueError):
        numbers = np.empty(0)
    if (
        numbers.shape == (3, 3)
        and (numbers[[0, 1, 2, 2, 2], [1, 0, 0, 1, 2]] == (0, 0, 0, 0, 1)).all()
    ):
        numbers = numbers[[0, 1, 0, 1], [0, 1, 2, 2]]
    if numbers.shape != (4,) or not np.isfinite(numbers).all() or not numbers[:2].min() > 0:
        raise FormatError(f"the intrinsics must be {_WANTED}, with fx and fy above 0 and no skew")
    return Camera(*numbers.tolist())


def _from_file(file: Path, image: Path) -> Camera:
    with _about(file):
        camera = (
            _realsense(file) if file.suffix.lower() == ".csv" else _json(read_json(file), image)
        )
        if not 0 < camera.steps_a_metre < np.inf:
            raise FormatError("its depth_scale must be a number above 0")
        return camera


@contextmanager
def _about(file: Path) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        raise FormatError(f"{file.name}: {error}") from error
    except OSError as error:
        raise FormatError(f"{file.name}: cannot read it: {error.strerror}") from error
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise FormatError(
            f"{file.name}: it is no camera as RealSense, Open3D or BOP write one"
        ) from error


def _realsense(file: Path) -> Camera:
    rows = (line.partition(",") for line in verbatim(read_text_bytes(file)).splitlines())
    values = {key.strip(): value.strip() for key, _, value in rows}
    if values.get("Type", "Depth") != "Depth":
        raise FormatError("it describes a picture, not a depth image")
    camera = _from_numbers([values[key] for key in ("Fx", "Fy", "PPx", "PPy")])
    return camera._replace(size=(int(values["Resolution y"]), int(values["Resolution x"])))


def _json(tree: Any, image: Path) -> Camera:
    if "intrinsic_matrix" in tree:  # Open3D lists it by columns
        camera = _from_numbers(np.reshape(tree["intrinsic_matrix"], (3, 3)).T)
        size = (int(tree["height"]), int(tree["width"])) if "width" in tree else None
        return camera._replace(steps_a_metre=float(tree.get("depth_scale", 1000)), size=size)
    if "cam_K" not in tree:  # BOP has an entry for each frame
        frames = {int(key): entry for key, entry in tree.items()}
        if not image.stem.isdecimal() or int(image.stem) not in frames:
            raise FormatError(f"it has no entry for the frame {image.stem}")
        tree = frames[int(image.stem)]
    camera = _from_numbers(np.reshape(tree["cam_K"], (3, 3)))
    return camera._replace(steps_a_metre=_MILLIMETRES / float(tree.get("depth_scale", 1)))


def _for_size(camera: Camera, size: tuple[int, ...], notes: list[str]) -> Camera:
    """An image of other proportions was cropped, and nothing says where."""
    if camera.size in (None, size):
        return camera
    assert camera.size is not None
    sizes = f"its intrinsics are for {camera.size[1]} x {camera.size[0]} pixels"
    if min(camera.size) < 1 or camera.size[0] * size[1] != camera.size[1] * size[0]:
        raise FormatError(f"{sizes}, and it has {size[1]} x {size[0]}; give its own --intrinsics")
    factor = size[0] / camera.size[0]
    notes.append(f"{sizes}, and were scaled to its {size[1]} x {size[0]}")
    cx, cy = ((each + 0.5) * factor - 0.5 for each in (camera.cx, camera.cy))
    return camera._replace(fx=camera.fx * factor, fy=camera.fy * factor, cx=cx, cy=cy)
