"""The shapes that AttPos trains on, and the batches drawn from them."""

from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np
from scipy.spatial.transform import Rotation

from homolog.geometry.sampling import face_areas, farthest_points, spread_sample
from homolog.learning.attpos.network import AttPosSettings
from homolog.learning.cache import cached_arrays
from homolog.learning.settings import require, require_positive
from homolog.learning.synthesis.families import Menagerie
from homolog.learning.synthesis.rig import Rig
from homolog.learning.task import Sources
from homolog.learning.user_shapes import Known, read_user_shapes
from homolog.matching.paper import network_frame
from homolog.shape import InputError, Shape

TURNS = ("", "x", "y", "z", "xyz")  # the five published treatments, equally likely
UPRIGHT_TURNS = ("", "y")
_STANDING_SHARE = 0.6  # of random poses


@dataclass(frozen=True)
class DataSettings:
    kind: Literal["people", "animals", "creatures"] = "people"
    shapes: int = 10_000
    families: int = 1  # pairs are drawn within a family; each animal is one
    pairs: int = 8  # in a step
    upright: bool = False  # turn about y alone, and leave out bodies that lie or crouch
    resample: bool = False  # fresh points on each shape, in place of one fixed set
    loss: Literal["auto", "chamfer"] = "auto"  # auto uses correspondences where they are known
    validation_pairs: int = 32
    scale: float = 1.0  # multiplies the user's own shapes
    known: Known = "auto"

    def __post_init__(self) -> None:
        require_positive(self, "data", "shapes", "families", "pairs", "validation_pairs", "scale")
        require(self.shapes >= 2 * self.families, "data.shapes must give each family two shapes")


@dataclass(frozen=True, eq=False)
class Held:
    """A shape kept out of training."""

    surface: Shape
    pool: np.ndarray  # its vertices that stand in the place of a family's points


@dataclass(frozen=True, eq=False)
class Family:
    points: np.ndarray  # (shapes, pool, 3), in farthest-point order, so that a prefix is spread
    held: list[Held]
    corresponds: bool = True  # whether column i is the same point on every shape


def load_families(network: AttPosSettings, data: DataSettings, sources: Sources) -> list[Family]:
    pool = max(1000, 2 * network.points)
    if sources.shapes is None:
        families = [_synthetic(data, sources, number, pool) for number in range(data.families)]
    else:
        families = [_own(data, sources, pool)]
    fewest = min(family.points.shape[1] for family in families)
    if fewest < network.points:
        raise InputError(
            f"{sources.shapes or data.kind}: the shapes offer {fewest} points; "
            f"lower network.points from {network.points}"
        )
    return families


def _synthetic(data: DataSettings, sources: Sources, number: int, size: int) -> Family:
    count, held = data.shapes // data.families, max(2, data.validation_pairs // data.families)

    def build() -> dict[str, np.ndarray]:
        sources.progress(f"synthesising {count:,} {data.kind}, family {number + 1}")
        rng = np.random.default_rng([sources.seed, number, 1])
        # Several stored animals are read, so that the first can take the builds of its kin.
        kin = 8 if data.kind == "animals" and sources.material else 1
        rig = getattr(Menagerie(sources.material, sources.cache), data.kind)(rng, kin)[0]
        pool = farthest_points(rig.builds[0], size)
        draw = _standing_bodies if data.upright else _bodies
        whole = draw(rig, held, rng)
        # The papers' shapes have an area near 1, which a scaled FAUST body has too.
        scale = float(np.mean([face_areas(shape, rig.faces).sum() for shape in whole])) ** -0.5
        points = draw(rig.restricted(pool), count, rng)
        return {"points": points * scale, "held": whole * scale, "faces": rig.faces, "pool": pool}

    key = ("attpos", data.kind, data.upright, sources.seed, number, count, held, size)
    arrays = cached_arrays(sources.cache, (*key, sources.material), build)
    surfaces = [Shape(vertices.astype(float), arrays["faces"]) for vertices in arrays["held"]]
    return Family(arrays["points"], [Held(surface, arrays["pool"]) for surface in surfaces])


def _bodies(rig: Rig, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.array([rig.draw(rng) for _ in range(count)], np.float32)


def _standing_bodies(rig: Rig, count: int, rng: np.random.Generator) -> np.ndarray:
    """Random bodies, most of whose surface keeps the height that it has at rest."""
    drawn = _bodies(rig, round(count / _STANDING_SHARE), rng)
    spread = farthest_points(rig.builds[0], 1000)
    rises = drawn[:, spread, 1] - rig.builds[0, spread, 1]
    slumps = np.median(np.abs(rises - np.median(rises, 1, keepdims=True)), 1)
    return drawn[np.sort(np.argsort(slumps)[:count])]


def _own(data: DataSettings, sources: Sources, size: int) -> Family:
    assert sources.shapes is not None
    own = read_user_shapes(sources.shapes, data.known)
    require(len(own.shapes) >= 2, f"{sources.shapes}: matching takes two shapes or more")
    surfaces = [Shape(shape.vertices * data.scale, shape.faces) for shape in own.shapes]
    if own.templates is None:
        sources.progress("no correspondences are known: training on Chamfer distances")
        size = min(size, *(len(surface.vertices) for surface in surfaces))
        pools = np.stack([farthest_points(surface.vertices, size) for surface in surfaces])
    else:
        pools = own.templates[:, farthest_points(surfaces[0].vertices[own.templates[0]], size)]
    training, held = own.split()
    points = np.stack([surfaces[index].vertices[pools[index]] for index in training])
    return Family(points, [Held(surfaces[k], pools[k]) for k in held], own.templates is not None)


def turned(points: np.ndarray, data: DataSettings, rng: np.random.Generator) -> np.ndarray:
    treatments = UPRIGHT_TURNS if data.upright else TURNS
    axes = treatments[rng.integers(len(treatments))]
    if not axes:
        return points
    angles = rng.uniform(0, 2 * np.pi, (1, len(axes)))
    return points @ Rotation.from_euler(axes, angles).as_matrix()[0].T


def draw_batch(
    family: Family, network: AttPosSettings, data: DataSettings, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Each entry is (pairs, points, 3). A goal is where the same points lie on the other shape."""
    count = len(family.points)
    chosen = np.resize(
        rng.choice(count, min(count, 2 * data.pairs), replace=False), (data.pairs, 2)
    )
    orders = rng.permutation(network.points), rng.permutation(network.points)
    rows, size, settings = [], network.points, asdict(network)
    for pair in family.points[chosen]:
        samples = [
            spread_sample(points, size, rng)[order] if data.resample else order
            for points, order in zip(pair, orders, strict=True)
        ]
        x, y = (turned(points[np.concatenate(samples)], data, rng) for points in pair)
        x = network_frame(x[:size], settings).local(x)
        y = network_frame(y[size:], settings).local(y)
        rows.append((x[:size], y[size:], y[:size], x[size:]))
    names = ("source", "target", "source_goal", "target_goal")
    return dict(zip(names, np.array(rows, np.float32).swapaxes(0, 1), strict=True))
