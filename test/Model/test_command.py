"""`statelift inspect` and `statelift run`, and the demo."""

import json
import os
import pty
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import Bundle, assert_same, command

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_inspect_as_json(ledger):
    facts = json.loads(command("inspect", ledger, "--json").stdout)
    [cluster] = facts["signatures"]["add"].pop("split")
    assert (cluster["op"], cluster["updates"]) == ("cluster", ["calls", "total"])
    assert facts["signatures"]["add"] == {
        "inputs": {"x": {"dtype": "float32", "shape": [3]}},
        "outputs": {"sum": {"dtype": "float32", "shape": []}},
        "reads": ["calls", "scale", "total"],
        "writes": ["calls", "total"],
        "problem": None,
    }
    reset = facts["signatures"]["reset"]
    assert (reset["reads"], reset["writes"]) == (["calls"], ["total"])
    assert facts["signatures"]["repeat"]["inputs"]["row"]["shape"] == [None]
    assert set(facts["variables"]) == {"calls", "scale", "total", "unused"}


def test_inspect_as_text(ledger):
    lines = command("inspect", ledger).stdout.splitlines()
    assert "signature add" in lines
    assert "  writes  calls, total" in lines
    assert "  total: float32[3] (total_name)" in lines


def test_steps_carry_the_state(ledger):
    done = command("run", ledger, "--signature", "add", "--input", "x=[1, 0, 1]", "--steps", 3)
    sums = re.findall(r"step \d  sum = (\S+)", done.stdout)
    assert list(map(float, sums)) == [10, 14, 18]


def test_the_profile_names_the_nodes(ledger):
    flags = ["--signature", "add", "--input", "x=[1, 0, 1]", "--steps", 7, "--profile"]
    assert re.search(r"% +7 .*node 'Sum'", command("run", ledger, *flags).stdout)


def test_a_long_run_shows_progress_on_a_terminal(ledger):
    screen, terminal = pty.openpty()
    arguments = ["statelift", "run", ledger, "--signature", "reset", "--steps", str(10**12)]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL, stderr=terminal) as process:
        os.close(terminal)
        shown = b""
        while b"left" not in shown:
            shown += os.read(screen, 1000)
        process.kill()
    os.close(screen)
    assert re.search(rb"\.{30} \d+/1000000000000, \d+ s left", shown)


def test_inputs_and_outputs_in_files(ledger, tmp_path):
    np.savez_compressed(tmp_path / "in.npz", row=[9.0], times=2)
    np.save(tmp_path / "row.npy", np.float32([1, 3]))
    files = ["--inputs", tmp_path / "in.npz", "--outputs", tmp_path / "out.npz"]
    override = ["--input", f"row={tmp_path / 'row.npy'}"]
    command("run", ledger, "--signature", "repeat", *files, *override)
    with np.load(tmp_path / "out.npz") as outputs:
        assert_same(outputs, {"y": np.float32([2, 6, 2, 6])})


def test_mlir_model_with_one_signature(tmp_path):
    path = tmp_path / "square.mlir"
    path.write_text("""
        func.func @square(%x: tensor<?xi32>) -> tensor<?xi32> {
          %y = "tf.Mul"(%x, %x) : (tensor<?xi32>, tensor<?xi32>) -> tensor<?xi32>
          return %y : tensor<?xi32>
        }""")
    assert command("run", path, "--input", "arg0=[2, -3]").stdout == "result0 = [4, 9]\n"


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        ([], 1, "several signatures"),
        (["--signature", "nope"], 1, "no signature 'nope'"),
        (["--signature", "add"], 1, "needs the input 'x'"),
        (["--signature", "add", "--input", "x=[1, 2]"], 1, "must be float32[3]"),
        (["--signature", "add", "--input", "x=[1, "], 1, "the input 'x'"),
        (["--signature", "add", "--input", "x=absent.npy"], 1, "absent.npy"),
        (["--input", "x"], 2, "NAME=VALUE"),
        (["--input", "x=1", "--input", "x=2"], 2, "given twice"),
        (["--steps", "0"], 2, "--steps"),
        (["--threads", "0"], 2, "--threads"),
        (["--unheard-of"], 2, "--unheard-of"),
    ],
)
def test_exit_status_of_run(ledger, flags, status, message):
    assert message in command("run", ledger, *flags, status=status).stderr


def test_demo_trains_and_its_bundle_agrees(tmp_path):
    printed = subprocess.check_output([EXAMPLES / "demo.sh", tmp_path / "demo"], text=True)
    losses = [float(loss) for loss in re.findall(r"loss = (\S+)", printed)]
    assert losses == sorted(losses, reverse=True)
    assert losses[-1] < losses[0] / 5
    outputs = Bundle(tmp_path / "demo").call("train", {"steps": np.int32(1000)})
    assert outputs["loss"] == pytest.approx(losses[0], rel=1e-2)
