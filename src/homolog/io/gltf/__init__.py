"""glTF 2, as GLB or as JSON.

Read here rather than by trimesh, which allocates whatever a count asks for, and gives zeros for
sparse data. Its tree is edited as plain JSON, so that what is not known here passes through.
"""

from homolog.io.gltf.reading import read
from homolog.io.gltf.writing import write

__all__ = ["read", "write"]
