"""Give a bare mesh another character's skeleton, weights, clips and morph targets."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import laplacian
from scipy.sparse.linalg import splu

from homolog.errors import InputError
from homolog.geometry import graphs
from homolog.geometry.jacobians import vertex_jacobians
from homolog.geometry.mesh import coincident, to_corners, vertex_normals
from homolog.geometry.rigid import closest_rotation, moved
from homolog.geometry.sampling import face_areas
from homolog.io.gltf.asset import walking
from homolog.io.gltf.character import Character
from homolog.io.gltf.morphs import Morphs, read_morphs, set_morphs
from homolog.io.gltf.skeletons import Skeleton, read_skeleton, set_skeleton
from homolog.io.parsing import blaming
from homolog.io.validate import validate
from homolog.matching import Correspondence
from homolog.shape import Shape
from homolog.transfer.settings import SETTINGS
from homolog.transfer.skeleton import body_frame, fitted_pose
from homolog.wrapping import Wrapping, wrap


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
    frame = body_frame(before, skin.vertices, areas, scale, skin.mirrored)
    after = moved(skin.vertices, np.linalg.inv(frame))
    target, kept = validate(skin.target, "the target")
    rows = slice(None) if kept is None else kept
    if bones:  # weights that an earlier transfer left as properties would hide the new ones
        own = {k: v for k, v in target.properties.items() if not k.startswith("weight_")}
        target = replace(target, properties=own)
    with blaming(Path("the source")), walking():
        result = Character.of(target)
        if bones:
            weights = skin.correspondence.transfer(bones.weights[:, bones.joints])[rows]
            weights = _smoothed(target, weights, _trust(skin)[rows])
            pose = fitted_pose(bones, before, after, areas)
            set_skeleton(result, source, bones, pose, frame, _strongest(weights))
        if targets:
            turns = frame[:3, :3] @ _local_similarities(before, after, faces)
            turned = (np.einsum("nij,nj->ni", turns, delta) for delta in targets.deltas)
            deltas = np.array([skin.correspondence.transfer(each)[rows] for each in turned], "f4")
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
        bones, targets = (
            read_skeleton(source) if skeleton else None,
            read_morphs(source) if morphs else None,
        )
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


def _trust(skin: Wrapping) -> np.ndarray:
    """For each target vertex, from 0 to 1: whether the source lies there, facing the same way."""
    fit = skin.correspondence
    theirs = fit.transfer(vertex_normals(skin.vertices, np.asarray(skin.template.faces)))
    ours = vertex_normals(np.nan_to_num(skin.target.vertices), np.asarray(skin.target.faces))
    cosines, confidence = np.nan_to_num((theirs * ours).sum(axis=1)), fit.backward.confidence
    cosines *= -1 if cosines @ confidence < 0 else 1  # either mesh may be wound inside out
    return confidence / confidence.max() * cosines.clip(0) ** 2


def _smoothed(target: Shape, weights: np.ndarray, trust: np.ndarray) -> np.ndarray:
    """Weights stay where they are trusted, and flow from there to the rest.

    Vertices in one place get the same, so that seams stay closed.
    """
    first, place = coincident(target.vertices)
    trust = (trust + SETTINGS.least_trust) * (weights.sum(axis=1) + SETTINGS.least_trust)
    links = graphs.mesh_graph(target.vertices[first], place[target.faces])
    pull = SETTINGS.smoothing * laplacian(graphs.with_weights(links, 1).astype(np.float64))
    solver = splu((sparse.diags_array(trust[first]) + pull).tocsc(), permc_spec="MMD_AT_PLUS_A")
    columns = [solver.solve(trust[first] * column[first]).astype("f4") for column in weights.T]
    return np.column_stack(columns)[place].clip(0)


def _strongest(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each vertex's few joints, and their weights, which sum to 1.

    All are lowered by the first that is left out, so that none jumps where the joints change.
    """
    count = SETTINGS.influences
    weights = np.pad(weights, ((0, 0), (0, max(0, count + 1 - weights.shape[1]))))
    joints = np.argsort(-weights, axis=1, kind="stable")[:, : count + 1]
    shares = np.take_along_axis(weights, joints, axis=1).astype(np.float64)
    shares = shares[:, :count] - shares[:, count:]
    shares[:, 0] += 1e-12
    shares[shares < 1e-4 * shares[:, :1]] = 0
    return np.where(shares > 0, joints[:, :count], 0), shares / shares.sum(axis=1, keepdims=True)


def _local_similarities(before: np.ndarray, after: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """(n, 3, 3) how the surface has turned and grown around each vertex."""
    jacobians = vertex_jacobians(before, after, faces).reshape(-1, 9)
    smooth = graphs.smoothed(graphs.mesh_graph(before, faces), jacobians, SETTINGS.jacobian_rounds)
    turns = closest_rotation(smooth.reshape(-1, 3, 3))
    return turns * (turns * smooth.reshape(-1, 3, 3)).sum(axis=(1, 2), keepdims=True) / 3


def _normal_deltas(target: Shape, deltas: np.ndarray) -> np.ndarray:
    faces = np.asarray(target.faces)
    rest = vertex_normals(target.vertices, faces)
    return np.array(
        [vertex_normals(target.vertices + delta, faces) - rest for delta in deltas], "f4"
    )
