"""Pack a model's images into the one texture that a shape has, which repeats."""

from typing import NamedTuple

import numpy as np

from homolog.io.parsing import FormatError
from homolog.io.textures import MAX_TEXELS, flip_v, into_unit_square

REPEAT, CLAMP, MIRROR = 10497, 33071, 33648  # what lies beyond an image, in OpenGL's numbers
_GUTTER = 4
_REPEATED_TEXELS = 2**25  # for the repeats of all images together
_MOST_REPEATS = 512  # across one face


class Tile(NamedTuple):
    image: np.ndarray
    wrap: tuple[int, ...] = (REPEAT, REPEAT)  # along u and v


def flat_tile(color: np.ndarray) -> Tile:
    """Of one colour, given as three numbers in [0, 1]."""
    texel = (np.nan_to_num(color).clip(0, 1) * 255).round().astype(np.uint8)
    return Tile(np.tile(texel, (4, 4, 1)), ())


def pack_atlas(
    tiles: list[Tile], uv: np.ndarray, tile_of_face: np.ndarray, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """One image that holds all tiles on shelves, and the faces' coordinates in it.

    A tile is laid out as far as its faces reach, so that they show what they did.
    """
    if len(tiles) == 1 and (
        set(tiles[0].wrap) == {REPEAT} or np.abs(uv - 0.5).max(initial=0) <= 0.5
    ):
        return tiles[0].image, uv
    order = np.argsort(tile_of_face, kind="stable")
    groups = np.split(order, np.searchsorted(tile_of_face[order], np.arange(1, len(tiles))))
    images, pixels, texels = [], np.empty(uv.shape), 0
    for tile, faces in zip(tiles, groups, strict=True):
        room = max(4 * tile.image[..., 0].size, _REPEATED_TEXELS // len(tiles))
        image, pixels[faces] = _unrolled(tile, flip_v(uv[faces]), room, notes)
        images.append(np.pad(image, ((_GUTTER, _GUTTER), (_GUTTER, _GUTTER), (0, 0)), "edge"))
        _check_size(texels := texels + image[..., 0].size)
    sizes = np.array([image.shape[1::-1] for image in images])  # width, height
    origins = _on_shelves(sizes)
    width, height = (origins + sizes).max(axis=0)
    _check_size(width * height)
    atlas = np.full((height, width, max(image.shape[2] for image in images)), 255, np.uint8)
    for image, (x, y), (w, h) in zip(images, origins, sizes, strict=True):
        atlas[y : y + h, x : x + w, : image.shape[2]] = image
    return atlas, flip_v((pixels + origins[tile_of_face, None] + _GUTTER) / (width, height))


def _check_size(texels: int) -> None:
    if texels > 4 * MAX_TEXELS:
        raise FormatError(f"its textures together pass the limit of {4 * MAX_TEXELS:,} pixels")


def _unrolled(
    tile: Tile, places: np.ndarray, room: int, notes: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """The image with all that its faces see beyond it, and their corners in pixels of that."""
    image, size = tile.image, np.array(tile.image.shape[1::-1])
    if not tile.wrap:
        return image, np.full(places.shape, size / 2)
    places = np.stack([_nearest_copy(places[..., k], w) for k, w in enumerate(tile.wrap)], axis=2)
    low, high = places.min(axis=(0, 1), initial=0), places.max(axis=(0, 1), initial=1)
    if (excess := np.prod((high - low) * size) / room) > 1:
        from PIL import Image

        size = np.maximum(size / np.sqrt(excess), 1).astype(np.int64)
        image = np.asarray(Image.fromarray(image).resize(size.tolist(), Image.Resampling.BOX))
        notes.append("a texture repeats so often beside the others that its resolution was lowered")
    # Less than half a texel beyond the image shows its border anyway.
    first, last = np.round(low * size).astype(np.int64), np.round(high * size).astype(np.int64)
    for axis, wrap in enumerate(tile.wrap):
        margins = [(0, 0)] * 3
        margins[1 - axis] = -first[axis], last[axis] - size[axis]
        if wrap == CLAMP:
            image = np.pad(image, margins, "edge")
        else:
            image = np.pad(image, margins, "symmetric" if wrap == MIRROR else "wrap")
    return image, places * size - first


def _nearest_copy(corners: np.ndarray, wrap: int) -> np.ndarray:
    """One coordinate of each face, as close to the image as it can be and still look the same."""
    if wrap == CLAMP:
        corners = np.nan_to_num(corners)
        beyond = ((corners <= 0).all(axis=1) | (corners >= 1).all(axis=1))[:, None]
        corners = np.where(beyond, corners.clip(0, 1), corners)
    else:
        period = 2 if wrap == MIRROR else 1
        corners = period * into_unit_square(corners / period)
    return corners.clip(-_MOST_REPEATS / 2, _MOST_REPEATS / 2)


def _on_shelves(sizes: np.ndarray) -> np.ndarray:
    """Each image's top left corner, with the tallest first."""
    width = max(sizes[:, 0].max(), int(1.1 * np.sqrt(sizes.prod(axis=1).sum())))
    origins = np.zeros_like(sizes)
    left = top = bottom = 0
    for number in np.argsort(-sizes[:, 1], kind="stable"):
        if left + sizes[number, 0] > width:
            left, top = 0, bottom
        origins[number] = left, top
        left, bottom = left + sizes[number, 0], max(bottom, top + sizes[number, 1])
    return origins
