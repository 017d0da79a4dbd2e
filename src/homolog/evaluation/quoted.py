"""Figures printed in the two papers' supplements. They are quoted, never measured here."""

Figures = dict[str, dict[str, float]]

# AttPos's Table 2. A star marks further training on resampled points.
_FAUST = ("f1k", "f7k", "f1to7k")
_AGE = {
    "SRTT": (0.042, 0.051, 0.050),
    "SRTT*": (0.036, 0.044, 0.043),
    "AttPos": (0.014, 0.024, 0.029),
    "AttPos*": (0.013, 0.020, 0.022),
    "AttPos-SA": (0.015, 0.023, 0.027),
    "AttPos-SA*": (0.017, 0.022, 0.024),
}
# RGM's Table 1, whose headings for MIE and MAE are exchanged in print.
_SHAPENET = ("shapenet-clean", "shapenet-noise", "shapenet-partial")
_RECALL = {
    "RGM": (100.0, 98.19, 87.47),
    "RPM-Net": (96.56, 95.41, 49.37),
    "IDAM": (51.53, 55.81, 1.81),
    "DeepGMR": (99.79, 64.37, 0.28),
    "ICP": (85.56, 83.89, 9.12),
    "FGR": (100.0, 29.23, 5.08),
}
_ERROR_KEYS = ("mae_r", "mae_t", "mie_r", "mie_t", "ccd")
_ERRORS = {
    ("shapenet-noise", "RGM"): (0.143, 0.00122, 0.2810, 0.00257, 0.03995),
    ("shapenet-noise", "RPM-Net"): (0.429, 0.00363, 0.7936, 0.00775, 0.04111),
    ("shapenet-noise", "ICP"): (2.893, 0.02319, 5.8934, 0.05097, 0.05173),
    ("shapenet-partial", "RGM"): (0.887, 0.00791, 1.6236, 0.01696, 0.08201),
    ("shapenet-partial", "RPM-Net"): (2.917, 0.03698, 5.6309, 0.08199, 0.09150),
    ("shapenet-partial", "ICP"): (12.207, 0.13438, 23.8867, 0.29026, 0.11853),
}
# AttPos's Table 1, from a shorter training. It prints the same figures for softmax and entmax.
ATTPOS_ABLATION = {"f1k": 0.0880, "f1k-n": 0.0826, "synthetic": 0.0489}
# RGM's Table 2, for a partial pair: on a GTX 1080, but ICP and FGR on an i7-7700K.
_MILLISECONDS = {
    "RGM": 180.9,
    "RPM-Net": 78.6,
    "IDAM": 1.3,
    "DeepGMR": 50.5,
    "ICP": 24.6,
    "FGR": 41.0,
}


def quoted_figures(protocol: str) -> Figures:
    if protocol in _FAUST:
        return {name: {"age": row[_FAUST.index(protocol)]} for name, row in _AGE.items()}
    if protocol not in _SHAPENET:
        return {}
    return {
        name: dict(zip(_ERROR_KEYS, _ERRORS.get((protocol, name), ()), strict=False))
        | {"recall": row[_SHAPENET.index(protocol)]}
        | ({"seconds": _MILLISECONDS[name] / 1000} if protocol == "shapenet-partial" else {})
        for name, row in _RECALL.items()
    }
