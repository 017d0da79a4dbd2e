"""Take arrays and other libraries' objects as shapes."""

from typing import Any, cast

import numpy as np

from homolog.shape import InputError, Shape


def as_shape(value: Any, name: str) -> Shape:
    """Any object that stands for a shape, as a `Shape` that is yet to be validated."""
    if isinstance(value, Shape):
        return value
    if isinstance(getattr(value, "shape", None), Shape):  # the result of `prepare`
        return value.shape
    if isinstance(value, tuple) and len(value) == 2:
        return Shape(*value)
    if hasattr(value, "to_legacy"):  # Open3D's tensor geometry
        value = value.to_legacy()
    if hasattr(value, "to_mesh") and hasattr(value, "graph"):  # a trimesh scene
        value = value.to_mesh()
    if hasattr(value, "vertices"):
        return _from_mesh(value)
    if hasattr(value, "points"):
        return Shape(value.points, None, _filled(value, "colors"), _filled(value, "normals"))
    if isinstance(value, list | tuple) or hasattr(value, "__array__"):
        return Shape(cast(np.ndarray, value))
    raise InputError(
        f"{name}: expected a Shape, a path, an (n, 3) array, (vertices, faces), or a trimesh "
        f"or Open3D object, not {type(value).__name__}"
    )


def _from_mesh(mesh: Any) -> Shape:
    if not hasattr(mesh, "visual") and not hasattr(mesh, "faces"):  # Open3D
        colors, normals = _filled(mesh, "vertex_colors"), _filled(mesh, "vertex_normals")
        return Shape(mesh.vertices, _filled(mesh, "triangles"), colors, normals)
    shape = Shape(mesh.vertices, _filled(mesh, "faces"))
    visual = getattr(mesh, "visual", None)
    kind = getattr(visual, "kind", None)
    if kind == "vertex":
        shape.colors = _filled(visual, "vertex_colors")
    elif kind == "texture" and shape.faces is not None:
        uv = _filled(visual, "uv")
        if uv is not None and len(uv) == len(shape.vertices):
            shape.uv = uv[shape.faces]
        material = getattr(visual, "material", None)
        image = getattr(material, "baseColorTexture", None) or getattr(material, "image", None)
        if image is not None:
            shape.texture = np.asarray(image.convert("RGBA" if "A" in image.mode else "RGB"))
    return shape


def _filled(owner: Any, attribute: str) -> np.ndarray | None:
    """Both libraries give an empty array for what an object lacks."""
    values = getattr(owner, attribute, None)
    return None if values is None or not len(values) else np.asarray(values)
