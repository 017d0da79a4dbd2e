"""Which files of a downloaded set are its shapes."""

from contextlib import suppress
from itertools import product
from pathlib import Path

from homolog.evaluation.files import visible
from homolog.io.listing import list_shapes
from homolog.shape import InputError

ARRAY_SUFFIXES = (".npz", ".mat", ".npy")
_SET_SUFFIXES = (".mat", ".vert")  # shapes that only data sets come in
_ANY_TEXT = (".txt", ".csv", ".tsv")
_TRUTH_SUFFIXES = (".vts", ".map", ".tri")
_TRUTH_NAMES = ("maps.npz", "pairs.txt", "test_pairs.txt", "PAIRS_list")
# Where downloads keep their shapes, if not at the top.
_FOLDERS = ("off", "mat", "obj", "shapes", "vtx_5k", "training/registrations", "registrations")


def shape_files(path: Path, split: str = "train") -> tuple[list[Path], list[str], bool]:
    """A set's shapes, notes on the files that are not used, and whether it has splits."""
    if path.is_file():
        return [path], [], False
    patterns = (f"*/{split}/", f"{split}/*/", f"{split}/", "", *_FOLDERS, "*/")
    # Text is more often a list or a read-me, so it is taken only where no other shapes are.
    for passed_over, pattern in product((_ANY_TEXT, ()), patterns):
        folders = sorted(path.glob(pattern)) if pattern else [path]
        found = [_in_folder(f) for f in folders if f == path or not f.name.startswith(".")]
        files = [file for shapes, _ in found for file in shapes]
        if any(file.suffix.lower() not in passed_over for file in files):
            notes = [note for _, some in found for note in some]
            return files, notes, split in pattern.split("/")
    raise InputError(f"{path}: holds no shapes; see the layouts in docs/evaluation.md")


def _in_folder(folder: Path) -> tuple[list[Path], list[str]]:
    files = visible(folder)
    shapes = {file for file in files if file.suffix.lower() in _SET_SUFFIXES}
    stems = {file.stem for file in files}
    truths = {file for file in files if _is_truth(file, stems)}
    notes: list[str] = []
    with suppress(InputError):  # it holds none that `read` takes
        listed, notes = list_shapes(folder, None, [*shapes, *truths])
        shapes.update(listed)
    return [file for file in files if file in shapes], notes


def _is_truth(file: Path, stems: set[str]) -> bool:
    if file.suffix == ".txt" and pair_named(file, stems):
        return True
    return file.suffix.lower() in _TRUTH_SUFFIXES or file.name.startswith(_TRUTH_NAMES)


def pair_named(file: Path, names: set[str]) -> tuple[str, str] | None:
    """The two shapes of a map file `A_B`."""
    words = file.stem.split("_")
    pairs = (("_".join(words[:gap]), "_".join(words[gap:])) for gap in range(1, len(words)))
    return next((pair for pair in pairs if names.issuperset(pair)), None)
