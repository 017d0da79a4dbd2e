"""`homolog calibrate` hands a model to the calibration of its architecture."""

import pytest

from homolog.cli import main
from homolog.learning.calibration import write_calibration
from homolog.models import load_model


@pytest.mark.parametrize(
    ("name", "architecture"), [("match", "matcher"), ("register", "registrar")]
)
def test_a_copy_gets_the_calibration(tmp_path, monkeypatch, name, architecture):
    def calibrate(model, material, output, seed, share, **options):
        write_calibration(model, {"seed": seed, "share": share}, output)

    monkeypatch.setattr(f"homolog.learning.{architecture}.calibration.calibrate", calibrate)
    with pytest.raises(SystemExit, match="0"):
        main(["calibrate", name, "-o", f"{tmp_path}/m.onnx", "--share", "0.5", "--seed", "3"])
    copy = load_model(tmp_path / "m.onnx", name)
    assert (copy.architecture, copy.calibration) == (architecture, {"seed": 3, "share": 0.5})


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("rgm", "no verdict of its own"),
        ("match", "not changed in place"),
        ("match -o m.onnx --classical c.json", "is for a registrar"),
        ("match -o m.onnx --material absent", "absent: no such folder"),
    ],
)
def test_bad_input_is_refused(capsys, line, message):
    with pytest.raises(SystemExit, match="2"):
        main(["calibrate", *line.split()])
    assert message in capsys.readouterr().err
