"""Draw the README's picture from the demo shapes: python tools/make_overview.py"""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import homolog
from homolog.demo import BODIES, SCANS
from homolog.demo.views import views_around
from homolog.geometry.mesh import vertex_normals
from homolog.report import Section, comparison_section, match_section, registration_section
from homolog.report.alignment import alignment_section
from homolog.report.atlas import atlas_section
from homolog.report.content import View
from homolog.report.render import render
from homolog.report.wrapping import wrap_section

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "overview.png"


def swollen(body: homolog.Shape, centres: np.ndarray, heights: np.ndarray, width: float):
    """A copy of the body with a bump or a dent at each of those vertices."""
    gaps = np.linalg.norm(body.vertices[:, None] - body.vertices[centres], axis=2)
    lift = np.exp(-((gaps / width) ** 2)) @ heights
    normals = vertex_normals(body.vertices, body.faces)
    return homolog.Shape(body.vertices + lift[:, None] * normals, body.faces)


def sections() -> dict[str, Section]:
    rng, body = np.random.default_rng(0), homolog.read(BODIES[0])
    size, count = np.ptp(body.vertices, axis=0).max(), len(body.vertices)
    heights = 0.006 * size * np.resize([1, -1], 10)
    scan = swollen(body, rng.integers(count, size=10), heights, 0.04 * size)
    found = homolog.compare(scan, body, tolerance=0.002 * size, aligned=True)
    centres = rng.integers(count, size=6)
    specimens = [swollen(body, centres, size * rng.normal(0, 0.006, 6), size / 9) for _ in range(6)]
    return {
        "register": registration_section(homolog.register(*SCANS), *SCANS),
        "compare": comparison_section(found, scan, body),
        "align": alignment_section(homolog.align(views_around(body, 8)[0])),
        "match": match_section(homolog.match(*BODIES)),
        "wrap": wrap_section(homolog.wrap(*BODIES)),
        "atlas": atlas_section(homolog.atlas(specimens)),
    }


# For each job, which of its report's views to show, and under what caption.
SHOWN = {
    "register": {0: "two scans", 1: "aligned"},
    "compare": {0: "deviation from a model"},
    "align": {0: "eight scans, merged"},
    "match": {0: "one shape", 1: "the same points on another"},
    "wrap": {1: "a template, laid onto a scan"},
    "atlas": {1: "where a population varies"},
}


def main() -> None:
    figure = Figure((12, 6.8), 100, layout="constrained")
    cells = figure.subfigures(2, 3, width_ratios=(2, 1, 1)).flat
    for cell, (job, section) in zip(cells, sections().items(), strict=True):
        cell.suptitle(job, family="monospace", weight="bold", size=17)
        views = [panel for panel in section.panels if isinstance(panel, View)]
        slots = cell.subplots(1, len(SHOWN[job]), squeeze=False)[0]
        for axes, (number, caption) in zip(slots, SHOWN[job].items(), strict=True):
            axes.imshow(render(views[number], 800))
            axes.set(xticks=[], yticks=[], frame_on=False)
            axes.set_xlabel(caption, size=13)
    figure.savefig(PICTURE)


if __name__ == "__main__":
    main()
