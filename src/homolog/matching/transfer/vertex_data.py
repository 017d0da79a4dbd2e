"""Colours, properties and positions: the things that a shape has one of for each vertex."""

from dataclasses import replace
from typing import Literal

import numpy as np

from homolog.geometry.mesh import boundary_vertices, coincident
from homolog.io import deform_shape
from homolog.io.columns import Columns, holds_classes
from homolog.io.face_data import face_columns, with_face_columns
from homolog.matching import Correspondence
from homolog.matching.transfer.paint import Paint, check_colored
from homolog.matching.transfer.settings import SETTINGS
from homolog.matching.wrap import wrap
from homolog.shape import InputError, Shape

_NO_COLOR = 128


def transfer_colors(fit: Correspondence, *, nearest: bool = False) -> Shape:
    """The target with the source's vertex colours or, if it has none, those of its texture.

    A vertex without a counterpart is grey, unless it is to take the `nearest` colour.
    """
    check_colored(fit.source, "the source")
    if fit.source.colors is None:
        colors = Paint(fit.source).colors(fit.inverse().points)[:, :3]
    else:
        colors = fit.transfer(fit.source.colors, "smooth", nearest=True)
        colors = np.nan_to_num(colors).round().clip(0, 255)
    if not nearest:
        colors[~fit.backward.shared] = _NO_COLOR
    return replace(fit.target, colors=colors.astype(np.uint8), texture=None)


def transfer_properties(fit: Correspondence, *, nearest: bool = False) -> Shape:
    """The target with the source's properties, and its faces', too. Whole numbers never blend."""
    check_has_properties(fit.source, "the source")

    def carried(columns: Columns, per: Literal["vertex", "face"]) -> Columns:
        return {
            name: fit.transfer(
                column,
                "labels" if holds_classes(name, column) else "smooth",
                nearest=nearest,
                per=per,
            )
            for name, column in columns.items()
        }

    columns = carried(fit.source.properties, "vertex")
    target = replace(fit.target, properties=fit.target.properties | columns)
    return with_columns(target, carried(face_columns(fit.source), "face"), per_face=True)


def with_columns(shape: Shape, columns: Columns, per_face: bool) -> Shape:
    """A cloud's points stand in for faces."""
    if per_face and shape.faces is not None:
        return with_face_columns(shape, columns)
    return replace(shape, properties=shape.properties | columns)


def check_has_properties(shape: Shape, name: str) -> None:
    if not shape.properties and not face_columns(shape):
        raise InputError(f"{name}: it has no properties of its vertices or faces to transfer")


def warp(fit: Correspondence) -> Shape:
    """The source laid onto the target: its own faces, UVs and colours at the matched points.

    Where the target has a hole or ends, matched points crowd on its rim. The source is then
    wrapped onto it from the map, and keeps its own form there.
    """
    vertices = fit.points
    if fit.source.faces is not None and _stranded(fit, fit.source.faces) >= SETTINGS.stranded:
        vertices = wrap(fit.source, fit.target, start=fit).vertices
    return deform_shape(fit.source, vertices, fit.target, mirrored=fit.mirrored)


def _stranded(fit: Correspondence, faces: np.ndarray) -> int:
    """How many of the source's inner vertices have none of the target's surface to lie on."""
    if fit.target.faces is None:
        size = np.linalg.norm(np.nanmax(fit.points, axis=0) - np.nanmin(fit.points, axis=0))
        return int((np.linalg.norm(fit.forward.offsets, axis=1) > SETTINGS.cloud_gap * size).sum())
    on_rim = _rim(fit.target.vertices, fit.target.faces)[fit.corners] | (fit.weights < 1e-6)
    return int((on_rim.all(axis=1) & ~_rim(fit.source.vertices, faces)).sum())


def _rim(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Whether each vertex is on an open edge. Seams between copies of vertices are closed."""
    first, place = coincident(np.nan_to_num(vertices))
    flags = np.zeros(len(first), bool)
    flags[boundary_vertices(place[faces])] = True
    return flags[place]
