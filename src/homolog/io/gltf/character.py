"""A shape as a glTF asset that a rig is taken from, or given to."""

from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from homolog.io.document import Document, checked_read
from homolog.io.gltf.asset import Asset, Entry
from homolog.io.gltf.pruning import prune
from homolog.io.gltf.reading import shape_of
from homolog.io.gltf.revising import GltfDocument, own_meshes
from homolog.io.gltf.scene import Piece
from homolog.io.gltf.skeletons import Skeleton, read_skeleton
from homolog.io.gltf.writing import new_asset
from homolog.io.textures import Companions
from homolog.shape import Shape


@dataclass
class Character:
    """A shape as a glTF asset of its own, to take a rig from or to give one to."""

    shape: Shape
    asset: Asset
    pieces: list[Piece]
    notes: list[str] = field(default_factory=list)
    _clips: dict[int, Entry] = field(default_factory=dict)  # by their number in the source

    @classmethod
    def of(cls, shape: Shape) -> "Character":
        document = shape.document
        if isinstance(document, GltfDocument) and (revision := document.revision(shape)):
            character = cls(shape, *document.revised(shape, revision))
            own_meshes(character.asset, character.pieces)
            return character
        character = cls(shape, *new_asset(shape))
        if isinstance(document, Document):
            lost = document.unread + document.structure + ["polygons"] * bool(document.polygons)
            character.notes += [f"glTF cannot take over its {', '.join(lost)}"] * bool(lost)
        return character

    def skeleton(self) -> Skeleton | None:
        return read_skeleton(self.asset, self.pieces, len(self.shape.vertices))

    def as_shape(self) -> Shape:
        prune(self.asset)
        companions = Companions(Path("the rigged shape"))
        shape = checked_read(shape_of(self.asset, companions), companions)
        shape.notes, shape.files = tuple(self.notes), self.shape.files
        return shape

    def add_channel(
        self,
        number: int,
        old: Entry,
        target: Entry,
        times: np.ndarray,
        values: np.ndarray,
        interpolation: str,
    ) -> None:
        """Add to its copy of the source's clip `old`, which has that `number` there."""
        if number not in self._clips:
            name = {"name": old["name"]} if "name" in old else {}
            self._clips[number] = name | {"channels": [], "samplers": []}
            self.asset.add("animations", self._clips[number])
        clip = self._clips[number]
        clip["channels"].append({"sampler": len(clip["samplers"]), "target": target})
        clip["samplers"].append(
            {
                "input": self.asset.add_array(times, target=None, bounds=True),
                "output": self.asset.add_array(values, target=None),
                "interpolation": interpolation,
            }
        )
