"""Fill a dataclass from a table of a recipe or a model file, refusing what does not fit."""

import math
from dataclasses import MISSING, fields, is_dataclass
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from homolog.shape import InputError


def fill(kind: Any, table: Any, name: str) -> Any:
    """An instance of the dataclass `kind`. `name` is the table's, for messages."""
    if not isinstance(table, dict):
        raise InputError(f"{name} must be a table, not {table!r}")
    hints = get_type_hints(kind)
    known = [field.name for field in fields(kind)]
    for key in table:
        if key not in known:
            raise InputError(f"unknown key {name}.{key}; [{name}] takes {', '.join(known)}")
    for field in fields(kind):
        if field.name not in table and field.default is field.default_factory is MISSING:
            raise InputError(f"{name}.{field.name} is missing")
    return kind(**{key: _typed(hints[key], value, f"{name}.{key}") for key, value in table.items()})


def require(condition: bool, message: str) -> None:
    """For a settings class's `__post_init__`."""
    if not condition:
        raise InputError(message)


def require_positive(settings: Any, table: str, *keys: str) -> None:
    for key in keys:
        require(getattr(settings, key) > 0, f"{table}.{key} must be above 0")


def _typed(hint: Any, value: Any, name: str) -> Any:
    origin, arguments = get_origin(hint), get_args(hint)
    if is_dataclass(hint):
        return fill(hint, value, name)
    if origin in (Union, UnionType):
        for option in arguments[1:]:
            try:
                return _typed(option, value, name)
            except InputError:
                continue
        return _typed(arguments[0], value, name)
    if origin is Literal:
        choices = ", ".join(map(str, arguments))
        require(value in arguments, f"{name} must be one of {choices}, not {value!r}")
        return value
    if origin in (tuple, list):
        require(isinstance(value, list | tuple), f"{name} must be a list, not {value!r}")
        if origin is list or arguments[-1] is Ellipsis:
            arguments = arguments[:1] * len(value)
        require(len(value) == len(arguments), f"{name} must have {len(arguments)} entries")
        return origin(_typed(*pair, name) for pair in zip(arguments, value, strict=True))
    if origin is dict:
        require(isinstance(value, dict), f"{name} must be a table, not {value!r}")
        return {key: _typed(arguments[1], item, f"{name}.{key}") for key, item in value.items()}
    if hint is float and type(value) in (int, float):
        require(math.isfinite(value), f"{name} must be finite")
        return float(value)
    require(type(value) is hint, f"{name} must be of type {hint.__name__}, not {value!r}")
    return value
