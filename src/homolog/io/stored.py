"""What homolog's own files share: a header with their kind and the version of their format."""

import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from homolog.io.atomic import atomic_write
from homolog.shape import InputError, PathLike

_DAMAGE = (ValueError, LookupError, TypeError, EOFError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class StoredFormat:
    kind: str  # "map", "atlas"
    version: int

    def header(self, **entries: Any) -> dict[str, Any]:
        return {"format": f"homolog {self.kind}", "format_version": self.version, **entries}

    def check(self, header: Mapping[str, Any], path: PathLike) -> None:
        """Refuse a newer release's file. One that other programs wrote may state no version."""
        version = header.get("format_version", 1)
        if not isinstance(version, int) or version > self.version:
            raise InputError(f"{path}: {self.kind} format {version} needs a newer homolog")

    def save(self, path: PathLike, entries: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
        """An .npz file, with the header as JSON in the array "header"."""
        header = np.array(json.dumps(self.header(**entries)))
        with atomic_write(path) as stream:
            np.savez(stream, allow_pickle=False, header=header, **arrays)

    @contextmanager
    def opened(self, path: PathLike) -> Iterator[tuple[dict[str, Any], Any]]:
        """The header and the arrays of such a file. What the block misses in them is its fault."""
        try:
            with np.load(path, allow_pickle=False) as arrays:
                header = json.loads(str(arrays["header"]))
                if header["format"] != f"homolog {self.kind}":
                    raise KeyError("format")
                self.check(header, path)
                yield header, arrays
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"{path}: cannot read it: {error.strerror or error}") from error
        except _DAMAGE as error:
            article = "an" if self.kind[0] in "aeiou" else "a"
            raise InputError(
                f"{path}: not {article} {self.kind} that homolog saved, or a damaged one"
            ) from error
