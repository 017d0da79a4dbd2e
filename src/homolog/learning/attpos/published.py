"""Read a checkpoint in the layout of AttPos's authors."""

from pathlib import Path

from torch import Tensor

from homolog.learning.attpos.network import AttPos, AttPosSettings
from homolog.learning.weights import read_renamed
from homolog.shape import InputError

FILES = {"lift": "l1.trained_model.pt", "head": "l2.trained_model.pt"}
ENCODER_FILE = "trained_model.pt"
# The authors count a layer's attention and its feed-forward part as two layers.
PARTS = {
    "query": (0, "1.to_q"),
    "key": (0, "1.to_k"),
    "value": (0, "1.to_v"),
    "output": (0, "1.to_out"),
    "attention_norm": (0, "0.2"),
    "expand": (1, "1.net.0.0"),
    "contract": (1, "1.net.3"),
    "closing_norm": (1, "0.2"),
}


def published_place(name: str) -> tuple[str, str]:
    """The authors' file and name for one of our tensors."""
    group, _, rest = name.partition(".")
    if group in FILES:
        return FILES[group], rest
    if group == "frequencies":
        return ENCODER_FILE, "rotary_pos_emb.inv_freq"
    layer, part, kind = rest.split(".")
    half, theirs = PARTS[part]
    return ENCODER_FILE, f"layers.{2 * int(layer) + half}.{theirs}.{kind}"


def read_published(folder: Path, settings: AttPosSettings) -> AttPos:
    if not folder.is_dir():
        raise InputError(f"{folder}: expected the folder with {ENCODER_FILE} and its two siblings")
    if (folder / "model" / ENCODER_FILE).is_file():
        folder = folder / "model"
    network = AttPos(settings)
    ours = network.state_dict()
    loaded: dict[str, Tensor] = {}
    places = {name: published_place(name) for name in ours}
    for file in (*FILES.values(), ENCODER_FILE):
        names = {name: theirs for name, (home, theirs) in places.items() if home == file}
        loaded |= read_renamed(folder / file, names, {name: ours[name] for name in names})
    network.load_state_dict(loaded)
    return network.eval()
