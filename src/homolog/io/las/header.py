"""A LAS header's grid and its coordinate system, as each version of the format wants them."""

import copy
import struct
from typing import Any

import numpy as np

from homolog.io import crs as systems
from homolog.io.extras import require

FIRST_EXTENDED_FORMAT = 6  # from here on, formats need LAS 1.4 and declare their system as WKT
_PROJECTION = "LASF_Projection"
_WKT, _KEYS = 2112, 34735  # the records' numbers
# GeoTIFF's keys, and the codes that they take.
_MODEL, _GEODETIC, _PROJECTED, _UNIT, _VERTICAL, _VERTICAL_UNIT = 1024, 2048, 3072, 3076, 4096, 4099
_IS_PROJECTED, _IS_GEOGRAPHIC, _IS_GEOCENTRIC = 1, 2, 3
_EPSG_CODES = range(1024, 32767)
_LARGEST = 2**31 - 1


def require_laspy() -> Any:
    return require("laspy", "las", "LAS or LAZ")


def own_header(header: Any) -> Any:
    """A copy to change, or a new header."""
    header = copy.deepcopy(header) or require_laspy().LasHeader(point_format=6, version="1.4")
    # A COPC file's index describes where its points were, and how they were ordered.
    _remove(header, [record for record in _records(header) if record.user_id == "copc"])
    return header


def choose_grid(header: Any, vertices: np.ndarray, scales: np.ndarray | None = None) -> None:
    """LAS stores scaled integers. Keep the header's grid if the points are on it."""

    def on_grid(values: np.ndarray, offset: float, scale: float) -> bool:
        with np.errstate(all="ignore"):
            steps = (values - offset) / scale
            return bool(
                np.abs(steps).max() < _LARGEST and np.abs(steps - steps.round()).max() < 1e-4
            )

    for offsets in (header.offsets, vertices[0]):
        if all(map(on_grid, vertices.T, offsets, header.scales)):
            header.offsets = offsets.copy()
            return
    set_grid(header, vertices, scales)


def set_grid(header: Any, vertices: np.ndarray, scales: np.ndarray | None) -> None:
    """Steps of `scales` if those reach all vertices, or else the finest that do."""
    low, high = np.array([(column.min(), column.max()) for column in vertices.T]).T
    finest = 10.0 ** np.ceil(np.log10(max((high - low).max(), 1e-20) / _LARGEST))
    header.scales = np.full(3, finest) if scales is None else np.maximum(scales, finest)
    header.offsets = ((low + high) / 2 / header.scales).round() * header.scales


def in_frame_of(header: Any, target_header: Any) -> Any:
    """The header for points that were moved into another LAS file's coordinate system."""
    projection = [] if target_header is None else _projection(target_header)
    if not projection:
        return header
    header = own_header(header)
    _remove(header, _projection(header))
    header.vlrs.extend(projection)
    header.global_encoding.wkt = target_header.global_encoding.wkt
    return header


def declared_system(header: Any) -> str | None:
    """As WKT. If there are records of both kinds, the header's flag says which counts."""
    wkt, keys = _record(header, _WKT), _record(header, _KEYS)
    text = (wkt or b"").strip(b"\0").decode(errors="replace")
    if text and (header.global_encoding.wkt or not keys):
        return text
    return (_keys_as_wkt(keys) if keys else None) or text or None


def settle_system(header: Any, wkt: str | None) -> None:
    """Declare `wkt`, or else the header's own system, in a kind of record that its version has."""
    laspy, own = require_laspy(), declared_system(header)
    known = systems.parsed(own) if own else None
    if wkt and (known is None or known != systems.parsed(wkt)):
        _remove(header, _projection(header))
        own = wkt
    has_keys = bool(_record(header, _KEYS)) and not (
        header.global_encoding.wkt and _record(header, _WKT)
    )
    if header.point_format.id < FIRST_EXTENDED_FORMAT and (has_keys or not own):
        header.global_encoding.wkt = False
        return
    if own and header.version.minor < 4 and (keys := _wkt_as_keys(own)):
        _remove(header, _projection(header))
        header.vlrs.append(laspy.VLR(_PROJECTION, _KEYS, "GeoTIFF keys", keys))
        header.global_encoding.wkt = False
        return
    if header.version.minor < 4:
        header.version = laspy.header.Version(1, 4)
    text = _record(header, _WKT) if not has_keys else None
    _remove(header, _projection(header))
    if own:
        header.vlrs.append(laspy.VLR(_PROJECTION, _WKT, "OGC WKT", text or _first_wkt(own)))
    header.global_encoding.wkt = True


def _records(header: Any) -> list[Any]:
    return [*header.vlrs, *(header.evlrs or ())]


def _projection(header: Any) -> list[Any]:
    return [record for record in _records(header) if record.user_id == _PROJECTION]


def _record(header: Any, number: int) -> bytes | None:
    found = (record for record in _projection(header) if record.record_id == number)
    return next((record.record_data_bytes() for record in found), None)


def _remove(header: Any, unwanted: list[Any]) -> None:
    for records in (header.vlrs, header.evlrs or []):
        records[:] = [record for record in records if not any(record is u for u in unwanted)]


def _first_wkt(wkt: str) -> bytes:
    """LAS 1.4 names the first version of WKT, which cannot say all that the second can."""
    crs, pyproj = systems.parsed(wkt), systems.require_pyproj()
    try:
        text = wkt if crs is None else crs.to_wkt("WKT1_GDAL")
    except pyproj.exceptions.CRSError:
        text = wkt
    return text.encode() + b"\0"


def _keys_as_wkt(record: bytes) -> str | None:
    """A system that has no EPSG code is taken as a local one, in its unit."""
    entries = np.frombuffer(record, "<u2", len(record) // 8 * 4).reshape(-1, 4)[1:].tolist()
    keys = {key: value for key, place, _, value in entries if not place}
    coded = {
        key: systems.parsed(f"EPSG:{code}") for key, code in keys.items() if code in _EPSG_CODES
    }
    across, model = coded.get(_PROJECTED), keys.get(_MODEL)
    if across is None and model in (_IS_GEOGRAPHIC, _IS_GEOCENTRIC):
        across = coded.get(_GEODETIC) or systems.parsed(
            "EPSG:4326" if model == _IS_GEOGRAPHIC else ""
        )
    if across is None and (unit := _unit(keys.get(_UNIT))):
        across = systems.parsed(f'LOCAL_CS["unnamed",{unit},AXIS["X",EAST],AXIS["Y",NORTH]]')
    if across is None:
        return None
    up = coded.get(_VERTICAL)
    up = up if up is not None and up.is_vertical else None
    # Files often pair a vertical system in metres with a key that says feet. The key holds.
    if unit := _unit(keys.get(_VERTICAL_UNIT)):
        name, datum = (up.name, up.datum.name) if up else ("unknown", "unknown")
        keyed = systems.parsed(f'VERT_CS["{name}",VERT_DATUM["{datum}",2005],{unit}]')
        implied = (up or across).axis_info[-1].unit_conversion_factor
        up = (
            up if np.isclose(keyed.axis_info[0].unit_conversion_factor, implied, 1e-9, 0) else keyed
        )
    if up is None or len(across.axis_info) > 2:
        return across.to_wkt()
    both = systems.parsed(
        f'COMPOUNDCRS["{across.name} + {up.name}",{across.to_wkt()},{up.to_wkt()}]'
    )
    return (both or across).to_wkt()


def _unit(code: int | None) -> str | None:
    """The WKT of the unit of length that has this EPSG code."""
    if code is None:
        return None
    units = systems.require_pyproj().database.get_units_map("EPSG", "linear").values()
    return next((f'UNIT["{u.name}",{u.conv_factor!r}]' for u in units if u.code == str(code)), None)


def _wkt_as_keys(wkt: str) -> bytes | None:
    """None unless all its parts have EPSG codes."""
    crs = systems.parsed(wkt)
    across, up = (None, None) if crs is None else systems.parts(crs)
    if across is None or not across.is_projected:
        return None
    keys = {_MODEL: _IS_PROJECTED, _PROJECTED: across.to_epsg()}
    keys |= {} if up is None else {_VERTICAL: up.to_epsg()}
    if not all(code in _EPSG_CODES for key, code in keys.items() if key != _MODEL):
        return None
    words = [
        1,
        1,
        0,
        len(keys),
        *(word for key, code in keys.items() for word in (key, 0, 1, code)),
    ]
    return struct.pack(f"<{len(words)}H", *words)
