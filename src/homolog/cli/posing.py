"""What `register` and `compare` share: each moves its source, and may write the pose."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from typer import Option

from homolog.cli.base import PairCommand
from homolog.cli.options import (
    FileOrWord,
    file_unless,
)
from homolog.cli.outputs import check_shape_output, holds
from homolog.io.matrix import read_matrix
from homolog.shape import InputError, Shape

ALIGNMENT = "Alignment"


@dataclass(frozen=True, kw_only=True)
class PosingCommand(PairCommand):
    model_job = "register"
    writes = ("output", "matrix")

    init: Annotated[
        FileOrWord,
        Option(
            metavar="FILE",
            help="Only refine this matrix, or the word 'identity'.",
            parser=file_unless("identity"),
            rich_help_panel=ALIGNMENT,
        ),
    ] = None
    matrix: Annotated[
        Path | None,
        Option(help="Write the 4 x 4 matrix, as text, .npy or .json.", rich_help_panel=ALIGNMENT),
    ] = None

    def needs(self) -> list[str]:
        """The parts of a shape that the output's format must hold."""
        return []

    def check_settings(self) -> None:
        super().check_settings()
        if self.output:
            check_shape_output(self.output, *self.needs())
        self.start()

    def check_for_folder(self, many_sources: bool) -> None:
        if self.matrix:
            raise InputError("with a folder, leave out --matrix: each pose goes to NAME.pose.txt")

    def default_suffix(self) -> str:
        return self.source.suffix.lower() if holds(self.source, self.needs()) else ".ply"

    def for_item(self, folder: Path, name: str, suffix: str) -> Self:
        return replace(self, output=folder / f"{name}{suffix}", matrix=folder / f"{name}.pose.txt")

    def written_shape(self, source: Shape, target: Shape) -> Shape:
        return source

    def start(self) -> np.ndarray | None:
        if isinstance(self.init, Path):
            return read_matrix(self.init)
        return np.eye(4) if self.init else None
