"""Rigs of people and their hands, from the anny body model or from procedural figures."""

from dataclasses import replace
from functools import partial
from importlib.metadata import version
from inspect import getsource
from pathlib import Path

import numpy as np
from scipy import sparse

from homolog.geometry.mesh import used_part
from homolog.learning.cache import cached_arrays
from homolog.learning.synthesis.figures import humanoid
from homolog.learning.synthesis.human_poses import finger_poser, human_poser
from homolog.learning.synthesis.relatives import relatives
from homolog.learning.synthesis.rig import Rig, skin_weights

_BUILDS = 320
_BODY_PARTS = ("arm", "leg", "hip", "torso", "stomach", "measure", "hand", "foot", "neck", "head")


def procedural_people(
    rng: np.random.Generator, captures: np.ndarray | None, count: int, oddest: float = 0.0
) -> list[Rig]:
    """Relatives, of which the `oddest` is a cartoon at 1."""
    rigs = relatives(partial(humanoid, oddest=oddest), rng, count, spread=1)
    poser = human_poser(list(rigs[0].names), rigs[0].parents, captures)
    return [replace(rig, poser=poser) for rig in rigs]


def anny_bodies(cache: Path | None) -> dict[str, np.ndarray]:
    """The rest shapes of many anny people with their skeleton, kept in `cache` once made."""
    if cache is None:
        return _make_bodies()
    key = ("anny", version("anny"), _BUILDS, _BODY_PARTS)
    return cached_arrays(cache, key, _make_bodies, getsource(_make_bodies))


def anny_person(bodies: dict[str, np.ndarray], rows: slice, captures: np.ndarray | None) -> Rig:
    parents = bodies["parents"]
    poser = human_poser(bodies["names"].tolist(), parents, captures)
    builds, joints = bodies["builds"][rows], bodies["joints"][rows]
    return Rig(
        builds, joints, bodies["faces"], parents, skin_weights(bodies["weights"]), poser, 0.07
    )


def anny_hand(bodies: dict[str, np.ndarray], rows: slice, wrist: float) -> Rig:
    """A left hand, cut off `wrist` metres up the forearm."""
    names, rest = bodies["names"].tolist(), bodies["builds"][0]
    elbow, joint = bodies["joints"][0, [names.index("lowerarm01.L"), names.index("wrist.L")]]
    beyond = (rest - joint) @ (joint - elbow) / np.linalg.norm(joint - elbow) > -wrist
    inside = beyond & (np.linalg.norm(rest - joint, axis=1) < 0.25)
    kept, faces = used_part(bodies["faces"][inside[bodies["faces"]].all(1)], len(rest))
    return Rig(
        bodies["builds"][rows][:, kept],
        bodies["joints"][rows],
        faces,
        bodies["parents"],
        skin_weights(bodies["weights"][kept]),
        finger_poser(names, bodies["parents"]),
        variety=0.15,
        bilateral=False,
        handed=True,
    )


def _make_bodies() -> dict[str, np.ndarray]:
    import anny
    import torch

    rng = np.random.default_rng(0)
    model = anny.Anny(topology="notoes", skinning_method="lbs", local_changes="default")
    traits = {name: rng.uniform(0, 1, _BUILDS) for name in model.phenotype_labels}
    traits["gender"] = rng.beta(0.4, 0.4, _BUILDS)
    traits["age"] = np.where(rng.random(_BUILDS) < 0.15, 0.15, 0.55) + rng.uniform(0, 0.4, _BUILDS)
    traits["height"] = rng.beta(3, 3, _BUILDS)
    drawn: dict[str, np.ndarray] = {}
    changes = {
        # Both sides take one value, so that the body stays symmetric.
        label: drawn.setdefault(
            label.removeprefix("l-").removeprefix("r-"), rng.normal(0, 0.25, _BUILDS).clip(-1, 1)
        )
        for label in model.local_change_labels
        if any(part in label for part in _BODY_PARTS) and "trans" not in label
    }
    for values in (traits, changes):
        for value in values.values():
            value[0] = 0.55 if values is traits else 0.0  # the first build is an average adult

    def rest(rows: slice) -> list[np.ndarray]:
        first, second = (
            {name: torch.tensor(value[rows], dtype=model.dtype) for name, value in values.items()}
            for values in (traits, changes)
        )
        with torch.no_grad():
            body = model(phenotype_kwargs=first, local_changes_kwargs=second)
        upright = np.array([[1, 0, 0], [0, 0, -1], [0, 1, 0]], np.float32)
        keys = ("rest_vertices", "rest_bone_heads")
        return [body[key].float().numpy() @ upright for key in keys]

    parts = [rest(slice(start, start + 16)) for start in range(0, _BUILDS, 16)]
    builds, joints = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    size = np.ptp(builds[..., 1], axis=1)[:, None, None] / 1.7
    weights, bones = model.vertex_bone_weights.numpy(), model.vertex_bone_indices.numpy()
    rows = np.repeat(np.arange(len(bones)), bones.shape[1])
    shape = (len(bones), model.bone_count)
    return {
        "builds": builds / size,
        "joints": joints / size,
        "faces": model.get_triangular_faces().numpy(),
        "names": np.array(model.bone_labels),
        "parents": np.array(model.bone_parents),
        "weights": sparse.coo_array((weights.ravel(), (rows, bones.ravel())), shape).toarray(),
    }
