"""Check that a STEP or IGES file is whole, and find its unit. OpenCASCADE tells neither."""

import re

from homolog.io.parsing import FormatError
from homolog.shape import METRES

_TEXTS = re.compile(rb"'[^']*'|/\*.*?\*/", re.DOTALL)
_OTHER_FILE = re.compile(rb"DOCUMENT_FILE\s*\(\s*'([^']*\.ste?p)'", re.IGNORECASE)
_SI_LENGTH = re.compile(rb"SI_UNIT\((?:\*,)?(?:\.(\w+)\.|\$),\.METRE\.\)")
_CONVERTED = re.compile(rb"CONVERSION_BASED_UNIT\((?:[^,]*,)?,#(\d+)\)")
_MEASURE = re.compile(rb"MEASURE_WITH_UNIT\((?:\w+\()?([-+.\dE]+)\)?,#(\d+)\)")
_PREFIXES = {None: 1.0, b"KILO": 1e3, b"DECI": 0.1, b"CENTI": 0.01, b"MILLI": 1e-3, b"MICRO": 1e-6}
_IGES_UNITS = {1: 0.0254, 2: 1e-3, 4: 0.3048, 5: 1609.344, 6: 1.0, 7: 1e3, 8: 2.54e-5, 9: 1e-6}
_IGES_UNITS |= {10: 0.01, 11: 2.54e-8}
_IGES_FIELD = r"\s*(?:(\d+)H|([^{0}{1}]*)[{0}{1}])"


def step_metres(data: bytes, notes: list[str]) -> float:
    """The length of the file's unit."""
    if b"ISO-10303-21" not in data[:1000]:
        raise FormatError("not a STEP file: it does not start with 'ISO-10303-21'")
    if b"END-ISO-10303-21" not in data:
        raise FormatError("the file is truncated: it ends before 'END-ISO-10303-21'")
    if other := _OTHER_FILE.search(data):
        raise FormatError(
            f"its parts are in other files, such as {other[1].decode('latin-1')[:80]!r}; "
            "export the assembly as one file"
        )
    bare = _TEXTS.sub(b"", data).translate(None, b" \t\r\n").upper()
    entities = dict(re.findall(rb"#(\d+)=([^;]*);", bare))
    if lacking := set(re.findall(rb"#(\d+)", bare)) - entities.keys():
        raise FormatError(
            f"the file is damaged: it refers to #{min(lacking).decode()}, but lacks it"
        )
    units = [
        metres
        for listed in re.findall(rb"GLOBAL_UNIT_ASSIGNED_CONTEXT\(,*\(([^)]*)\)", bare)
        for number in re.findall(rb"\d+", listed)
        if (metres := _length_of(entities, number))
    ]
    if not units:
        notes.append("it declares no unit, so millimetres are assumed")
    elif max(units) > 1.001 * min(units):
        notes.append("its parts have different units, and are all given in the first")
    return units[0] if units else METRES["mm"]


def _length_of(entities: dict[bytes, bytes], number: bytes, depth: int = 0) -> float | None:
    """In metres, or None if that entity is no unit of length."""
    entity = entities.get(number, b"")
    if found := _SI_LENGTH.search(entity):
        return _PREFIXES.get(found[1])
    if depth < 4 and (found := _CONVERTED.search(entity)):
        measure = _MEASURE.search(entities.get(found[1], b""))
        if measure and (base := _length_of(entities, measure[2], depth + 1)):
            try:
                return float(measure[1]) * base if 0 < float(measure[1]) < 1e12 else None
            except ValueError:
                return None
    return None


def iges_metres(data: bytes, notes: list[str]) -> float:
    """The length of the file's unit."""
    lines = data.decode("latin-1").rstrip("\x1a\x00 \r\n").split("\n")
    sections = "".join(line[72:73] for line in lines)
    if not sections.startswith(("S", "G")) or "G" not in sections:
        raise FormatError("not an IGES file: its lines have no section letter in column 73")
    counts = re.findall(r"([DP]) *(\d+)", lines[-1][:32]) if sections.endswith("T") else []
    if not counts or any(sections.count(letter) < int(count) for letter, count in counts):
        raise FormatError("the file is truncated: it lacks some of its lines")
    fields = _global_fields("".join(line[:72] for line in lines if line[72:73] == "G"))
    flag, name = (*fields[13:15], "", "")[:2]
    by_name = METRES.get(name.lower().replace("inch", "in"))
    if metres := by_name if flag == "3" else _IGES_UNITS.get(int(flag) if flag.isdecimal() else 1):
        return metres
    raise FormatError(f"its unit is not known: {flag[:10]} {name[:20]!r}")


def _global_fields(text: str) -> list[str]:
    """The first two say what ends a field and the record. A text is its length, H, and itself."""
    comma = text[2] if text.startswith("1H") else ","
    pattern, fields, place = re.compile(_IGES_FIELD.format(re.escape(comma), ";")), list[str](), 0
    while len(fields) < 15 and (found := pattern.match(text, place)):
        length, place = int((found[1] or "0")[:9]), found.end()
        fields.append(text[place : place + length] if found[1] else found[2].strip())
        place = text.find(comma, place + length) + 1 or len(text) if found[1] else place
    return fields
