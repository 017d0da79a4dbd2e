"""Poses for any rig whose bones carry MakeHuman's names: captured motion, or random joints."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from homolog.geometry.mesh import unit
from homolog.geometry.rigid import rotation_between
from homolog.learning.synthesis.rig import Poser, chained, turns
from homolog.learning.synthesis.touching import Place, touching_arms, touching_leg

X, Y, Z = np.eye(3)

# Segment: its parent, and the starts of the names of the bones that follow it. Segments are
# named as in the CMU captures, and all their rotations are zero in a T-pose.
_TRUNK = {
    "Hips": (None, ("root", "pelvis")),
    "LowerBack": ("Hips", ("spine05", "spine04")),
    "Spine": ("LowerBack", ("spine03",)),
    "Spine1": ("Spine", ("spine02", "spine01", "clavicle", "shoulder")),
    "Neck": ("Spine1", ("neck01",)),
    "Neck1": ("Neck", ("neck02", "neck03")),
    "Head": ("Neck1", ("head", "eye")),
}
_SIDE = {
    "Arm": ("Spine1", ("upperarm",)),
    "ForeArm": ("Arm", ("lowerarm01",)),
    "Hand": ("ForeArm", ("lowerarm02",)),
    "FingerBase": ("Hand", ("wrist", "metacarpal", "finger")),
    "UpLeg": ("Hips", ("upperleg",)),
    "Leg": ("UpLeg", ("lowerleg",)),
    "Foot": ("Leg", ("foot", "toe")),
}
_SEGMENTS = [*_TRUNK, *(side + part for side in ("Left", "Right") for part in _SIDE)]
_PARENTS = np.array(
    [-1 if parent is None else _SEGMENTS.index(parent) for parent, _ in _TRUNK.values()]
    + [
        _SEGMENTS.index(parent if parent in _TRUNK else side + parent)
        for side in ("Left", "Right")
        for parent, _ in _SIDE.values()
    ]
)
_LEFT, _RIGHT = slice(7, 14), slice(14, 21)
_REFLECT = np.array([1.0, -1.0, -1.0])  # what mirroring in x does to a rotation's axis


def captured_poses(material: Path) -> np.ndarray:
    """(poses, segments, 3) rotation vectors from `poses.npz`."""
    with np.load(material / "poses.npz") as file:
        columns = [list(file["joint_names"]).index(segment) for segment in _SEGMENTS]
        quaternions = file["rotations"][:, columns].astype(float)
    return Rotation.from_quat(quaternions.reshape(-1, 4)).as_rotvec().reshape(-1, len(columns), 3)


def human_poser(names: list[str], parents: np.ndarray, captures: np.ndarray | None) -> Poser:
    segment_of = np.array([_segment(name) for name in names])
    curl = finger_poser(names, parents)

    def pose(rng: np.random.Generator, joints: np.ndarray) -> np.ndarray:
        angles = _random_pose(rng, captures)
        world, fix = chained(turns(angles), _PARENTS), _into_t_pose(names, joints)
        _touch(world, _placer(names, parents, joints, (world @ fix)[segment_of]), rng)
        world = world @ fix
        bones = world[segment_of] @ curl(rng, joints)
        for bone, name in enumerate(names):
            # The captures hold the collar still, which would crush the shoulder of a raised arm.
            if name.startswith("shoulder"):
                arm = world[_SEGMENTS.index("LeftArm" if name.endswith("L") else "RightArm")]
                lift = Rotation.from_matrix(bones[bone].T @ arm).as_rotvec()
                bones[bone] = bones[bone] @ turns(lift * (0.1, 0.2, 0.3))
        return bones

    return pose


def finger_poser(names: list[str], parents: np.ndarray) -> Poser:
    """Curls and spreads the fingers, together or each on its own, and moves nothing else."""

    def pose(rng: np.random.Generator, joints: np.ndarray) -> np.ndarray:
        angles = np.zeros((len(names), 3))
        for side in "LR" if "finger2-1.L" in names else "":
            chains = [
                [names.index(f"finger{f}-{k}.{side}") for k in (1, 2, 3)] for f in range(1, 6)
            ]
            across = unit(joints[chains[1][0]] - joints[chains[4][0]])
            along = unit(joints[chains[2][0]] - joints[names.index(f"wrist.{side}")])
            hand = 1 if side == "L" else -1
            palm = hand * unit(np.cross(along, across))
            curls = 1.6 * rng.random(5 if rng.random() < 0.4 else 1) ** 3 - 0.2 + np.zeros(5)
            spread = rng.uniform(-0.03, 0.16) * np.array([2, 1.2, 0, -1, -2]) + rng.normal(
                0, 0.04, 5
            )
            for chain, bend, fan in zip(chains[1:], curls[1:], spread[1:], strict=True):
                angles[chain] = bend * np.cross(along, palm)
                angles[chain[0]] += fan * np.cross(along, across)
            thumb = unit(joints[chains[0][2]] - joints[chains[0][0]])
            angles[chains[0]] = 0.4 * curls[0] * np.cross(thumb, unit(palm - across))
            angles[chains[0][0]] += spread[0] * np.cross(along, across)
        return chained(turns(angles), parents)

    return pose


def _placer(names: list[str], parents: np.ndarray, joints: np.ndarray, bones: np.ndarray) -> Place:
    def place(name: str) -> np.ndarray:
        bone, offset = names.index(name), np.zeros(3)
        while (parent := parents[bone]) >= 0:
            offset += bones[parent] @ (joints[bone] - joints[parent])
            bone = parent
        return joints[bone] + offset

    return place


def _touch(world: np.ndarray, place: Place, rng: np.random.Generator) -> None:
    """At times, turn limbs of the segments' `world` rotations so that they rest on the body."""
    kinds = (0.35, touching_arms, "Spine1", "Arm", 4), (0.22, touching_leg, "Hips", "UpLeg", 3)
    for chance, touching, trunk, limb, length in kinds:
        if rng.random() < chance:
            for side, (upper, lower) in touching(rng, place, world[_SEGMENTS.index(trunk)]).items():
                first = _SEGMENTS.index({"L": "Left", "R": "Right"}[side] + limb)
                beyond = slice(first + 1, first + length)
                world[first], world[beyond] = upper, lower @ world[first + 1].T @ world[beyond]


def _segment(bone: str) -> int:
    side = "Left" if bone.endswith(".L") else "Right"
    for prefix, table in (("", _TRUNK), (side, _SIDE)):
        for segment, (_, starts) in table.items():
            if bone.startswith(starts):
                return _SEGMENTS.index(prefix + segment)
    raise KeyError(bone)


def _into_t_pose(names: list[str], joints: np.ndarray) -> np.ndarray:
    """Per segment, the rotation from the rig's rest pose to straight arms and upright legs."""
    fix = np.tile(np.eye(3), (len(_SEGMENTS), 1, 1))
    for side, out, first in (("L", X, _LEFT.start), ("R", -X, _RIGHT.start)):
        shoulder, elbow, wrist, hip, ankle = (
            joints[names.index(f"{bone}.{side}")]
            for bone in ("upperarm01", "lowerarm01", "wrist", "upperleg01", "foot")
        )
        fix[first] = upper = rotation_between(elbow - shoulder, out)
        fix[first + 1 : first + 4] = rotation_between(upper @ (wrist - elbow), out) @ upper
        fix[first + 4 : first + 6] = rotation_between(ankle - hip, 0.03 * out - Y)
    return fix


def _random_pose(rng: np.random.Generator, captures: np.ndarray | None) -> np.ndarray:
    """(segments, 3) rotation vectors: captured, invented, or limbs from each."""
    left = _random_side(rng)
    right = left + rng.normal(0, 0.05, left.shape) if rng.random() < 0.5 else _random_side(rng)
    trunk = rng.normal(0, 0.2, (7, 3)) * rng.random() ** 2
    angles = np.vstack([trunk, left, right * _REFLECT])
    if captures is not None and rng.random() < 0.55:
        captured = captures[rng.integers(len(captures))]
        limbs = rng.random(5) < (1.0 if rng.random() < 0.6 else 0.6)
        taken = np.repeat(limbs, [7, 4, 3, 4, 3])
        angles[taken] = captured[taken]
    return angles


def _random_side(rng: np.random.Generator) -> np.ndarray:
    """A left arm and leg. People are mostly scanned standing, so that is the commonest."""
    u = rng.uniform
    if rng.random() < 0.45:
        lift, forward, twist, elbow = u(-1.45, 0.1), u(-0.1, 0.3), u(-0.3, 0.3), u(0, 0.7) ** 2
    else:
        lift, forward, twist, elbow = u(-1.4, 1.4), u(-0.5, 1.7), u(-1.4, 1.0), u(0, 2.4)
    if rng.random() < 0.7:
        flex, spread, knee = u(-0.1, 0.15), u(-0.04, 0.2), u(0, 0.2)
    else:
        flex, spread, knee = u(-0.4, 1.8), u(-0.1, 0.7), u(0, 2.2)
    arm = Rotation.from_euler("YZX", [-forward, lift, twist]).as_rotvec()
    leg = Rotation.from_euler("XZY", [-flex, spread, u(-0.15, 0.4)]).as_rotvec()
    wrist, foot = rng.normal(0, 0.2, 3), rng.normal(0, (0.15, 0.08, 0.05))
    return np.array([arm, -elbow * Y, u(-1.0, 0.6) * X, wrist, leg, knee * X, foot])
