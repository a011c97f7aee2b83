"""The demo that `make demo` runs."""

import re
import subprocess

import numpy as np
import pytest
from harness import EXAMPLES
from xla_bundle import Bundle


def test_demo_trains_and_its_bundle_agrees(tmp_path):
    printed = subprocess.check_output([EXAMPLES / "demo.sh", tmp_path / "demo"], text=True)
    losses = [float(loss) for loss in re.findall(r"loss = (\S+)", printed)]
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < losses[0] / 5
    outputs = Bundle(tmp_path / "demo").call("train", {"steps": np.int32(1000)})
    assert outputs["loss"] == pytest.approx(losses[0], rel=1e-2)
