"""A model whose files are missing or damaged is refused."""

import shutil

import numpy as np
import pytest
import statelift
from harness import command

DATA = "variables/variables.data-00000-of-00001"

DAMAGES = {
    "missing": lambda path: path.unlink(),
    "empty": lambda path: path.write_bytes(b""),
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:10]),
    "inverted": lambda path: path.write_bytes(bytes(255 - byte for byte in path.read_bytes())),
}


def test_missing_model(tmp_path):
    with pytest.raises(statelift.Error, match="absent"):
        statelift.load(tmp_path / "absent")
    assert "absent" in command("inspect", tmp_path / "absent", status=1).stderr


@pytest.mark.parametrize("damage", DAMAGES)
@pytest.mark.parametrize("file", ["saved_model.pb", "variables/variables.index", DATA])
def test_damaged_file(ledger, tmp_path, file, damage):
    model = shutil.copytree(ledger, tmp_path / "model")
    DAMAGES[damage](model / file)
    done = command("run", model, "--signature", "add", "--input", "x=[1, 2, 3]", status=1)
    assert done.stderr.startswith("error: ")
    assert not done.stdout


def test_checksum_is_verified_at_a_tensors_first_use(ledger, tmp_path):
    data = shutil.copytree(ledger, tmp_path / "model") / DATA
    good, bad = np.int32([7, 8]).tobytes(), np.int32([7, 9]).tobytes()
    data.write_bytes(data.read_bytes().replace(good, bad))
    model = statelift.load(tmp_path / "model")
    assert model.signatures["add"](x=[0, 0, 0])["sum"] == 6
    with pytest.raises(statelift.Error, match="checksum"):
        model.variables["unused"]
