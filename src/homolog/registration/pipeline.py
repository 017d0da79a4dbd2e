"""`register`: check what was asked, and choose the method for the shapes."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from homolog.inputs import checks
from homolog.inputs.prepared import prepare
from homolog.io.validate import precision_note
from homolog.parallel.threads import workers
from homolog.registration.cad import has_mesh, solve_on_mesh
from homolog.registration.method import solve
from homolog.registration.planar import are_outlines, solve_planar
from homolog.registration.problem import Problem, checked_picks, checked_up, network_for
from homolog.registration.result import Registration
from homolog.shape import (
    Direction,
    InputError,
    LandmarkPairs,
    Method,
    PathLike,
    PoseLike,
    ShapeLike,
)


def register(
    source: ShapeLike,
    target: ShapeLike,
    *,
    method: Method = "auto",
    model: PathLike | None = None,
    init: PoseLike | None = None,
    landmarks: LandmarkPairs | None = None,
    up: Direction | tuple[Direction, Direction] | None = None,
    rival: int = 0,
    scale: bool = False,
    voxel: float | None = None,
    seed: int = 0,
    threads: int | None = None,
) -> Registration:
    """The rigid motion that lays `source` on `target`, found with no initial guess.

    Each is a `Shape`, a path, an (n, 3) array, `(vertices, faces)`, a trimesh or Open3D object,
    or the result of `prepare`. A poor fit is a verdict; only bad input raises `InputError`.

    method: what describes the shapes. "auto" is the network, "learned" adds its graph matching,
        "classical" needs none, and "paper" is RGM as published.
    model: a model file in place of the shipped one.
    init: a 4 x 4 pose to refine, in place of a search.
    landmarks: three or more rough pairs: (k, 3) positions on the source, and on the target.
    up: the vertical of levelled scans, as "z", "-y" or a vector; or the source's and the target's.
    rival: return that rival, counted from 1, in place of the best pose.
    scale: also fit one factor of size.
    voxel: the working length, in the target's unit. By default it is found from the data.
    seed: for the sampling of meshes and of very large clouds.
    threads: 1 keeps to the calling thread. The result does not depend on it.
    """
    method, scale = checks.checked_method(method, model), checks.checked_flag(scale, "scale")
    if method == "paper" and (scale or any(each is not None for each in (init, landmarks, up))):
        raise InputError("method 'paper' takes neither init nor scale, landmarks or up")
    if init is not None and landmarks is not None:
        raise InputError("init and landmarks each give a start; drop one of the two")
    problem = Problem(
        method=method,
        init=None if init is None else checks.checked_pose(init, "init", scale),
        landmarks=checked_picks(landmarks, up is not None),
        up=checked_up(up),
        scale=scale,
        voxel=None if voxel is None else checks.checked_length(voxel, "voxel"),
        seed=checks.checked_seed(seed),
        model=network_for(method, model),
    )
    rival = checks.checked_count(rival, "rival")
    with workers(threads) as pool:
        shapes = pool.both(lambda k: prepare((source, target)[k], ("the source", "the target")[k]))
        problem = replace(problem, shapes=shapes, workers=pool)
        solver = partial(_as_published, path=model) if method == "paper" else _method_for(problem)
        result = solver(problem)
        if rival:
            result = _with_rival(problem, result, rival)
    for each in shapes:  # a file's reader has said so already
        if not each.shape.files and (note := precision_note(each.shape.vertices)):
            result = replace(result, notes=(*result.notes, f"As for {each.name}, {note}."))
    return result


def _method_for(problem: Problem) -> Callable[[Problem], Registration]:
    return solve_planar if are_outlines(problem) else solve_on_mesh if has_mesh(problem) else solve


def _with_rival(problem: Problem, best: Registration, number: int) -> Registration:
    """The rival, refined, and the best pose change places."""
    if number > (count := len(best.rivals)):
        known = f"{count or 'no'} rival{'s' * (count != 1)}"
        raise InputError(f"rival {number}: the best pose has {known}")
    poses, scores = [best.transform, *best.rivals], [best.confidence, *best.rival_scores]
    problem = replace(problem, init=poses.pop(number), keep_init=True, landmarks=None)
    return replace(
        _method_for(problem)(problem),
        verdict="ambiguous",
        reason=f"Rival {number} was chosen. As for the best pose: {best.reason}",
        confidence=scores.pop(number),
        rivals=tuple(poses),
        rival_scores=tuple(scores),
        symmetric=best.symmetric,
        notes=best.notes,
        proposer="rival",
    )


def _as_published(problem: Problem, path: PathLike | None) -> Registration:
    from homolog.registration.published import published_pose  # scipy is slow to import

    return published_pose(problem, path)
