"""Move a texture to another mesh without smearing it along the UV seams.

Most of the target's faces simply look up the source's image. One whose corners land on two sides
of a seam would stretch across unrelated parts of it, so it gets a patch of its own below the
image, baked texel by texel. The target's vertices and faces stay as they are.
"""

from dataclasses import replace

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import KDTree

from homolog.geometry.raster import pixel_weights, rasterise
from homolog.io.document import own_layout, with_images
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
_MOST_OVERLAP = 0.02  # of the faces; more, and each tile of the UVs is an image of its own
_SAME_PLACE = 0.005  # texels between the centres of a face and of its copy
_LEAST_SHARE = 1 / 16  # of the largest image's texels, for a material with few faces
_CHUNK = 2**18


def transfer_texture(fit: Correspondence, *, keep_uv: bool = False) -> Shape:
    """The target with the source's texture. A point cloud gets it as colours.

    With `keep_uv`, the image is baked anew for the target's own texture coordinates, and vertex
    colours will do as its source.
    """
    target, on_source = fit.target, fit.inverse().points
    if keep_uv:
        check_kept_uv(target, "the target")
        return _baked_in_place(target, on_source, paint_of(fit.source, "the source"))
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
    check_own_uv(skin.shape, "the template")
    uv, tiles = _on_one_image(np.asarray(skin.shape.uv))
    paint = paint_of(skin.target, "the target")
    image = _baked_for(uv, _image_size(paint, tiles), skin.vertices[skin.shape.faces], paint)
    return replace(skin.shape, uv=uv, texture=image, colors=None)


def check_own_uv(target: Shape, name: str) -> None:
    if target.uv is None or not np.ptp(target.uv, axis=1).any():
        raise InputError(f"{name}: it has no texture coordinates of its own to keep")


def check_kept_uv(target: Shape, name: str) -> None:
    check_own_uv(target, name)
    uv, groups = own_layout(target)
    if any(_hidden_faces(uv[groups == n])[1] > _MOST_OVERLAP for n in np.unique(groups)):
        raise InputError(
            f"{name}: its texture coordinates lie on several tiles, as UDIMs do, and one image "
            "cannot hold those unless they are rescaled; leave out --keep-uv (keep_uv=True)"
        )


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


def _baked_in_place(shape: Shape, points: np.ndarray, paint: Paint | VertexPaint) -> Shape:
    """With images of the colours at `points`: one for each of its file's materials."""
    (uv, groups), corners, images = own_layout(shape), points[shape.faces], []
    counts = np.bincount(groups)
    for number, count in enumerate(counts):
        size = _image_size(paint, np.full(2, np.sqrt(max(count / counts.max(), _LEAST_SHARE))))
        own = groups == number
        images.append(
            _baked_for(uv[own], size, corners[own], paint)
            if count
            else np.zeros((1, 1, 3), np.uint8)
        )
    return with_images(replace(shape, colors=None), images)


def _image_size(paint: Paint | VertexPaint, tiles: np.ndarray) -> np.ndarray:
    size = np.clip(paint.size.max(), *_BAKED_SIDES) * tiles
    return np.ceil(size * min(1, 2 * _BAKED_SIDES[1] / size.max())).astype(np.int64)


def _on_one_image(uv: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """UVs that lie on several tiles, as UDIMs do, scaled into one; and the tiles across and up."""
    if _hidden_faces(uv)[0] <= _MOST_OVERLAP:
        return uv, np.ones(2)
    tiles = _tiles(uv)
    first, counts = tiles.min(axis=0), np.ptp(tiles, axis=0) + 1
    return (uv - first) / counts, counts


def _tiles(uv: np.ndarray) -> np.ndarray:
    return np.floor(np.nan_to_num(uv.mean(axis=1)))


def _hidden_faces(uv: np.ndarray) -> tuple[float, float]:
    """The share of the faces that one on another tile would cover in an image that repeats.

    Then the same without those that are another's copy, as a mirrored half one tile away is.
    """
    tiles = _tiles(uv)
    if not 0 < np.ptp(tiles, axis=0).max() < _MOST_TILES:
        return 0, 0
    side = _BAKED_SIDES[0]
    triangles = (np.nan_to_num(uv) - tiles[:, None]) * side
    owners, _ = rasterise(np.pad(triangles, ((0, 0), (0, 0), (0, 1))), side, side)
    centres = triangles.mean(axis=1)
    columns, rows = centres.astype(np.int64).clip(0, side - 1).T
    above = np.where(owners[rows, columns] < 0, np.arange(len(uv)), owners[rows, columns])
    covered = (tiles[above] != tiles).any(axis=1)
    copies = KDTree(centres).query(centres[covered], 2)[0][:, 1] < _SAME_PLACE
    return covered.mean(), (~copies).sum() / len(uv)


def _baked_for(
    uv: np.ndarray, size: np.ndarray, corners: np.ndarray, paint: Paint | VertexPaint
) -> np.ndarray:
    triangles, faces = flip_v(into_unit_square(uv)) * size, np.arange(len(uv))
    # The image repeats, so a face that crosses its border goes on at the opposite one.
    for shift, limit in zip(np.diag(size), size, strict=True):
        along = triangles @ (shift / limit)
        early, late = along.min(axis=1) < 0, along.max(axis=1) > limit
        triangles = np.vstack([triangles, triangles[early] + shift, triangles[late] - shift])
        faces = np.concatenate([faces, faces[early], faces[late]])
    # Such a copy, or a face from another tile, yields to those that lie there themselves.
    at_home = np.pad(~_tiles(uv).any(axis=1), (0, len(faces) - len(uv)))
    heights = np.broadcast_to(at_home[:, None, None], (len(faces), 3, 1))
    owners, _ = rasterise(np.concatenate([triangles, heights], axis=2), *size[::-1].tolist())
    # An island may be too small to cover the centre of any texel.
    columns, rows = triangles[: len(uv)].mean(axis=1).astype(np.int64).clip(0, size - 1).T
    missed = np.flatnonzero(owners[rows, columns] < 0)
    owners[rows[missed], columns[missed]] = missed
    image = np.zeros((*owners.shape, paint.channels), np.uint8)
    _bake(image, owners, triangles, corners[faces], paint)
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
