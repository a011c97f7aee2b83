"""What `statelift run` leaves on disk, above all when something fails."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import statelift
from harness import MODELS, command

ENDLESS = ["--steps", 10**15]


@pytest.fixture
def counter():
    return MODELS / "counter"


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(counter, *flags, setup=":", **options):
    """The shell runs `setup` first."""
    script = f'{setup}; exec statelift run "$@"'
    arguments = ["bash", "-c", script, "bash", *map(str, [counter, *flags])]
    return subprocess.run(arguments, stderr=subprocess.PIPE, text=True, timeout=60, **options)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("state", ["state.npz", "state.safetensors"])
def test_a_run_goes_on_from_the_last(counter, state):
    command("run", counter, "--steps", 3, "--save-state", state)
    flags = ["--load-state", state, "--save-state", state, "--save-model", "trained"]
    assert command("run", counter, *flags).stdout == "calls = 4\n"
    assert command("run", counter, *flags).stdout == "calls = 5\n"
    assert command("run", "trained").stdout == "calls = 6\n"


@pytest.mark.parametrize(
    ("flag", "path"),
    [
        ("--save-state", "state.txt"),
        ("--save-state", "absent/state.npz"),
        ("--save-model", "papers"),
        ("--save-model", "papers/thesis.txt"),
        ("--outputs", "absent/outputs.npz"),
        ("--outputs", "papers"),
        ("--trace", "absent/trace.json"),
        ("--load-state", "absent.npz"),
    ],
)
def test_a_bad_path_fails_before_the_first_step(counter, tmp_path, flag, path):
    (tmp_path / "papers").mkdir()
    (tmp_path / "papers/thesis.txt").write_text("years of work")
    before = contents(tmp_path)
    done = command("run", counter, flag, path, status=1)
    assert path in done.stderr
    assert not done.stdout
    assert contents(tmp_path) == before


def test_a_failed_step_leaves_the_earlier_files(counter, tmp_path):
    flags = ["--save-state", "s.npz", "--save-model", "m", "--outputs", "o.npz"]
    command("run", counter, *flags)
    before = contents(tmp_path)
    done = command("run", counter, "--signature", "fails_at_three", "--steps", 9, *flags, status=1)
    assert done.stderr.startswith("error: step 3: ")
    assert contents(tmp_path) == before


def test_outputs_that_cannot_be_written_lose_nothing_else(counter):
    flags = ["--outputs", "o.npz", "--save-state", "s.npz", "--trace", "t.json"]
    done = command("run", counter, "--signature", "unwritable", *flags, status=1)
    assert "'text'" in done.stderr
    assert sorted(map(str, Path().iterdir())) == ["s.npz", "t.json"]
    assert np.load("s.npz")["calls"] == 1


def test_each_file_that_does_not_fit_is_named_and_left_as_it_was(counter):
    flags = ["--save-state", "s.npz", "--save-model", "m", "--outputs", "o.npz"]
    command("run", counter, *flags)
    done = run(counter, "--steps", 2, *flags, setup="ulimit -f 4", stdout=subprocess.DEVNULL)
    assert (done.returncode, done.stderr.count("error: cannot write")) == (1, 2)
    assert (np.load("o.npz")["calls"], np.load("s.npz")["calls"]) == (2, 1)
    assert statelift.load("m").variables["calls"] == 1
    assert sorted(map(str, Path().iterdir())) == ["m", "o.npz", "s.npz"]


@pytest.fixture(params=["full", "closed", "unread"])
def broken_stdout(request):
    """Provides the options of `run` that break standard output."""
    reader, writer = os.pipe()
    os.close(reader)
    with Path("/dev/full").open("w") as full, os.fdopen(writer, "w") as unread:
        yield {
            "full": {"stdout": full},
            "closed": {"setup": "exec >&-"},
            "unread": {"stdout": unread},
        }[request.param]


def test_a_broken_stdout_is_an_error_that_loses_no_state(counter, broken_stdout):
    done = run(counter, "--steps", 50, "--save-state", "s.npz", **broken_stdout)
    assert (done.returncode, done.stderr) == (1, "error: cannot write to standard output\n")
    assert np.load("s.npz")["calls"] == 50


def test_a_run_with_nothing_to_save_stops_when_nobody_reads_it(counter, broken_stdout):
    assert run(counter, *ENDLESS, **broken_stdout).returncode == 1
