"""The kinds of `homolog transfer`: each carries one kind of data over the map."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from homolog.cli.base import paths_in
from homolog.cli.mapping import map_outcome
from homolog.cli.outcome import Outcome
from homolog.cli.outputs import check_shape_output, holds
from homolog.cli.transfer import Transfer
from homolog.inputs.prepared import Prepared
from homolog.io.formats import FACE_COLUMNS, FORMATS, stem_of
from homolog.io.landmarks import (
    LANDMARK_SUFFIXES,
    SLICER_SUFFIXES,
    landmark_suffix,
    read_landmarks,
    write_landmarks,
)
from homolog.io.outputs import check_suffix
from homolog.io.values import VALUE_SUFFIXES, Values, read_values, write_values
from homolog.shape import InputError, Landmarks, Shape

if TYPE_CHECKING:
    from homolog.matching import Correspondence
    from homolog.matching.wrap import Wrapping
    from homolog.report import Section


class ShapeTransfer(Transfer):
    """Of something that the source's own file holds. The output is a shape."""

    def check_settings(self) -> None:
        super().check_settings()
        check_shape_output(self.output, *self._needs())

    def _needs(self) -> list[str]:
        return [] if self.part == "warp" else [self.part]

    def check_source(self, source: Prepared, target: Prepared | None = None) -> None:
        from homolog.matching.transfer import paint, texture, vertex_data

        checks = {
            "texture": paint.check_colored if self.keep_uv else paint.check_textured,
            "colors": paint.check_colored,
            "properties": vertex_data.check_has_properties,
        }
        if self.part in checks:
            checks[self.part](source.shape, source.name)
        if self.keep_uv and target:
            texture.check_kept_uv(target.shape, target.name)

    def default_suffix(self) -> str:
        suffix = (self.source if self.part == "warp" else self.target).suffix.lower()
        if self.part == "texture":
            return suffix if suffix in (".obj", ".gltf") else ".glb"
        return suffix if holds(self.target, self._needs()) else ".ply"

    def written_shape(self, source: Shape, target: Shape) -> Shape:
        if self.part == "texture" and target.faces is not None:
            return repainted(target)
        return {"warp": source, "properties": target}.get(self.part, replace(target, texture=None))

    def work(self, source: Prepared, target: Prepared) -> Outcome:
        from homolog.matching import transfer

        fit = self.match(source, target)
        if self.part == "texture":
            shape = transfer.transfer_texture(fit, keep_uv=self.keep_uv)
        elif self.part == "colors":
            shape = transfer.transfer_colors(fit, nearest=self.nearest)
        elif self.part == "properties":
            shape = transfer.transfer_properties(fit, nearest=self.nearest)
        else:
            shape = transfer.warp(fit)
        outcome = map_outcome(fit, painted=shape if self.part in ("texture", "colors") else None)
        if self.part != "warp":
            outcome.notes += _unshared(fit, target, self.nearest or self.part == "texture")
        if self.part == "texture" and shape.faces is None:
            outcome.notes.append(
                f"{target.name}: it has no faces, so it got the texture as colours"
            )
        outcome.write_shape(self.output, shape)
        return outcome


def _unshared(fit: Correspondence, target: Prepared, nearest: bool) -> list[str]:
    count = int((~fit.backward.shared & (fit.backward.nearest >= 0)).sum())
    got = "the nearest one's value" if nearest else "no value; --nearest fills them in"
    return [f"{target.name}: {count:,} vertices have no counterpart, and got {got}"] * (count > 0)


def repainted(shape: Shape) -> Shape:
    """A mesh as it will be with a new texture, to tell which files its output needs."""
    uv = np.zeros((len(np.asarray(shape.faces)), 3, 2)) if shape.uv is None else shape.uv
    return replace(shape, uv=uv, texture=np.zeros((1, 1, 4), np.uint8))


class RigTransfer(Transfer):
    def check_settings(self) -> None:
        super().check_settings()
        check_suffix(self.output, (".glb", ".gltf"), "a rigged character")

    def check_source(self, source: Prepared, target: Prepared | None = None) -> None:
        from homolog.matching.transfer.rig import check_riggable, rig_of

        rig_of(source.shape, source.name, self.rig, self.morphs)
        if target:
            check_riggable(target.shape, target.name)

    def default_suffix(self) -> str:
        return ".glb"

    def source_notes(self, source: Prepared) -> tuple[str, ...]:
        """What it holds besides its shape is just what is carried."""
        from homolog.io.document import UNREAD_NOTE

        return tuple(note for note in source.shape.notes if not note.startswith(UNREAD_NOTE))

    def work(self, source: Prepared, target: Prepared) -> Outcome:
        from homolog.matching.transfer import transfer_rig

        skin = self.wrap(source, target)
        rigged = transfer_rig(skin, skeleton=self.rig, morphs=self.morphs)
        outcome = map_outcome(skin.correspondence)
        outcome.notes += skin.notes
        outcome.section = lambda: _rig_section(skin, rigged)
        outcome.result |= {"supported": float(skin.supported.mean()), "covered": skin.covered}
        outcome.notes += [f"{target.name}: {note}" for note in rigged.notes]
        outcome.write_shape(self.output, rigged)
        return outcome


def _rig_section(skin: Wrapping, rigged: Shape) -> Section:
    from homolog.report.rig import rig_section

    return rig_section(skin, rigged)


class FileTransfer(Transfer):
    """Of something in a file of its own, which belongs to one source."""

    @property
    def file(self) -> Path:
        return next(paths_in([self.labels, self.values, self.landmarks]))

    def check_for_folder(self, many_sources: bool) -> None:
        super().check_for_folder(many_sources)
        if many_sources:
            raise InputError(
                f"{self.file}: it belongs to one shape; give that shape first and the folder second"
            )


class ValueTransfer(FileTransfer):
    """The output is a table, or the target with the columns as properties."""

    def _as_table(self) -> bool:
        return self.output.suffix.lower() in VALUE_SUFFIXES

    def check_settings(self) -> None:
        super().check_settings()
        if not self._as_table():
            check_shape_output(self.output, "properties")

    def _values(self, source: Prepared) -> Values:
        key = "values", self.file.absolute(), (labels := self.labels is not None), self.encoding
        return source.cached(
            key, lambda: read_values(self.file, source.shape, labels=labels, encoding=self.encoding)
        )

    def check_source(self, source: Prepared, target: Prepared | None = None) -> None:
        if self._values(source).per_face and not self._as_table():
            check_shape_output(self.output, FACE_COLUMNS)
        worded = any(column.dtype.kind == "U" for column in self._values(source).columns.values())
        if worded and not self._as_table() and not FORMATS[self.output.suffix.lower()].holds_text:
            raise InputError(
                f"{self.output}: this format cannot hold text labels; use .csv or .txt"
            )

    def default_suffix(self) -> str:
        return self.file.suffix.lower() if self.file.suffix.lower() in VALUE_SUFFIXES else ".txt"

    def written_shape(self, source: Shape, target: Shape) -> Shape | None:
        return None if self._as_table() else target

    def work(self, source: Prepared, target: Prepared) -> Outcome:
        from homolog.matching.transfer.vertex_data import with_columns

        fit, values = self.match(source, target), self._values(source)
        kind: Literal["labels", "smooth"] = "labels" if self.labels else "smooth"
        per: Literal["face", "vertex"] = "face" if values.per_face else "vertex"
        columns = {
            name: fit.transfer(column, kind, nearest=self.nearest, per=per)
            for name, column in values.columns.items()
        }
        outcome = map_outcome(fit)
        outcome.notes += [f"{self.file}: {note}" for note in values.notes]
        outcome.notes += _unshared(fit, target, self.nearest)
        if self._as_table():
            write_values(self.output, replace(values, columns=columns), target.shape)
        else:
            outcome.write_shape(self.output, with_columns(target.shape, columns, values.per_face))
        return outcome


class LandmarkTransfer(FileTransfer):
    def check_settings(self) -> None:
        super().check_settings()
        check_suffix(self.output, LANDMARK_SUFFIXES, "a landmark file")
        if self.templates and (self.stored_map or self.anchors):
            raise InputError("--map and --anchors belong to one template, not to several")

    def _marked(self, source: Prepared, target: Prepared | None) -> _Marked:
        from homolog.matching.transfer.pooling import paired

        def build() -> _Marked:
            given = read_landmarks(self.file, stem_of(Path(source.name)), encoding=self.encoding)
            shapes, sets = [source], [self.on_shape(given, self.file, source, target)]
            for path, file in zip(self.templates or (), (self.landmarks or ())[1:], strict=True):
                shapes.append(self.load(path))
                marks = read_landmarks(file, stem_of(path), encoding=self.encoding)
                sets.append(self.on_shape(marks, file, shapes[-1], target))
            origins = [file.name for file in (self.file, *(self.landmarks or ())[1:])]
            return _Marked(given, shapes, paired(sets, origins))

        files = tuple(path.absolute() for path in self.inputs())
        return source.cached(
            ("landmarks", files, self.model_space, self.max_distance, self.encoding), build
        )

    def check_source(self, source: Prepared, target: Prepared | None = None) -> None:
        self._marked(source, target)

    def default_suffix(self) -> str:
        return landmark_suffix(self.file)

    def work(self, source: Prepared, target: Prepared) -> Outcome:
        from homolog.matching.transfer.points import carry_landmarks
        from homolog.matching.transfer.pooling import pooled_landmarks, trusted

        given, shapes, sets = self._marked(source, target)
        fits = [self.match(shape, target) for shape in shapes]
        used = trusted([fit.verdict for fit in fits])
        estimates = [
            carry_landmarks(fits[n], sets[n], self.model_space, self.nearest) for n in used
        ]
        moved = pooled_landmarks(estimates, target.shape)
        declares_axes = self.output.name.lower().endswith(SLICER_SUFFIXES)
        written = moved.in_space(given.space) if given.space and declares_axes else moved
        write_landmarks(self.output, written)
        outcome = map_outcome(fits[used[0]], landmarks=(sets[used[0]], moved))
        outcome.notes += [f"{self.file}: {note}" for note in given.notes]
        outcome.notes += moved.notes
        confidence = np.asarray(moved.confidence)
        outcome.figures["lowest_landmark_confidence"] = float(
            confidence[moved.placed].min(initial=1)
        )
        rows = zip(written.names, written.points.tolist(), confidence.tolist(), strict=True)
        keys = ("name", "position", "confidence")
        outcome.result["landmarks"] = [dict(zip(keys, row, strict=True)) for row in rows]
        if self.templates:
            _add_agreement(outcome, moved, shapes, fits, used)
        marked = np.any([sets[n].placed for n in used], axis=0)
        lacking = f"{target.name}: it lacks the place of these, so they get none without --nearest"
        for text, rows in (
            (f"{self.file}: these have no position, and get none", ~marked),
            (lacking, marked & ~moved.placed),
        ):
            if names := [name for name, row in zip(moved.names, rows, strict=True) if row]:
                outcome.notes.append(f"{text}: {', '.join(names)[:400]}")
        return outcome


class _Marked(NamedTuple):
    given: Landmarks  # the first template's, as its file has them
    templates: list[Prepared]
    landmarks: list[Landmarks]  # in each template's axes, and in the first one's order


def _add_agreement(
    outcome: Outcome,
    marks: Landmarks,
    templates: list[Prepared],
    fits: list[Correspondence],
    used: list[int],
) -> None:
    spread = np.full(len(marks), np.nan) if marks.spread is None else marks.spread
    for entry, value in zip(outcome.result["landmarks"], spread.tolist(), strict=True):
        entry["spread"] = value
    if np.isfinite(spread).any():
        outcome.figures["largest_landmark_spread"] = float(np.nanmax(spread))
    outcome.result["templates"] = []
    for place, (template, fit) in enumerate(zip(templates, fits, strict=True)):
        entry = {"name": Path(template.name).name, "verdict": fit.verdict, "used": place in used}
        outcome.result["templates"].append(entry)
        if place not in used:
            outcome.notes.append(f"{template.name}: left out, since its map is {fit.verdict}")
