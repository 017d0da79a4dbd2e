"""Find, decode and pack the images that models refer to."""

import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from homolog.io.outputs import folded
from homolog.io.parsing import FormatError, decode
from homolog.io.sidecars import sidecar_path, write_sidecar

MAX_TEXELS = 85_000_000  # 8192 x 8192, with room for the patches that a transfer adds
_IMAGE_FORMATS = ("PNG", "JPEG", "BMP", "TGA", "TIFF", "WEBP", "GIF", "PPM")
_IMAGE_SUFFIXES = {f".{name.lower()}" for name in _IMAGE_FORMATS}
_IMAGE_SUFFIXES |= {".jpg", ".tif", ".exr", ".hdr", ".dds", ".psd", ".ktx2"}
_MAX_DEPTH = 16


class ImageFile(NamedTuple):
    suffix: str
    data: bytes
    mark: str = ""  # what must follow the model's name in its own, for readers to find it


@dataclass
class Companions:
    """The files that a model names: materials, images and buffers."""

    model: Path
    allow_outside: bool = False
    encoding: str | None = None  # of text that is not Unicode
    notes: list[str] = field(default_factory=list)
    found: list[Path] = field(default_factory=list)
    kept: dict[Path, ImageFile] = field(default_factory=dict)
    segments: tuple[Any, ...] = ()  # what to take from a volume
    threshold: float | None = None
    intrinsics: Any = None  # of a depth image
    depth_scale: float | None = None

    def nearby(self, name: str) -> Path | None:
        """The file of a fixed name, if it is there. No link leaves the folder above the model."""
        folder = self.model.parent.resolve()
        file = (folder / name).resolve()
        if not (file.is_file() and (self.allow_outside or file.is_relative_to(folder.parent))):
            return None
        self.found.append(file)
        return file

    def decode(self, data: bytes) -> str:
        """Text whose names matter, with a note if its encoding had to be assumed."""
        return decode(data, self.encoding, self.notes)

    def locate(self, reference: str, beside: Path | None = None) -> Path:
        """The file meant by `reference`. It stays in the model's folder, links included."""
        folder = self.model.parent.resolve()
        start = beside.parent if beside else folder
        written = Path(reference.strip().strip('"').replace("\\", "/"))
        # Exporters leave paths from the author's machine, so the path's ends are tried too.
        parts = written.parts[bool(written.anchor) :][-_MAX_DEPTH:]
        ends = [Path(*parts[place:]) for place in range(len(parts))]
        problem = "is missing"
        for candidate in (start / written, *(base / e for e in ends for base in (start, folder))):
            try:
                file = candidate.resolve()
                if not self.allow_outside and not file.is_relative_to(folder):
                    problem = (
                        "lies outside the model's folder; copy it there, or allow that with "
                        "--allow-outside (allow_outside=True)"
                    )
                elif (match := _in_any_case(file)).is_file() and (
                    self.allow_outside or match.resolve().is_relative_to(folder)
                ):
                    self.found.append(match)
                    return match
            except (OSError, ValueError, RuntimeError):  # not a path that this system can hold
                continue
        raise FormatError(f"{reference.strip()[:200]!r} {problem}")

    def image(self, reference: str, beside: Path | None = None) -> np.ndarray | None:
        """The image, or None with a note: the geometry is of use without it."""
        try:
            return decode_image(self.locate(reference, beside), reference)
        except FormatError as error:
            self.notes.append(f"the texture {error}")
            return None

    def keep(self, reference: str, beside: Path | None = None, mark: str = "") -> int | None:
        """Hold an image's file in `kept`, to write it again, and give its place there."""
        try:
            file = self.locate(reference, beside)
            if file not in self.kept:
                suffix = file.suffix.lower() if file.suffix.lower() in _IMAGE_SUFFIXES else ".image"
                self.kept[file] = ImageFile(suffix, file.read_bytes(), mark)
        except (FormatError, OSError) as error:
            self.notes.append(f"the texture {error}")
            return None
        return list(self.kept).index(file)


def _in_any_case(file: Path) -> Path:
    """Windows and macOS ignore letter case, so their exporters do too."""
    if file.exists() or file == file.parent:
        return file
    siblings = sorted(_in_any_case(file.parent).iterdir())
    return next((f for f in siblings if folded(f.name) == folded(file.name)), file)


def decode_image(source: Path | io.BytesIO, name: str) -> np.ndarray:
    from PIL import Image

    try:
        with Image.open(source, formats=_IMAGE_FORMATS) as image:
            if image.width * image.height > MAX_TEXELS:
                raise Image.DecompressionBombError
            if image.mode.startswith("I;16"):
                return np.repeat((np.asarray(image) >> 8).astype(np.uint8)[..., None], 3, axis=2)
            return np.array(image.convert("RGBA" if image.has_transparency_data else "RGB"))
    except Image.DecompressionBombError as error:
        raise FormatError(f"{name!r} is larger than the limit of {MAX_TEXELS:,} pixels") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise FormatError(f"{name!r} is not a readable image") from error


def encode_png(texture: np.ndarray) -> bytes:
    from PIL import Image

    buffer = io.BytesIO()
    Image.fromarray(texture).save(buffer, "PNG", compress_level=3)
    return buffer.getvalue()


def image_paths(model: Path, images: list[ImageFile]) -> list[Path]:
    return [sidecar_path(model, _suffix(*each)) for each in enumerate(images)]


def write_images(model: Path, images: list[ImageFile]) -> list[str]:
    """Write them beside the model, and give their names."""
    return [write_sidecar(model, _suffix(n, image), image.data) for n, image in enumerate(images)]


def _suffix(number: int, image: ImageFile) -> str:
    return (image.mark or f".map{number}" * (number > 0)) + image.suffix


def write_texture(model: Path, texture: np.ndarray) -> str:
    return write_images(model, [ImageFile(".png", encode_png(texture))])[0]


def into_unit_square(uv: np.ndarray) -> np.ndarray:
    """Each face's (3, 2) coordinates, moved by whole repeats of the image onto the first."""
    uv = np.nan_to_num(uv, posinf=0, neginf=0).clip(-1e9, 1e9)
    middle = uv.mean(axis=1, keepdims=True)
    return uv - np.where((middle < 0) | (middle > 1), np.floor(middle), 0)


def flip_v(uv: np.ndarray) -> np.ndarray:
    """Between our origin, bottom left, and an image's, top left."""
    return uv * (1, -1) + (0, 1)
