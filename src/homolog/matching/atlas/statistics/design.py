"""What a study knows of each specimen, as columns of numbers."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from homolog.shape import InputError

SIZE = "size"

# A value for each specimen, in their order or by their names; or "size".
Variable: TypeAlias = Iterable[Any] | Mapping[str, Any] | str
Covariates: TypeAlias = Mapping[str, Variable] | Variable | None


class Term(NamedTuple):
    name: str
    values: np.ndarray  # (k,) numbers with NaN, or names of groups with "", where there is none
    notes: tuple[str, ...] = ()

    @property
    def is_numeric(self) -> bool:
        return self.values.dtype.kind == "f"

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.values) if self.is_numeric else self.values != ""

    def columns(self, rows: np.ndarray) -> np.ndarray:
        """The numbers themselves, or a column of 0 and 1 for each group."""
        values = self.values[rows, None]
        return values if self.is_numeric else (values == np.unique(values)).astype(float)


def term_of(
    given: Variable, name: str, names: Sequence[str], sizes: np.ndarray, groups: bool = False
) -> Term:
    """Numbers stay numbers, unless they are to stand for `groups`."""
    notes: tuple[str, ...] = ()
    if isinstance(given, str) and given == SIZE and not groups:
        return Term("log size", np.log(sizes))
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise InputError(f"{name}: expected a value for each specimen, not {given!r}")
    if (by_name := _by_name(given, names)) is not None:
        if strangers := [str(key) for key in by_name if key not in names]:
            notes = (f"{name}: no specimen is called {listed(strangers)}",)
        given = [by_name.get(each) for each in names]
    values: list[Any] = [None if _is_missing(each) else each for each in given]
    if len(values) != len(names) or any(np.ndim(each) for each in values):
        raise InputError(f"{name}: expected one value for each of the {len(names)} specimens")
    if groups or not all(each is None or isinstance(each, Real) for each in values):
        return Term(name, np.array(["" if each is None else str(each) for each in values]), notes)
    return Term(name, np.array(values, float), notes)


def covariate_terms(given: Covariates, names: Sequence[str], sizes: np.ndarray) -> list[Term]:
    """One variable, or a dict or a table of several."""
    if given is None:
        return []
    items = getattr(given, "items", None)
    several = dict(items()) if items else None
    if several is None or not all(map(_is_variable, several.values())):
        several = {"the covariate": given}
    return [term_of(values, str(name), names, sizes) for name, values in several.items()]


def listed(names: Sequence[str], most: int = 8) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")


def _by_name(given: Any, names: Sequence[str]) -> dict[Any, Any] | None:
    """A mapping, or a column of pandas whose rows are named after specimens."""
    entries = dict(given.items()) if hasattr(given, "items") else {}
    return entries if isinstance(given, Mapping) or any(key in names for key in entries) else None


def _is_variable(value: Any) -> bool:
    return value == SIZE if isinstance(value, str) else np.iterable(value)


def _is_missing(value: Any) -> bool:
    return str(value) == "<NA>" or value is None or (isinstance(value, Real) and value != value)
