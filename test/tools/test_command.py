"""The commands' flags, help and exit status."""

import os
import pty
import re
import shutil
import subprocess

import numpy as np
import pytest
import statelift
from harness import EXAMPLES, assert_same, command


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
        (["--precision", "int8"], 2, "bfloat16"),
        (["--steps", "1e3"], 2, "'1e3' is not a count"),
        (["--unheard-of"], 2, "--unheard-of"),
        (["--save-state", ""], 2, "the path is empty"),
        (["--input", "x=[1,", "2]"], 2, "'2]' follows no flag"),
        (["--save-state", "a.npz", "--outputs", "./a.npz"], 2, "given to --save-state too"),
        (["--load-state", "a.npz", "--outputs", "a.npz"], 2, "given to --load-state too"),
    ],
)
def test_exit_status_of_run(ledger, flags, status, message):
    assert message in command("run", ledger, *flags, status=status).stderr


@pytest.mark.parametrize(
    ("arguments", "status", "meant"),
    [
        ("rnu MODEL", 2, "run"),
        ("inpsect MODEL --json", 2, "inspect"),
        ("--verison", 2, "--version"),
        ("run --sginature add MODEL", 2, "--signature"),
        ("run MODEL --save_state=a.npz", 2, "--save-state"),
        ("run MODEL --output a.npz", 2, "--outputs"),
        ("compile MODEL --ouptut a", 2, "--output"),
        ("run MODEL --signature rest", 1, "reset"),
        ("run MODEL --signature repeat --input time=1", 1, "times"),
        ("inspect MODEL --tags serving", 1, "serve"),
    ],
)
def test_did_you_mean(ledger, arguments, status, meant):
    arguments = [ledger if word == "MODEL" else word for word in arguments.split()]
    assert f"did you mean '{meant}'?" in command(*arguments, status=status).stderr


def test_nothing_is_suggested_for_a_name_that_is_far_from_all():
    message = command("train", status=2).stderr
    assert "no command 'train'; the commands are 'inspect', 'run', 'compile'" in message


def test_no_arguments_show_the_help():
    assert command(status=2).stderr == command("--help").stdout


def test_help_works_as_a_command():
    assert command("help", "run").stdout == command("run", "--help").stdout


@pytest.mark.parametrize("program", ["statelift", "statelift-opt"])
def test_version_and_wrong_usage(program):
    version = subprocess.check_output([program, "--version"], text=True)
    assert version == f"{program} {statelift.__version__}\n"
    assert subprocess.run([program, "--unheard-of"], capture_output=True).returncode == 2


@pytest.mark.parametrize(
    "program",
    ["statelift", "statelift inspect", "statelift run", "statelift compile", "statelift-opt"],
)
def test_the_examples_in_the_help_run(program, tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    text = subprocess.check_output([*program.split(), "--help"], text=True)
    examples = text.split("Examples:\n")[1].split("\n\n")[0].splitlines()
    assert len(examples) >= 2
    for example in examples:
        assert example.startswith(f"  {program} ")
        subprocess.run(example, shell=True, cwd=tmp_path, check=True)


def test_the_ops_that_the_import_rewrites_are_listed():
    done = subprocess.run(["statelift-opt", "--list-imported-ops"], capture_output=True, text=True)
    listed = set(done.stdout.split())
    assert {"TensorArrayV3", "ApplyAdam", "Switch", "HashTable", "BatchFunction"} <= listed
    assert not {"TensorArrayV2", "MatMul", "FIFOQueueV2"} & listed
