"""Settle everything about a folder run that can be known before any work."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any
from uuid import uuid4

from homolog.cli.folders.item import Item
from homolog.cli.folders.journal import NAME, Fingerprints
from homolog.cli.jobs.base import PairJob, check_output_folder
from homolog.io.listing import list_shapes
from homolog.io.outputs import check_outputs, folded
from homolog.parallel import per_process
from homolog.shape import InputError

SUMMARY = "summary.csv"


@dataclass
class Batch:
    title: str
    out: Path
    items: list[Item]
    notes: list[str]


def plan_batch(
    job: PairJob,
    source: Path,
    target: Path,
    *,
    suffix: str | None = None,
    pattern: str | None = None,
    reports: Sequence[Path] = (),
) -> Batch:
    """One of `source` and `target` is a folder, and `job.output` is the folder to write to."""
    many_sources = source.is_dir()
    folder, template = (source, target) if many_sources else (target, source)
    out = _output_folder(job, folder, template)
    job.check_for_folder(many_sources)
    files, left_out = list_shapes(folder, pattern, job.inputs())
    prepared = job.load(template)
    jobs = []
    for file in files:
        pair = (file, template) if many_sources else (template, file)
        jobs.append(job.for_item(out, file.stem, suffix or job.default_suffix(*pair)))
    for example in {item.outputs()[0].suffix: item for item in jobs}.values():
        example.check_settings()
    _check_names(files, jobs)
    inputs = {*prepared.shape.files, *files, *(path for item in jobs for path in item.inputs())}
    outputs = [path for item in jobs for path in item.outputs()]
    check_outputs([*outputs, out / SUMMARY, out / NAME, *reports], inputs)

    fingerprints = Fingerprints()
    shared = [*prepared.shape.files, *(path for path in job.inputs() if not path.is_dir())]
    revision, load_key = fingerprints.of_files(shared), uuid4().hex
    items = [
        Item(
            _anchored(item),
            file.absolute(),
            template.absolute(),
            many_sources,
            load_key,
            fingerprints.of_job(item, many_sources, revision),
        )
        for file, item in zip(files, jobs, strict=True)
    ]
    per_process(load_key, lambda: prepared)
    if not many_sources:
        jobs[0].check_source(prepared)
    notes = [f"{template}: {note}" for note in prepared.shape.notes] + left_out
    return Batch(f"{source.absolute().name} → {target.absolute().name}", out, items, notes)


def _output_folder(job: PairJob, folder: Path, template: Path) -> Path:
    if template.is_dir():
        raise InputError(f"{folder} and {template}: only one of the two may be a folder")
    out = job.output
    if out is None:
        raise InputError(f"{folder}: a folder of shapes needs a folder for the results: add -o OUT")
    check_output_folder(out)
    if out.exists() and out.samefile(folder):
        raise InputError(
            f"{out}: the results cannot go among the shapes, where a later run would take them "
            f"as input; choose another folder, such as {out / 'results'}"
        )
    return out


def _check_names(files: list[Path], jobs: list[PairJob]) -> None:
    owners = {SUMMARY: "the summary"}
    for file, job in zip(files, jobs, strict=True):
        for output in job.outputs():
            owner = owners.setdefault(folded(output.name), file.name)
            if owner != file.name:
                raise InputError(
                    f"{file}: its output {output.name} would clash with that of {owner}; "
                    "rename it, or choose the files with --pattern"
                )


def _anchored(job: PairJob) -> PairJob:
    """With absolute paths, since a cluster's workers have working folders of their own."""
    values = {field.name: getattr(job, field.name) for field in fields(job)}
    paths: dict[str, Any] = {k: v.absolute() for k, v in values.items() if isinstance(v, Path)}
    return replace(job, **paths)
