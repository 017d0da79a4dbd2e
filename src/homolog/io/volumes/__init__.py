"""Segmentations and CT volumes, as closed surfaces in LPS and millimetres."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path

import numpy as np
from scipy import ndimage

from homolog.geometry.rigid import moved
from homolog.io.document import Document
from homolog.io.parsing import FormatError
from homolog.io.textures import Companions
from homolog.io.volumes import nifti, nrrd
from homolog.io.volumes.isosurface import Mesh, above_level, around_mask
from homolog.io.volumes.volume import Segment, Volume
from homolog.shape import Shape

_FEW_VALUES, _MOST_LABELS = 8, 4096  # so few are always labels, and more never are
_SLICES = 32  # that show whether values are labels
_LISTED = 12


@dataclass(eq=False, kw_only=True, repr=False)
class VolumeDocument(Document):
    names: dict[int, str] = field(default_factory=dict)  # by label

    def named_parts(self, shape: Shape) -> Iterable[tuple[str, np.ndarray]]:
        labels = shape.properties.get("label", np.empty(0))
        return [(name, np.flatnonzero(labels == label)) for label, name in self.names.items()]


def read(path: Path, companions: Companions) -> Shape:
    wanted, threshold = companions.segments, companions.threshold
    if threshold is not None and not (isinstance(threshold, Real) and np.isfinite(threshold)):
        raise FormatError(f"threshold must be a number, not {threshold!r}")
    module = nrrd if path.suffix.lower() in (".nrrd", ".nhdr") else nifti
    volume = module.read_volume(path, companions)
    if volume.layers.dtype.kind not in "biuf":
        raise FormatError("its voxels are colours or complex numbers, not labels or grey values")
    if not np.isfinite(volume.matrix).all() or np.linalg.matrix_rank(volume.matrix[:3, :3]) < 3:
        raise FormatError("its header gives its voxels no size or direction")
    names: dict[int, str] = {}
    if volume.segments or all(map(_holds_labels, volume.layers)):
        if threshold is not None and not wanted:
            companions.notes.append("it holds labels, so the threshold is not used")
        labelled = _labelled(volume)
        chosen = _chosen(labelled, wanted)
        meshes = dict(_surfaces(volume, chosen))
        names = {label: chosen[label].name for label in meshes}
        if not meshes or (wanted and len(meshes) < len(chosen)):
            empty = {label: each for label, each in chosen.items() if label not in meshes}
            raise FormatError(f"no voxel is marked{' as ' + _listed(empty) if wanted else ''}")
        if len(meshes) > 1 and not wanted:
            companions.notes.append(
                f"all its segments are read: {_listed({label: chosen[label] for label in meshes})}"
                "; choose with --segment (segment=)"
            )
    else:
        meshes = {1: _thresholded(volume, threshold)}
    return _joined(meshes, volume.matrix, names)


def _holds_labels(voxels: np.ndarray) -> bool:
    """A label fills a region, where a grey value seldom repeats in the next voxel."""
    sample = voxels[..., :: voxels.shape[2] // _SLICES + 1]
    if voxels.dtype.kind == "f" and not all(
        (np.isnan(plane) | (plane % 1 == 0)).all() for plane in np.moveaxis(voxels, 2, 0)
    ):
        return False
    values = np.unique(sample)
    if len(values) <= _FEW_VALUES or len(values) > _MOST_LABELS:
        return len(values) <= _FEW_VALUES
    ranks = np.searchsorted(values, sample)
    same = (ranks[1:, 1:] == ranks[:-1, 1:]) & (ranks[1:, 1:] == ranks[1:, :-1])
    counts = np.bincount(ranks[1:, 1:].ravel())
    return bool(np.median(np.bincount(ranks[1:, 1:].ravel(), same.ravel()) / counts.clip(1)) > 0.3)


def _labelled(volume: Volume) -> dict[int, Segment]:
    """A segment's label is its voxels' value, or its place if layers use a value twice."""
    segments = volume.segments or tuple(
        Segment("", layer, int(value))
        for layer, voxels in enumerate(volume.layers)
        for value in np.unique(voxels[voxels > 0])
    )
    if len(segments) > _MOST_LABELS:
        raise FormatError(f"its {len(segments):,} labels are more than the limit of {_MOST_LABELS}")
    by_value = {each.value: each for each in segments}
    return by_value if len(by_value) == len(segments) else dict(enumerate(segments, 1))


def _chosen(labelled: dict[int, Segment], wanted: Sequence[str | int]) -> dict[int, Segment]:
    chosen: dict[int, Segment] = {}
    for word in wanted:
        text = str(word).strip().casefold()
        labels = [label for label, each in labelled.items() if each.name.casefold() == text]
        if isinstance(word, int) or not labels:
            labels = [label for label in labelled if str(label) == text]
        if not labels:
            raise FormatError(f"it has no segment {word!r}; it has {_listed(labelled) or 'none'}")
        chosen |= {label: labelled[label] for label in labels}
    return chosen if wanted else labelled


def _listed(segments: dict[int, Segment]) -> str:
    words = [f"{n} ({each.name[:40]})" if each.name else str(n) for n, each in segments.items()]
    more = f" and {len(words) - _LISTED:,} more" if words[_LISTED:] else ""
    return ", ".join(words[:_LISTED]) + more


def _surfaces(volume: Volume, chosen: dict[int, Segment]) -> Iterator[tuple[int, Mesh]]:
    for layer, voxels in enumerate(volume.layers):
        own = {label: each.value for label, each in chosen.items() if each.layer == layer}
        values = np.unique(list(own.values()))
        if not own:
            continue
        # One pass finds every segment's box, which keeps a hundred small organs quick.
        ranks = np.zeros(voxels.shape, np.uint16, order="F")
        for index, plane in enumerate(np.moveaxis(voxels, 2, 0)):
            if plane.any():
                places = np.searchsorted(values, plane).clip(max=len(values) - 1)
                ranks[..., index] = (places + 1) * (values[places] == plane)
        boxes = ndimage.find_objects(ranks.T, len(values))
        for label, value in own.items():
            if box := boxes[np.searchsorted(values, value)]:
                points, faces = around_mask(voxels[box[::-1]] == value)
                yield label, (points + np.array([side.start for side in box[::-1]]), faces)


def _thresholded(volume: Volume, threshold: float | None) -> Mesh:
    if len(volume.layers) > 1:
        raise FormatError(
            f"it is a series of {len(volume.layers):,} grey volumes; save one, and give a threshold"
        )
    voxels = volume.layers[0]
    span = f"its grey values run from {np.nanmin(voxels):.6g} to {np.nanmax(voxels):.6g}"
    if threshold is None:
        raise FormatError(
            f"it is an image, not a segmentation: {span}; give the value at the surface with "
            "--threshold (threshold=), such as 300 for bone in Hounsfield units"
        )
    boxes = ndimage.find_objects((voxels >= threshold).view(np.uint8))
    if not boxes:
        raise FormatError(f"no voxel reaches the threshold of {threshold:g}: {span}")
    box = tuple(slice(max(side.start - 1, 0), side.stop + 1) for side in boxes[0])
    points, faces = above_level(voxels[box], threshold)
    return points + np.array([side.start for side in box]), faces


def _joined(meshes: dict[int, Mesh], matrix: np.ndarray, names: dict[int, str]) -> Shape:
    points, faces = zip(*meshes.values(), strict=True)
    counts = np.array([len(each) for each in points])
    corners = np.vstack([f + n for f, n in zip(faces, counts.cumsum() - counts, strict=True)])
    return Shape(
        moved(np.vstack(points).astype(np.float64), matrix),
        corners if np.linalg.det(matrix) > 0 else corners[:, ::-1],
        properties={"label": np.repeat(list(meshes), counts)},
        space="LPS",
        unit="mm",
        document=VolumeDocument(names=names),
    )
