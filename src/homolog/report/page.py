"""A report as one HTML file. Every text from a user is escaped, and nothing is fetched."""

import json
import math
import os
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import quote

from homolog import __version__
from homolog.io.atomic import write_text
from homolog.report.content import (
    INSPECTION_COLORS,
    VERDICT_COLORS,
    Control,
    Listing,
    PageLink,
    Panel,
    Section,
    View,
)
from homolog.report.page_data import Keys, PageData
from homolog.stages import json_ready

_PAGE_TABLE_BYTES = 3_000_000
_MOST_NOTES = 20
_MOST_CHARACTERS = 500
_LONG_CELL = 40  # characters, from which a cell is a sentence that may wrap anywhere
_SCRIPTS = "panel camera raster scales marks steering view charts page".split()  # noqa: SIM905
_HELP = (
    '<p class="help"><span class="mouse">Drag to turn, with Shift to move. Click, then scroll to '
    'zoom. A double click resets.</span><span class="touch">Swipe sideways to turn. Two fingers '
    'move and zoom. A tap names a thing.</span><span class="keys">Arrows turn, with Shift they '
    "move. + and - zoom, 0 resets, Enter picks the middle.</span></p>"
)


def write_page(path: Path, sections: Sequence[Section]) -> None:
    panels = [panel for section in sections for panel in section.panels]
    data, tables = PageData(panels), sum(len(section.listings) for section in sections)
    parts = []
    for section in sections:
        keys = Keys()
        for panel in section.panels:
            data.add(panel, keys)
        parts.append(_section(section, keys, path.parent, _PAGE_TABLE_BYTES // max(tables, 1)))
    viewer = files(__package__) / "viewer"
    own = sorted({panel.script for panel in panels if isinstance(panel, View) and panel.script})
    page = Template((viewer / "page.html").read_text("utf-8")).substitute(
        title=_text(f"{sections[0].status}: {sections[0].title}"),
        style=(viewer / "page.css").read_text("utf-8"),
        sections="\n".join(parts),
        version=__version__,
        data=json.dumps(json_ready(data.to_dict())).replace("<", "\\u003c"),
        script="\n".join((viewer / f"{name}.js").read_text("utf-8") for name in (*_SCRIPTS, *own)),
    )
    write_text(path, page)


def _text(value: object) -> str:
    text = str(value)
    return escape(text if len(text) <= _MOST_CHARACTERS else text[:_MOST_CHARACTERS] + "…")


def _section(section: Section, keys: Keys, folder: Path, table_bytes: int) -> str:
    facts = (f"<div><dt>{_text(k)}</dt><dd>{_text(v)}</dd></div>" for k, v in section.facts.items())
    notes = section.notes[:_MOST_NOTES]
    if more := len(section.notes[_MOST_NOTES:]):
        notes.append(f"And {more:,} more notes.")
    parts = [
        f"<header>{_badges(section)}",
        f'<div><p class="reason">{_text(section.reason)}</p>',
        f"<h1>{_text(section.title)}</h1></div></header>",
        f"<dl>{''.join(facts)}</dl>",
        *(f'<p class="note">{_text(note)}</p>' for note in notes),
        f'<div class="panels">{"".join(_panel(panel, keys) for panel in section.panels)}</div>',
    ]
    controls = [control for panel in section.panels for control in panel.controls]
    options = [option for each in controls if each.name == "show" for option in each.options]
    parts += [_table(each, keys, options, folder, table_bytes) for each in section.listings]
    if section.matrix is not None:
        rows = (" ".join(f"{value!r:>24}" for value in row) for row in section.matrix.tolist())
        parts.append(f"<h2>{_text(section.matrix_title)}</h2><pre>" + "\n".join(rows) + "</pre>")
    return "<section>\n" + "\n".join(parts) + "\n</section>"


def _badges(section: Section) -> str:
    verdict, inspection = _text(section.verdict), ""
    if section.inspection:
        verdict, fill = (
            f"<small>measurement:</small> {verdict}",
            INSPECTION_COLORS[section.inspection],
        )
        inspection = f'<p class="inspection" style="--fill: {fill}">{section.inspection}</p>'
    return f'{inspection}<p class="verdict {_tone(section.verdict)}">{verdict}</p>'


def _tone(word: str) -> str:
    return {"pass": "good"}.get(word, word if word in VERDICT_COLORS else "failed")


def _panel(panel: Panel, keys: Keys) -> str:
    title = _text(panel.title)
    return "".join(
        [
            f'<figure><figcaption>{title}<button class="save">Save PNG</button></figcaption>',
            f'<p class="remark">{_text(panel.remark)}</p>',
            _controls(panel.controls),
            f'<div class="stage"><canvas role="img" aria-label="{title}"></canvas>',
            '<output class="reading"></output></div>',
            _legend(panel, keys),
            _HELP * isinstance(panel, View),
            "</figure>",
        ]
    )


def _legend(panel: Panel, keys: Keys) -> str:
    layers = {layer.name for layer in panel.layers} - {""} if isinstance(panel, View) else set()
    entries = []
    for name, color in panel.legend.items():
        key, text = keys[name], _text(name)
        box = f'<input type="checkbox" data-layer="{key}" checked aria-label="Show {text}">'
        button = f'<button type="button" data-key="{key}"><i style="background: {color}"></i>'
        entries.append(f"<li>{box * (name in layers)}{button}{text}</button></li>")
    if len(layers) > 2:
        entries.append(
            '<li><label><input type="checkbox" name="alone"> only the chosen one</label></li>'
        )
    return _form(f'<ul class="legend">{"".join(entries)}</ul>') if entries else ""


def _controls(controls: Sequence[Control]) -> str:
    reset = '<button type="reset">Reset</button>' * any(each.kind != "choice" for each in controls)
    fields = "".join(map(_control, controls))
    return _form(f'<div class="controls">{fields}{reset}</div>') if controls else ""


def _form(content: str) -> str:
    """Going Back must not restore a choice that the picture, which starts afresh, does not show."""
    return f'<form autocomplete="off">{content}</form>'


def _control(control: Control) -> str:
    name, (low, high) = f'name="{_text(control.name)}"', control.limits
    value = f'step="any" value="{_text(control.value)}"'
    if control.kind == "choice":
        options = (
            f'<option value="{_text(option)}"{" selected" * (option == control.value)}>'
            f"{_text(option)}</option>"
            for option in control.options
        )
        field = f"<select {name}>{''.join(options)}</select>"
    elif control.kind == "slider":
        field = f'<input {name} type="range" min="{low:g}" max="{high:g}" {value}><output></output>'
    else:
        field = f'<input {name} type="number" {value}>'
    return f"<label>{_text(control.label)} {field}</label>"


def _table(listing: Listing, keys: Keys, options: list[str], folder: Path, most_bytes: int) -> str:
    names = (name.replace("_", " ") for name in listing.columns)
    head = "".join(f"<th><button>{_text(name)}</button></th>" for name in names)
    rows: list[str] = []
    for row in listing.rows:
        name, link = str(row[0]), ""
        if name in keys or name in options:
            link = f' tabindex="0" data-key="{keys[name]}"'
            link += f' data-option="{_text(name)}"' * (name in options)
        cells = (_cell(*each, folder) for each in zip(listing.columns, row, strict=True))
        rows.append(f"<tr{link}>{''.join(cells)}</tr>")
        most_bytes -= len(rows[-1].encode(errors="backslashreplace"))
        if most_bytes < 0:
            break
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
    if len(rows) < len(listing.rows):
        table += f'<p class="note">The first {len(rows):,} of {len(listing.rows):,} rows.</p>'
    heading = f"<h2>{_text(listing.title)}</h2>" if listing.title else ""
    remark = f'<p class="remark">{_text(listing.remark)}</p>' if listing.remark else ""
    return f'{heading}{remark}<div class="listing">{table}</div>'


def _cell(column: str, value: object, folder: Path) -> str:
    if value is None or (isinstance(value, float) and not math.isfinite(value)):
        return "<td></td>"
    if isinstance(value, int | float):
        return f'<td class="number">{value:.9g}</td>'
    if isinstance(value, PageLink):
        address = quote(os.fsencode(Path(os.path.relpath(value.page, folder)).as_posix()))
        return f'<td><a href="./{address}">{_text(value.text)}</a></td>'
    if column in ("verdict", "result"):
        return f'<td class="{_tone(str(value))}"><b>{_text(value)}</b></td>'
    kind = ' class="long"' * (len(str(value)) > _LONG_CELL)
    return f"<td{kind}>{_text(value)}</td>"
