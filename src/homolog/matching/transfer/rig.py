"""Give a bare mesh another character's skeleton, weights, clips and morph targets."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from homolog.geometry.mesh import to_corners, vertex_normals
from homolog.geometry.rigid import fit_rigid, moved, rotation_between
from homolog.geometry.sampling import face_areas
from homolog.io.gltf.asset import walking
from homolog.io.gltf.character import Character
from homolog.io.gltf.morphs import Morphs, read_morphs, set_morphs
from homolog.io.gltf.refitting import fitted_pose
from homolog.io.gltf.rigging import set_skeleton
from homolog.io.gltf.skeletons import Skeleton
from homolog.io.parsing import blaming
from homolog.io.validate import validate
from homolog.matching import Correspondence
from homolog.matching.transfer.morphs import carried_deltas
from homolog.matching.transfer.settings import SETTINGS
from homolog.matching.transfer.weights import influences
from homolog.matching.wrap import Wrapping, wrap
from homolog.shape import InputError, Shape


def transfer_rig(
    fit: Correspondence | Wrapping, *, skeleton: bool = True, morphs: bool = False
) -> Shape:
    """The target with the source's rig, to be written as .glb or .gltf.

    The source must have been read from glTF. `skeleton` carries its joints, fitted into the
    target in the target's pose, with weights and clips. `morphs` carries its morph targets and
    their clips. A map from `match` is first refined by `wrap`.
    """
    shapes = (fit.template, fit.target) if isinstance(fit, Wrapping) else (fit.source, fit.target)
    source, bones, targets = rig_of(shapes[0], "the source", skeleton, morphs)
    check_riggable(shapes[1], "the target")
    skin = fit if isinstance(fit, Wrapping) else wrap(*shapes, start=fit)
    before, faces = skin.template.vertices, np.asarray(skin.template.faces)
    areas, new_areas = face_areas(before, faces), face_areas(skin.vertices, faces)
    scale, areas = (new_areas.sum() / areas.sum()) ** 0.5, to_corners(faces, areas, len(before))
    frame = _body_frame(before, skin.vertices, areas, scale, skin.mirrored)
    after = moved(skin.vertices, np.linalg.inv(frame))
    target, kept = validate(skin.target, "the target")
    rows = np.arange(len(target.vertices)) if kept is None else kept
    if bones:  # weights that an earlier transfer left as properties would hide the new ones
        own = {k: v for k, v in target.properties.items() if not k.startswith("weight_")}
        target = replace(target, properties=own)
    with blaming(Path("the source")), walking():
        result = Character.of(target)
        if bones:
            pose = fitted_pose(bones, before, after, areas)
            set_skeleton(result, source, bones, pose, frame, influences(skin, bones, target, rows))
        if targets:
            deltas = carried_deltas(skin, targets.deltas)[:, rows]
            set_morphs(
                result, source, targets._replace(deltas=deltas), _normal_deltas(target, deltas)
            )
        return result.as_shape()


def rig_of(
    shape: Shape, name: str, skeleton: bool, morphs: bool
) -> tuple[Character, Skeleton | None, Morphs | None]:
    """What is asked for, or an error that says what the shape lacks."""
    if not skeleton and not morphs:
        raise InputError("ask for the skeleton, the morph targets or both")
    with blaming(Path(name)), walking():
        source = Character.of(validate(shape, name)[0])
        bones = source.skeleton() if skeleton else None
        targets = read_morphs(source) if morphs else None
    for wanted, found, what in ((skeleton, bones, "skeleton"), (morphs, targets, "morph targets")):
        if wanted and found is None:
            raise InputError(
                f"{name}: it has no {what} to transfer; the rigged character comes first, "
                "as .glb or .gltf"
            )
    return source, bones, targets


def check_riggable(shape: Shape, name: str) -> None:
    if shape.faces is None:
        raise InputError(f"{name}: it is a point cloud, and a rig needs a mesh")


def _body_frame(
    before: np.ndarray, after: np.ndarray, areas: np.ndarray, scale: float, mirrored: bool
) -> np.ndarray:
    """The similarity from the source's frame into the target's, in which clips will play.

    Raised arms tilt the best fit by some degrees, which would make every clip lean. So the axes
    that come close to one of the target's are put on it, the upward one first.
    """
    mirror = np.diag([-1.0 if mirrored else 1, 1, 1])
    turn = fit_rigid(before @ mirror, after, areas)[:3, :3] @ mirror
    for axis in (1, 2):  # in glTF, up and forward
        nearest = np.round(turn[:, axis])
        if np.abs(turn[:, axis]).max() < np.cos(np.radians(SETTINGS.snap_degrees)):
            break
        turn = rotation_between(turn[:, axis], nearest) @ turn
    frame = np.eye(4)
    frame[:3, :3] = scale * turn
    frame[:3, 3] = np.average(after - before @ frame[:3, :3].T, axis=0, weights=areas)
    return frame


def _normal_deltas(target: Shape, deltas: np.ndarray) -> np.ndarray:
    faces = np.asarray(target.faces)
    rest = vertex_normals(target.vertices, faces)
    return np.array(
        [vertex_normals(target.vertices + delta, faces) - rest for delta in deltas], "f4"
    )
