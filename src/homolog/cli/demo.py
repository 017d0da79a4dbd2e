"""`homolog demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import homolog
from homolog.cli.display import note, say, say_verdict
from homolog.demo import BODIES, SCANS
from homolog.io.atomic import atomic_write
from homolog.shape import ShapeLike


def command(
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for the report and the shapes.")
    ] = Path("homolog-demo"),
) -> None:
    """Align scans, locate parts and match bodies that ship with homolog, and write a report."""
    from homolog.demo.frames import heap_of, write_frame
    from homolog.demo.parts import bracket, dented_scan
    from homolog.demo.views import views_around
    from homolog.report import (
        alignment_section,
        locate_section,
        match_section,
        registration_section,
        write_report,
    )

    _copy_shapes(output)
    note("they overlap in part", "aligning two scans")
    pose = homolog.register(*SCANS)
    say_verdict(pose.verdict, pose.reason)
    note("each in a pose of its own", "aligning eight views of a body")
    views = views_around(homolog.read(BODIES[0]), 8)[0]
    part = bracket()
    made: dict[str, ShapeLike] = {f"views/view_{n}.ply": view for n, view in enumerate(views)}
    made |= {"part.stl": part, "part_scan.ply": dented_scan(part)}
    for name, shape in made.items():
        if not (output / name).exists():
            homolog.write(output / name, shape)
    scene = homolog.align(views)
    say_verdict(scene.verdict, scene.reason)
    note("they lie in a heap, before a depth camera", "locating the copies of a part")
    if not (frame := output / "frames" / "frame_0.png").exists():
        write_frame(frame, heap_of(part)[0])
    copies = homolog.locate(part, frame)
    say_verdict(copies.verdict, copies.reason)
    note("they differ in build, pose and triangles", "matching two bodies")
    fit = homolog.match(*BODIES)
    say_verdict(fit.verdict, fit.reason)
    sections = (
        registration_section(pose, *SCANS, title="Two scans of a statue, aligned"),
        alignment_section(scene, title="Eight views of a body, aligned"),
        locate_section(copies, title="Five parts in a heap, located"),
        match_section(fit, title="Two bodies, matched"),
    )
    say(str(write_report(output / "report.html", *sections).resolve()))


def _copy_shapes(folder: Path) -> None:
    """Copies to try the other commands on. A file that is there already may be the user's."""
    for file in (*SCANS, *BODIES):
        if not (folder / file.name).exists():
            with atomic_write(folder / file.name) as stream:
                stream.write(file.read_bytes())
