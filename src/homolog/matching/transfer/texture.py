"""Move a texture to another mesh without smearing it along the UV seams.

Most of the target's faces simply look up the source's image. One whose corners land on two sides
of a seam would stretch across unrelated parts of it, so it gets a patch of its own below the
image, baked texel by texel. The target's vertices and faces stay as they are.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import distance_transform_edt

from homolog.geometry.raster import pixel_weights, rasterise
from homolog.io.textures import MAX_TEXELS, flip_v, into_unit_square
from homolog.matching import Correspondence
from homolog.matching.transfer.paint import Paint, VertexPaint, paint_of
from homolog.matching.wrap import Wrapping
from homolog.shape import InputError, Shape

_PROBES = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1], [2 / 3, 2 / 3, 2 / 3]]) / 2
_MOST_DRIFT = 0.15  # of a face's size in the image
_SMALLEST_PATCH, _LARGEST_PATCH = 4, 512
_BAKED_SIDES = 512, 4096  # the least and the most texels along a tile
_MOST_TILES = 10  # in a row; UVs that reach further repeat their image
_GUTTER = 8
_CHUNK = 2**18


def transfer_texture(fit: Correspondence, *, keep_uv: bool = False) -> Shape:
    """The target with the source's texture. A point cloud gets it as colours.

    With `keep_uv`, the image is baked anew for the target's own texture coordinates, and vertex
    colours will do as its source.
    """
    target, on_source = fit.target, fit.inverse().points
    if keep_uv:
        return _baked(target, on_source, paint_of(fit.source, "the source"), "the target")
    paint = Paint(fit.source)
    if target.faces is None:
        return replace(target, colors=paint.colors(on_source)[:, :3], texture=None)
    uv, image = _looked_up(paint.locate(on_source)[0][target.faces], on_source[target.faces], paint)
    # Viewers multiply a texture by the vertex colours.
    return replace(target, uv=uv, texture=image, colors=None)


def bake_texture(skin: Wrapping) -> Shape:
    """The wrapped template, with the target's texture or colours baked for the template's UVs.

    Where the target has no surface, the template takes the colour of the nearest that it has.
    """
    return _baked(skin.shape, skin.vertices, paint_of(skin.target, "the target"), "the template")


def check_own_uv(target: Shape, name: str) -> None:
    if target.uv is None or not np.ptp(target.uv, axis=1).any():
        raise InputError(f"{name}: it has no texture coordinates of its own to keep")


def _looked_up(uv: np.ndarray, corners: np.ndarray, paint: Paint) -> tuple[np.ndarray, np.ndarray]:
    drift, extent = _drift(uv, corners, paint)
    torn = drift > np.maximum(_MOST_DRIFT * extent, 0.5)
    if not torn.any():
        return uv, paint.image
    # An image with patches below it can no longer repeat.
    uv = into_unit_square(uv)
    torn |= (np.abs(uv - 0.5) > 0.5 + 0.5 / paint.size).any(axis=(1, 2))
    width, height = paint.size
    owners, triangles = _lay_out_patches(extent[torn], width, height + _GUTTER)
    margins = ((0, _GUTTER + len(owners)), (0, owners.shape[1] - width), (0, 0))
    image = np.pad(paint.image, margins, "edge")
    _bake(image[height + _GUTTER :], owners, triangles, corners[torn], paint)
    pixels = flip_v(uv.clip(0, 1)) * paint.size
    pixels[torn] = triangles + np.array([0, height + _GUTTER])
    return flip_v(pixels / image.shape[1::-1]), image


def _drift(uv: np.ndarray, corners: np.ndarray, paint: Paint) -> tuple[np.ndarray, np.ndarray]:
    """In texels: how far each face's interpolated UVs miss the true ones, and its true size."""
    drift, density = np.zeros((2, len(uv)))
    for probe in _PROBES:
        true_uv, local_density = paint.locate(probe @ corners)
        drift = np.maximum(drift, np.linalg.norm((true_uv - probe @ uv) * paint.size, axis=1))
        density += local_density / len(_PROBES)
    return drift, density * np.linalg.norm(corners - corners[:, [1, 2, 0]], axis=2).max(axis=1)


def _lay_out_patches(extents: np.ndarray, width: int, above: int) -> tuple[np.ndarray, np.ndarray]:
    """Rows of square cells, two faces in each: every texel's face, or -1, and their triangles."""
    room = min(max(width * above, 2**20), 0.9 * (MAX_TEXELS - width * above))
    # The colour may jump at a seam, which even a small image shows as a sharp line.
    sharp = min(np.sqrt(2**18 / len(extents)), 64)
    wanted = (extents + 5).clip(sharp, _LARGEST_PATCH)
    while ((sides := _cell_sides(wanted)) ** 2).sum() > 2 * room and sides.max() > _SMALLEST_PATCH:
        wanted = wanted / 1.2
    width = max(width, int(sides.max()), int(np.sqrt((sides**2).sum() / 2)))
    blocks, triangles, top = [], np.empty((len(sides), 3, 2)), 0
    for side in np.unique(sides):
        faces = np.flatnonzero(sides == side)
        block, placed = _cells(faces, side, width)
        triangles[faces] = placed + np.array([0, top])
        blocks.append(block)
        top += len(block)
    if width * (above + top) > MAX_TEXELS:
        raise InputError(
            f"the transferred texture would pass the limit of {MAX_TEXELS:,} pixels; use a smaller "
            "image, or transfer it as vertex colours"
        )
    return np.vstack(blocks), triangles


def _cells(faces: np.ndarray, side: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    across = width // side
    pairs = np.pad(faces, (0, -len(faces) % (2 * across)), constant_values=-1).reshape(
        -1, across, 2
    )
    half = (np.add.outer(np.arange(side), np.arange(side)) >= side - 1).astype(int)
    block = pairs.astype(np.int32)[..., half].transpose(0, 2, 1, 3).reshape(-1, across * side)
    # Filtering anywhere in a triangle must read only the texels of its own half.
    margin = int(side > 8)
    triangle = margin + 0.5 + (side - 3 - 2 * margin) * np.array([[0, 0], [0, 1], [1, 0]])
    cell, second = np.divmod(np.arange(len(faces)), 2)
    origins = side * np.column_stack([cell % across, cell // across])
    triangles = origins[:, None] + np.stack([triangle, side - triangle])[second]
    return np.pad(block, ((0, 0), (0, width - across * side)), constant_values=-1), triangles


def _cell_sides(wanted: np.ndarray) -> np.ndarray:
    """Rounded to few sizes, so that equal cells fill whole rows."""
    steps = np.round(2 * np.log2(np.maximum(wanted, _SMALLEST_PATCH)))
    return np.round(2 ** (steps / 2)).astype(np.int64)


def _baked(shape: Shape, points: np.ndarray, paint: Paint | VertexPaint, name: str) -> Shape:
    """The shape with an image of the colours at `points`, which stand for its vertices."""
    check_own_uv(shape, name)
    uv, tiles = _on_one_image(np.asarray(shape.uv))
    size = np.clip(paint.size.max(), *_BAKED_SIDES) * tiles
    size = np.ceil(size * min(1, 2 * _BAKED_SIDES[1] / size.max())).astype(np.int64)
    image = _baked_for(uv, size, points[shape.faces], paint)
    return replace(shape, uv=uv, texture=image, colors=None)


def _on_one_image(uv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """UVs that lie on several tiles, as UDIMs do, scaled into one; and the tiles across and up."""
    tiles = np.floor(np.nan_to_num(uv.mean(axis=1)))
    first, counts = tiles.min(axis=0), np.ptp(tiles, axis=0) + 1
    if counts.max() == 1 or counts.max() > _MOST_TILES:
        return uv, np.ones(2)
    return (uv - first) / counts, counts


def _baked_for(
    uv: np.ndarray, size: np.ndarray, corners: np.ndarray, paint: Paint | VertexPaint
) -> np.ndarray:
    triangles = flip_v(into_unit_square(uv)) * size
    owners, _ = rasterise(np.pad(triangles, ((0, 0), (0, 0), (0, 1))), *size[::-1].tolist())
    # An island may be too small to cover the centre of any texel.
    columns, rows = triangles.mean(axis=1).astype(np.int64).clip(0, size - 1).T
    missed = np.flatnonzero(owners[rows, columns] < 0)
    owners[rows[missed], columns[missed]] = missed
    image = np.zeros((*owners.shape, paint.channels), np.uint8)
    _bake(image, owners, triangles, corners, paint)
    # Filtering reads past an island's border, so every free texel copies the nearest used one.
    nearest = distance_transform_edt(owners < 0, return_distances=False, return_indices=True)
    return image[nearest[0], nearest[1]]


def _bake(
    image: np.ndarray,
    owners: np.ndarray,
    triangles: np.ndarray,
    corners: np.ndarray,
    paint: Paint | VertexPaint,
) -> None:
    """Give each owned texel the colour of its place on the source."""
    used = np.flatnonzero(owners >= 0)
    for start in range(0, len(used), _CHUNK):
        rows, columns = np.divmod(used[start : start + _CHUNK], owners.shape[1])
        faces = owners[rows, columns]
        weights = pixel_weights(triangles[faces], rows, columns)
        image[rows, columns] = paint.colors(np.einsum("nk,nkc->nc", weights, corners[faces]))
