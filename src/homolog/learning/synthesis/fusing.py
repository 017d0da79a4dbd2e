"""A posed body as a scanner's software meshes it: one new skin, fused wherever parts touch."""

import itertools

import numpy as np
from scipy import fft
from skimage.measure import marching_cubes

from homolog.geometry.mesh import face_vectors
from homolog.learning.synthesis.objects import Mesh

_MARGIN = 4  # voxels around the body
_BLUR = 0.7  # in voxels; evens out the samples


def fused(mesh: Mesh, voxel: float, level: float = 0.5) -> Mesh | None:
    """The surface on which the winding number of an outward mesh is `level`, if there is one.

    Skin inside the body is gone, and holes are capped. A lower level also bridges narrow gaps.
    """
    centre = mesh.vertices.mean(0)
    axes = np.linalg.eigh(np.cov(mesh.vertices.T))[1]  # they give a small grid
    axes *= np.sign(np.linalg.det(axes))
    local = (mesh.vertices - centre) @ axes / voxel
    corner = local.min(0) - _MARGIN
    winding = _winding_numbers(local - corner, mesh.faces)
    if winding.max() <= level:
        return None
    vertices, faces, _, _ = marching_cubes(winding, level, gradient_direction="ascent")
    return Mesh((vertices + corner) * voxel @ axes.T + centre, faces)


def _winding_numbers(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """On the grid of whole coordinates, from Poisson's equation (Kazhdan, 2005)."""
    shape = [fft.next_fast_len(int(size) + _MARGIN + 1, real=True) for size in vertices.max(0)]
    centres, areas = vertices[faces].mean(1).T, face_vectors(vertices, faces).T
    cells = centres.astype(int)
    places, sources = [], []
    for step in np.array(list(itertools.product((0, 1), repeat=3)))[..., None]:
        # Each face adds to a grid point its area along the gradient of that point's hat function.
        (x, y, z), (a, b, c) = np.abs(centres - cells - 1 + step), (1 - 2 * step) * areas
        places.append(np.ravel_multi_index(cells + step, shape))
        sources.append(a * y * z + x * b * z + x * y * c)
    divergence = np.bincount(np.concatenate(places), np.concatenate(sources), np.prod(shape))
    waves = np.ix_(fft.fftfreq(shape[0]), fft.fftfreq(shape[1]), fft.rfftfreq(shape[2]))
    squares = sum(((2 * np.pi * each) ** 2).astype(np.float32) for each in waves)
    inverse = np.exp(-0.5 * _BLUR**2 * squares) / np.where(squares > 0, squares, np.inf)
    winding = fft.irfftn(fft.rfftn(divergence.reshape(shape).astype(np.float32)) * inverse, shape)
    return winding - winding[0, 0, 0]
