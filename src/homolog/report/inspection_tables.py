"""A comparison's figures, regions and features, as rows and as marks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from homolog.geometry.mesh import unit
from homolog.geometry.neighbours import build_tree, nearest
from homolog.geometry.rigid import moved
from homolog.geometry.scatter import some_rows
from homolog.registration.compare.result import band_text, length_text, volume_text
from homolog.report.content import Listing, Marks

if TYPE_CHECKING:
    from homolog.registration.compare import Comparison, Region

_SAMPLES = 100_000  # of the scan, whose nearest tells which way a region faces


def is_survey(found: Comparison) -> bool:
    return found.level_of_detection is not None or found.earthworks is not None


def facts_of(found: Comparison) -> dict[str, str]:
    facts = {"Unit": found.unit or "as in the files"}
    if found.tolerance:
        facts["Tolerance"] = band_text(found.tolerance, found.unit)
    if found.verdict == "failed":
        return facts
    if found.earthworks:
        facts["Cut"] = volume_text(found.earthworks.cut, found.unit)
        facts["Fill"] = volume_text(found.earthworks.fill, found.unit)
        facts["Net volume"] = volume_text(found.earthworks.net, found.unit, signed=True)
    if found.tolerance:
        facts["Points within" if found.counted[1] is None else "Area within"] = (
            f"{found.within_tolerance:.2%}"
        )
    names = {"mean": "Mean", "rms": "RMS", "min": "Lowest", "p5": "5% below", "p50": "Median"}
    names |= {"p95": "5% above", "max": "Highest"}
    facts |= {name: found.figure(key) for key, name in names.items()}
    facts["Noise"] = length_text(found.noise, None)
    if found.level_of_detection is not None:
        facts["Level of detection"] = length_text(
            np.median(found.level_of_detection[found.on_part]), None
        )
    on = int(found.on_part.sum())
    return facts | {
        "Coverage": f"{found.coverage:.0%}",
        (
            "Points compared" if is_survey(found) else "Points on the part"
        ): f"{on:,} of {len(found.on_part):,}",
        "Alignment": found.alignment,
    }


def region_marks(found: Comparison, frame: np.ndarray) -> Marks:
    places = np.reshape([each.position for each in found.regions], (-1, 3)) * found.scales
    readings = [
        f"{_kind(each, found)} of {length_text(each.depth, found.unit, True)}"
        for each in found.regions
    ]
    measured = found.measurement
    known = np.flatnonzero(
        np.isfinite(measured.directions).all(axis=1) & measured.directions.any(axis=1)
    )
    rows = known[some_rows(len(known), _SAMPLES)]
    tree = build_tree(measured.points[rows])
    directions = measured.directions[rows[tree.order[nearest(tree, places, np.inf)[0]]]]
    names = [str(number) for number in range(1, len(places) + 1)]
    return Marks(names, moved(places, frame), readings, unit(directions @ frame[:3, :3].T))


def _kind(region: Region, found: Comparison) -> str:
    if is_survey(found) and region.kind == "deviation":
        return "fill" if region.depth > 0 else "cut"
    return region.kind


def feature_marks(found: Comparison, frame: np.ndarray) -> Marks:
    places = moved(np.array([each.position for each in found.features]) * found.scales, frame)
    readings = [
        "not seen"
        if each.offset is None
        else f"offset {length_text(each.offset, found.unit)}"
        if each.measured is None
        else f"diameter {each.measured:.{found.length_digits}f}"
        for each in found.features
    ]
    return Marks(_feature_names(found), places, readings)


def _feature_names(found: Comparison) -> list[str]:
    counts, names = Counter[str](), []
    for each in found.features:
        counts[each.kind] += 1
        names.append(f"{each.kind} {counts[each.kind]}")
    return names


def region_listing(found: Comparison) -> Listing:
    units = [f" ({found.unit}{power})" if found.unit else "" for power in ("", "²", "³")]
    depth = "change" if is_survey(found) else "depth"
    columns = [
        "region",
        "kind",
        f"{depth}{units[0]}",
        f"area{units[1]}",
        f"volume{units[2]}",
        "x",
        "y",
        "z",
    ]
    rows: list[list[object]] = [
        [
            number,
            _kind(each, found),
            *(float(f"{v:.3g}") for v in (each.depth, each.area, each.volume)),
            *found.rounded(each.position),
        ]
        for number, each in enumerate(found.regions, 1)
    ]
    return Listing(columns, rows, "Ground that changed" if is_survey(found) else "Faults")


def feature_listings(found: Comparison) -> Iterator[Listing]:
    """One table of the bores and bosses, and one of the planes."""
    in_unit = f" ({found.unit})" if found.unit else ""
    tables = {
        "Bores and bosses": ("nominal", "measured", "uncertainty", "offset"),
        "Planes": ("offset", "flatness"),
    }
    for title, names in tables.items():
        rows: list[list[object]] = [
            [
                own,
                *found.rounded(each.position),
                "yes" if each.seen else "no",
                *(_rounded(getattr(each, name), found.length_digits) for name in names),
            ]
            for own, each in zip(_feature_names(found), found.features, strict=True)
            if (each.kind == "plane") == (title == "Planes")
        ]
        if rows:
            yield Listing(
                ["feature", "x", "y", "z", "seen", *(n + in_unit for n in names)], rows, title
            )


def _rounded(value: float | None, digits: int) -> float | None:
    return value and round(value, digits) + 0.0
