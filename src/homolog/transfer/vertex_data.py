"""Colours, properties and positions: the things that a shape has one of for each vertex."""

from dataclasses import replace

import numpy as np

from homolog.errors import InputError
from homolog.io import deform_shape
from homolog.io.columns import holds_classes
from homolog.matching import Correspondence
from homolog.shape import Shape
from homolog.transfer.paint import Paint, is_textured


def transfer_colors(fit: Correspondence) -> Shape:
    """The target with the source's vertex colours or, if it has none, those of its texture."""
    check_colored(fit.source, "the source")
    if fit.source.colors is None:
        colors = Paint(fit.source).colors(fit.inverse().points)[:, :3]
    else:
        colors = np.nan_to_num(fit.transfer(fit.source.colors, "smooth")).round().clip(0, 255)
    return replace(fit.target, colors=colors.astype(np.uint8), texture=None)


def check_colored(shape: Shape, name: str) -> None:
    if shape.colors is None and not is_textured(shape):
        cause = f"{name}: there are no colours to transfer: it has no vertex colours or texture"
        raise InputError("; ".join([cause, *shape.notes]))


def transfer_properties(fit: Correspondence) -> Shape:
    """The target with the source's properties too. Whole numbers are never interpolated."""
    check_has_properties(fit.source, "the source")
    columns = {
        name: fit.transfer(column, "labels" if holds_classes(name, column) else "smooth")
        for name, column in fit.source.properties.items()
    }
    return replace(fit.target, properties=fit.target.properties | columns)


def check_has_properties(shape: Shape, name: str) -> None:
    if not shape.properties:
        raise InputError(f"{name}: it has no per-vertex properties to transfer")


def warp(fit: Correspondence) -> Shape:
    """The source laid onto the target: its own faces, UVs and colours at the matched points."""
    return deform_shape(fit.source, fit.points, fit.target)
