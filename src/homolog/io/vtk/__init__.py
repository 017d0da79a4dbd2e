"""VTK's surfaces, as 3D Slicer and ParaView save them: legacy .vtk files, and .vtp in XML."""

from homolog.io.vtk.shapes import read, write

__all__ = ["read", "write"]
