"""Run every job on small shapes, so that each loop is compiled for the types that it will meet."""

import tempfile
from pathlib import Path

import numpy as np

import homolog
from homolog import matching, report
from homolog.demo import BODIES, SCANS
from homolog.demo.frames import heap_of, write_frame
from homolog.demo.parts import bracket, dented_scan
from homolog.demo.views import views_around
from homolog.matching.proposers.patches import from_patches
from homolog.registration import Problem, reduce_pair
from homolog.registration.walls import wall_poses


def rigid_jobs(folder: Path) -> None:
    scans, part = [homolog.read(file) for file in SCANS], bracket()
    pose = homolog.register(*scans)
    report.write_report(folder / "a.png", report.registration_section(pose, *scans))
    homolog.register(*(scan.vertices[::40] for scan in scans), method="classical", scale=True)
    # Only a part that is lost in a map is placed by the directions of walls.
    wall_poses(*reduce_pair(Problem(shapes=(homolog.prepare(part),) * 2)), 1)
    homolog.compare(*scans, init=pose.transform)
    homolog.compare(scans[1].vertices + 0.01, scans[1], aligned=True)
    homolog.deviation(*scans)
    homolog.compare(dented_scan(part), part, tolerance=0.1)
    scene = homolog.align(views_around(homolog.read(BODIES[0]), 4)[0])
    scene.merged(0.05), scene.mesh()
    write_frame(folder / "frame.png", heap_of(part)[0])
    homolog.locate(part, folder / "frame.png")
    homolog.locate(scans[0], scans[1].vertices[::4])


def deforming_jobs(folder: Path) -> None:
    source, target = (homolog.read(file) for file in BODIES)
    source.uv, source.texture = source.vertices[source.faces, :2] % 1, np.zeros((8, 8, 3), np.uint8)
    fit = homolog.match(source, target)
    homolog.transfer_texture(fit)
    report.write_report(folder / "a.html", report.match_section(fit))
    homolog.bake_texture(homolog.wrap(source, homolog.transfer_colors(fit), start=fit))
    # These proposers run only after a poor fit.
    patch = target.vertices[target.vertices[:, 1] > np.quantile(target.vertices[:, 1], 0.8)]
    from_patches(matching.reduce(patch, source, model=matching.load_matcher()), [])
    homolog.match(patch, source, method="classical")
    homolog.match(source.vertices[::8], target.vertices[::8], method="paper")


def rehearse() -> None:
    with tempfile.TemporaryDirectory() as folder:
        rigid_jobs(Path(folder))
        deforming_jobs(Path(folder))


if __name__ == "__main__":
    rehearse()
