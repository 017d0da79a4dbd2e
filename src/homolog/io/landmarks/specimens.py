"""Files of several specimens, of which a job takes one."""

from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import NamedTuple

from homolog.io.outputs import folded
from homolog.io.parsing import FormatError
from homolog.shape import Landmarks


class Specimen(NamedTuple):
    name: str  # empty in a file that is all one specimen's
    marks: Landmarks
    image: str = ""  # the file that it was marked on, as TPS names it

    @property
    def names(self) -> tuple[str, ...]:
        """The image comes first, since an ID may be a mere number that another file is named by."""
        return tuple(name for name in (PureWindowsPath(self.image).name, self.name) if name)


def chosen(specimens: Sequence[Specimen], wanted: str | None) -> Landmarks:
    """The only one, or the one whose image or ID is named `wanted`."""
    if len(specimens) == 1:
        return specimens[0].marks
    for field in ("image", "name") if wanted else ():
        for spelled in (str, folded):
            for each in specimens:
                name = getattr(each, field)
                if spelled(wanted or "") in (spelled(name), spelled(PureWindowsPath(name).stem)):
                    return each.marks
    problem = "one is needed" if wanted is None else f"none has the ID {wanted[:60]!r}"
    names = ", ".join(each.name for each in specimens)
    raise FormatError(f"it holds {len(specimens)} specimens, and {problem}: {names[:200]}")
