"""NIfTI-1 and NIfTI-2, in one file that may be gzipped."""

import gzip
import logging
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from homolog.io.extras import require
from homolog.io.parsing import FormatError
from homolog.io.textures import Companions
from homolog.io.volumes.volume import RAS_TO_LPS, UNPLACED, Volume, check_sizes

_MILLIMETRES = {1: 1000.0, 3: 0.001}  # by the code of the unit
_SILENT = logging.Logger(__name__, logging.CRITICAL + 1)  # nibabel prints what it mends


def read_volume(path: Path, companions: Companions) -> Volume:
    nibabel = require("nibabel", "volumes", "reading NIfTI")
    with path.open("rb") as stream:
        packed = stream.read(2) == b"\x1f\x8b"  # whatever its name says
    faults = nibabel.spatialimages.HeaderDataError, nibabel.wrapstruct.WrapStructError
    try:
        with gzip.open(path) if packed else path.open("rb") as stream:
            second = nibabel.Nifti2Header.may_contain_header(stream.read(540))
            stream.seek(0)
            kind = nibabel.Nifti2Header if second else nibabel.Nifti1Header
            header = kind.from_fileobj(stream, check=False)
            header.check_fix(_SILENT, logging.ERROR)
            check_sizes(header.get_data_shape())
            voxels = np.asarray(header.data_from_fileobj(stream))
        matrix = _matrix(header, companions)
    except FormatError:
        raise
    except (*faults, ValueError, KeyError, EOFError, OSError, zlib.error) as error:
        raise FormatError("it is not a NIfTI volume, or is truncated or damaged") from error
    return Volume(np.moveaxis(voxels.reshape(*voxels.shape[:3], -1, order="F"), -1, 0), matrix)


def _matrix(header: Any, companions: Companions) -> np.ndarray:
    if header["sform_code"]:
        matrix = RAS_TO_LPS @ header.get_sform()
    elif header["qform_code"]:
        matrix = RAS_TO_LPS @ header.get_qform()
    else:
        companions.notes.append(UNPLACED)
        matrix = np.diag([*map(float, header["pixdim"][1:4]), 1.0])
    matrix[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1.0)
    return matrix
