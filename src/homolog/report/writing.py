"""Write sections as a page or a picture."""

import os
from pathlib import Path

from homolog.io.outputs import check_suffix
from homolog.report.content import Section
from homolog.shape import InputError

REPORT_SUFFIXES = (".html", ".htm", ".png")


def write_report(path: str | os.PathLike[str], *sections: Section) -> Path:
    """Write one page that needs no other file or, under a name in .png, one picture."""
    path = Path(path)
    check_suffix(path, REPORT_SUFFIXES, "a report")
    if not sections or not all(isinstance(section, Section) for section in sections):
        raise InputError(
            f"{path}: a report needs sections; make them with registration_section or match_section"
        )
    if path.suffix.lower() == ".png":
        from homolog.report.figure import write_figure

        write_figure(path, sections)
    else:
        from homolog.report.page import write_page

        write_page(path, sections)
    return path
