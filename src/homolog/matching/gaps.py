"""Put back the rows of a caller's array that are not finite, which no stage sees."""

from dataclasses import replace
from typing import Any

import numpy as np

from homolog.io.map_file import VertexMap
from homolog.matching.correspondence import Correspondence
from homolog.prepared import Prepared
from homolog.shape import Shape


def with_gaps(found: Correspondence, shapes: tuple[Prepared, Prepared]) -> Correspondence:
    source, target = shapes
    if source.kept is None and target.kept is None:
        return found
    return replace(
        found,
        source=callers_shape(source),
        target=callers_shape(target),
        forward=_renumbered(found.forward, source, target),
        backward=_renumbered(found.backward, target, source),
    )


def callers_shape(prepared: Prepared) -> Shape:
    shape, kept = prepared.shape, prepared.kept
    if kept is None:
        return shape

    def padded(values: Any, blank: float = 0) -> Any:
        if values is None:
            return None
        whole = np.full((prepared.count, *values.shape[1:]), blank, values.dtype)
        whole[kept] = values
        return whole

    return Shape(
        padded(shape.vertices, np.nan),
        None if shape.faces is None else kept[shape.faces],
        padded(shape.colors),
        padded(shape.normals),
        shape.uv,
        shape.texture,
        properties={name: padded(values) for name, values in shape.properties.items()},
    )


def _renumbered(vertex_map: VertexMap, start: Prepared, end: Prepared) -> VertexMap:
    if end.kept is not None:
        kept = end.kept.astype(np.int32)
        vertex_map = vertex_map._replace(
            corners=kept[vertex_map.corners], nearest=kept[vertex_map.nearest]
        )
    if start.kept is None:
        return vertex_map
    whole = VertexMap.nowhere(start.count)
    for array, part in zip(whole, vertex_map, strict=True):
        array[start.kept] = part
    return whole
