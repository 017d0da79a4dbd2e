"""Look up a shape's colour anywhere on its surface."""

import numpy as np

from homolog.geometry.sampling import face_areas
from homolog.geometry.surface import Surface, blend
from homolog.io.textures import flip_v
from homolog.io.validate import validate
from homolog.shape import InputError, Shape


def is_textured(shape: Shape) -> bool:
    return shape.faces is not None and shape.uv is not None and shape.texture is not None


def check_textured(shape: Shape, name: str) -> None:
    if not is_textured(shape):
        lack = "no texture coordinates" if shape.uv is None else "texture coordinates but no image"
        hints = [*shape.notes, *(["it has vertex colours"] if shape.colors is not None else [])]
        raise InputError(
            "; ".join([f"{name}: there is no texture to transfer: it has {lack}", *hints])
        )


def check_colored(shape: Shape, name: str) -> None:
    if shape.colors is None and not is_textured(shape):
        cause = f"{name}: there are no colours to transfer: it has no vertex colours or texture"
        raise InputError("; ".join([cause, *shape.notes]))


class VertexPaint:
    """Like `Paint`, for a mesh or a cloud that has vertex colours."""

    def __init__(self, shape: Shape) -> None:
        shape, _ = validate(shape, "the source")
        self._colors = np.asarray(shape.colors, np.float32)
        self._surface = Surface(shape.vertices, shape.faces)
        # An image of this size has a few texels for each vertex, even if half of it is unused.
        self.size = np.full(2, 2 ** int(np.ceil(np.log2(3 * len(shape.vertices) ** 0.5))))
        self.channels = 3

    def colors(self, points: np.ndarray) -> np.ndarray:
        found = self._surface.project(np.nan_to_num(points))
        return (
            blend(self._colors, found.corners, found.weights).round().clip(0, 255).astype(np.uint8)
        )


def paint_of(shape: Shape, name: str) -> "Paint | VertexPaint":
    check_colored(shape, name)
    return Paint(shape) if is_textured(shape) else VertexPaint(shape)


class Paint:
    def __init__(self, shape: Shape) -> None:
        check_textured(shape, "the source")
        shape, _ = validate(shape, "the source")
        assert shape.faces is not None and shape.uv is not None and shape.texture is not None
        self.image = shape.texture
        self.size = np.array(self.image.shape[1::-1])  # width, height
        self.channels = self.image.shape[2]
        self._uv = np.nan_to_num(shape.uv, posinf=0, neginf=0).clip(-1e9, 1e9)
        self._surface = Surface(shape.vertices, shape.faces)
        (ax, ay), (bx, by) = (self._uv[:, 1:] - self._uv[:, :1]).transpose(1, 2, 0)
        texels = np.abs(ax * by - ay * bx) / 2 * self.size.prod()
        areas = face_areas(shape.vertices, shape.faces)
        self._density = np.sqrt(texels / np.where(areas > 0, areas, np.inf))

    def locate(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The UV closest to each point, and how many texels make a unit of length there."""
        found = self._surface.project(np.nan_to_num(points))
        uv = np.einsum("nk,nkc->nc", found.weights, self._uv[found.faces])
        return uv, self._density[found.faces]

    def colors(self, points: np.ndarray) -> np.ndarray:
        return sample_image(self.image, self.locate(points)[0])


def sample_image(image: np.ndarray, uv: np.ndarray) -> np.ndarray:
    """Bilinear colours. The image repeats outside the unit square."""
    last = np.array(image.shape[1::-1]) - 1
    inside = np.where(np.abs(uv - 0.5) > 0.5 + 1e-6, uv % 1, uv)
    place = (flip_v(inside) * (last + 1) - 0.5).clip(0, last)
    low = place.astype(np.int64)
    (left, top), (right, bottom) = low.T, np.minimum(low + 1, last).T
    across, down = (place - low).T[..., None]
    upper = image[top, left] * (1 - across) + image[top, right] * across
    lower = image[bottom, left] * (1 - across) + image[bottom, right] * across
    return (upper * (1 - down) + lower * down).round().astype(np.uint8)
