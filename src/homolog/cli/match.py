"""`homolog match`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from homolog.cli.mapping import MappingCommand, map_outcome
from homolog.cli.options import (
    output_option,
)
from homolog.cli.outcome import Outcome
from homolog.cli.running import runnable
from homolog.inputs.prepared import Prepared
from homolog.io.outputs import check_suffix

MAP_SUFFIXES = (".npz", ".txt", ".csv", ".npy")


@dataclass(frozen=True, kw_only=True)
class Match(MappingCommand):
    """Find, for every point of SOURCE, the same point on the deformed shape TARGET.

    homolog match standing.obj running.obj -o map.npz --report map.html

    homolog match template.ply specimens/ -o maps/ --jobs 4
    """

    output: Annotated[
        Path | None,
        output_option(
            "The map: .npz to reuse it, .txt for one index a line. For a folder, a folder."
        ),
    ] = None

    def check_settings(self) -> None:
        super().check_settings()
        if self.output:
            check_suffix(self.output, MAP_SUFFIXES, "a map")

    def default_suffix(self) -> str:
        return ".npz"

    def work(self, source: Prepared, target: Prepared) -> Outcome:
        fit = self.match(source, target)
        outcome = map_outcome(fit)
        if self.output:
            fit.save(self.output)
        return outcome


command = runnable(Match)
