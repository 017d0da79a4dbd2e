"""The kinds of deformable shape that training draws from."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from homolog.learning.synthesis import creatures, figures, jaws, things
from homolog.learning.synthesis.animals import animal_rigs
from homolog.learning.synthesis.heads import head, head_model
from homolog.learning.synthesis.human_poses import captured_poses
from homolog.learning.synthesis.people import anny_bodies, anny_hand, anny_person, procedural_people
from homolog.learning.synthesis.relatives import Plan, relatives
from homolog.learning.synthesis.rig import Rig
from homolog.shape import InputError

_PLANS: dict[str, tuple[Plan, ...]] = {
    "quadrupeds": (creatures.quadruped,),
    "creatures": (
        *[creatures.aircraft, creatures.bird, creatures.branching] * 2,
        creatures.bird,
        creatures.swimmer,
        creatures.crawler,
    ),
    "things": (*things.PLANS, figures.hand, figures.hand),
    "jaws": (jaws.jaw,),
    "bones": (things.long_bone,),
}
PROCEDURAL = (*_PLANS, "characters")


@dataclass(frozen=True)
class Menagerie:
    """Makes rigs from the material folder where there is one, and procedurally otherwise.

    With `held_out` it uses only the builds, poses and animals that training never sees.
    """

    material: Path | None
    cache: Path | None = None
    held_out: bool = False

    def __post_init__(self) -> None:
        for name in ("poses.npz", "animals") if self.material else ():
            if self.material and not (self.material / name).exists():
                raise InputError(f"{self.material}: the material folder has no {name}")

    @property
    def has_bodies(self) -> bool:
        return self.material is not None and find_spec("anny") is not None

    @property
    def has_heads(self) -> bool:
        return self.material is not None and (self.material / "heads.npz").exists()

    def people(self, rng: np.random.Generator, count: int) -> list[Rig]:
        """One anny rig with many builds, or else `count` procedural figures."""
        captures = self._captures()
        if self.has_bodies:
            return [anny_person(anny_bodies(self.cache), self._builds(), captures)]
        return [procedural_people(rng, captures, 1)[0] for _ in range(count)]

    def hands(self, rng: np.random.Generator, count: int) -> list[Rig]:
        if not self.has_bodies:
            return []
        bodies = anny_bodies(self.cache)
        return [anny_hand(bodies, self._builds(), rng.uniform(0, 0.08)) for _ in range(count)]

    def heads(self, rng: np.random.Generator, count: int) -> list[Rig]:
        if self.material is None or not (file := self.material / "heads.npz").exists():
            return []
        return [head(head_model(file), rng, bust=rng.random() < 0.4) for _ in range(count)]

    def animals(self, rng: np.random.Generator, count: int) -> list[Rig]:
        """Up to `count` of the stored animals."""
        if self.material is None:
            return []
        files = sorted((self.material / "animals").glob("*.npz"))
        files = [file for index, file in enumerate(files) if (index % 15 == 9) == self.held_out]
        return animal_rigs([files[index] for index in rng.permutation(len(files))[:count]], rng)

    def family(self, kind: str, rng: np.random.Generator, count: int) -> list[Rig]:
        """Procedural relatives, of a kind in `PROCEDURAL`."""
        if kind == "characters":
            return procedural_people(rng, self._captures(), count, oddest=1)
        plan = _PLANS[kind][rng.integers(len(_PLANS[kind]))]
        # Where limbs sprout anywhere, only their proportions say which is which.
        spreads = (0.2, 0.6) if plan in (creatures.branching, things.long_bone) else (0.5, 1)
        return relatives(plan, rng, count, rng.uniform(*spreads))

    def _builds(self) -> slice:
        return slice(-20, None) if self.held_out else slice(-20)

    def _captures(self) -> np.ndarray | None:
        if self.material is None:
            return None
        poses = captured_poses(self.material)
        return poses[(np.arange(len(poses)) % 20 == 19) == self.held_out]
