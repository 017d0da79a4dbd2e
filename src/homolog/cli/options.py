"""The options that the commands share."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import wraps
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

SOLVER, FOLDERS, LANDMARKS = "Solver", "Folders", "Landmarks"


class MethodChoice(StrEnum):
    auto = "auto"
    learned = "learned"
    classical = "classical"
    paper = "paper"


class SpaceChoice(StrEnum):
    LPS = "LPS"
    RAS = "RAS"


Source = Annotated[Path, Argument(metavar="SOURCE", help="A mesh or point cloud, or a folder.")]
Target = Annotated[Path, Argument(metavar="TARGET", help="A mesh or point cloud, or a folder.")]
AsJson = Annotated[bool, Option("--json", help="Print the result as one JSON object.")]
Reports = Annotated[
    list[Path] | None,
    Option(
        "--report",
        metavar="FILE",
        help="Write a page (.html) or a picture (.png). May be given twice.",
    ),
]
AllowOutside = Annotated[
    bool, Option("--allow-outside", help="Follow texture paths that leave a model's folder.")
]

Method = Annotated[
    MethodChoice,
    Option(help="Where candidates come from.", rich_help_panel=SOLVER),
]
Model = Annotated[
    Path | None, Option(help="An .onnx file in place of the shipped one.", rich_help_panel=SOLVER)
]
Seed = Annotated[int, Option(min=0, help="Of the random choices.", rich_help_panel=SOLVER)]
Threads = Annotated[
    int | None, Option(min=1, help="For each process. Default: all cores.", rich_help_panel=SOLVER)
]

Jobs = Annotated[
    int, Option("--jobs", "-j", min=1, help="Local processes.", rich_help_panel=FOLDERS)
]
Scheduler = Annotated[
    str | None, Option(metavar="ADDRESS", help="Run on this Dask cluster.", rich_help_panel=FOLDERS)
]
Pattern = Annotated[
    str | None, Option(help="Take only these files, such as '*.ply'.", rich_help_panel=FOLDERS)
]
Format = Annotated[
    str | None,
    Option("--format", metavar="EXT", help="The outputs' extension.", rich_help_panel=FOLDERS),
]
Redo = Annotated[
    bool, Option("--redo", help="Also do what an earlier run finished.", rich_help_panel=FOLDERS)
]

Anchors = Annotated[
    tuple[Path, Path] | None,
    Option(
        metavar="FILE FILE",
        help="A few landmarks on the source and on the target, to steer the map.",
        rich_help_panel=LANDMARKS,
    ),
]
ModelSpace = Annotated[
    SpaceChoice,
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


@dataclass(frozen=True)
class Common:
    """The options of every job. In a command's signature it stands for its fields."""

    report: Reports = None
    as_json: AsJson = False
    allow_outside: AllowOutside = False
    method: Method = MethodChoice.auto
    model: Model = None
    seed: Seed = 0
    threads: Threads = None
    jobs: Jobs = 1
    scheduler: Scheduler = None
    pattern: Pattern = None
    extension: Format = None
    redo: Redo = False

    def for_job(self) -> dict[str, Any]:
        names = "model", "seed", "threads", "allow_outside"
        return {"method": self.method.value, **{name: getattr(self, name) for name in names}}


def with_common(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer must see it: with `Common`'s fields in place of its `common`."""
    own, shared = dict(signature(command).parameters), signature(Common).parameters
    del own["common"]

    @wraps(command)
    def spread(**given: Any) -> None:
        common = Common(**{name: given.pop(name) for name in shared})
        command(common=common, **given)

    options = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in shared.values()]
    spread.__signature__ = Signature([*own.values(), *options])  # type: ignore[attr-defined]
    spread.__annotations__ = {name: each.annotation for name, each in (own | shared).items()}
    return spread
