"""The options that several commands declare."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from homolog.inputs.checks import checked_direction
from homolog.shape import Both, InputError, Space

DEPTH = "Depth images"
SOLVER, FOLDERS, LANDMARKS = "Solver", "Folders", "Landmarks"
VOLUMES = "NIfTI and NRRD volumes"

# Typer takes no union of types. An option of these kinds has a `parser` that chooses.
FileOrWord = Any
FileOrNumbers = Any

ModelSpace = Annotated[
    Space,
    Option(
        case_sensitive=False,
        metavar="LPS|RAS",
        help="The axes of shapes whose files declare none.",
        rich_help_panel=LANDMARKS,
    ),
]
MaxDistance = Annotated[
    float | None,
    Option(
        help="How far a landmark may be from the surface. Default: 5% of the shape's size.",
        rich_help_panel=LANDMARKS,
    ),
]
Aligned = Annotated[
    bool,
    Option("--aligned", help="The shapes share a frame and roughly a pose, as clothes and a body."),
]


def output_option(text: str) -> Any:
    return Option("--output", "-o", help=text)


def file_unless(*words: str) -> Any:
    """The parser of an option that takes a file, or one of some words."""
    return lambda text: text if text in words else Path(text)


def file_unless_numbers(text: str) -> Path | tuple[float, ...]:
    return numbers_in(text) or Path(text)


def numbers_in(text: str) -> tuple[float, ...]:
    """Those between commas; none, if the text is anything else."""
    try:
        return tuple(float(word) for word in text.split(","))
    except ValueError:
        return ()


def verticals(up: str | None, target_up: str | None) -> Both | None:
    """What `--up` and `--target-up` ask for."""
    if up is None:
        if target_up is not None:
            raise InputError("--target-up needs --up, the source's vertical")
        return None
    target = up if target_up is None else target_up
    return checked_direction(up, "--up"), checked_direction(target, "--target-up")


def suffix_for(extension: str) -> str:
    """What `--format` asks for, with its dot."""
    suffix = "." + extension.lower().lstrip(".")
    if not suffix.replace(".", "").isalnum():
        raise InputError(f"--format takes an extension such as ply, not {extension!r}")
    return suffix
