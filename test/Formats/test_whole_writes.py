"""Every file and folder is written whole or not at all."""

import io
import os
import shutil
import stat
import subprocess
import time

import numpy as np
import pytest
import statelift
from harness import MODELS, command, contents_of

SIZE = 1 << 20
# Each way to write, as the verb, its flag, and a name for the target.
WRITERS = [
    ("run", "--save-state", "state.safetensors"),
    ("run", "--save-state", "state.npz"),
    ("run", "--outputs", "outputs.npz"),
    ("run", "--save-model", "model"),
    ("compile", "-o", "bundle"),
]
every_writer = pytest.mark.parametrize(("verb", "flag", "name"), WRITERS)


@pytest.fixture(scope="module")
def counter(tmp_path_factory):
    """Its state and its output each take 4 MiB."""
    model, folder = statelift.load(MODELS / "counts"), tmp_path_factory.mktemp("counter") / "model"
    model.variables["counts"] = np.zeros(SIZE, np.float32)
    model.save(folder)
    return folder


def in_shell(script, *arguments, prefix=()):
    """Runs the script with a call of statelift as its arguments."""
    line = [*prefix, "sh", "-c", script, "sh", "statelift", *map(str, arguments)]
    return subprocess.run(line, capture_output=True)


@every_writer
def test_a_limit_on_file_size_leaves_what_was_there(counter, tmp_path, verb, flag, name):
    arguments = [verb, counter, flag, tmp_path / name]
    command(*arguments)
    before = contents_of(tmp_path)
    done = in_shell('ulimit -f 2000; exec "$@"', *arguments)
    assert done.returncode == 1
    assert f"cannot write '{tmp_path / name}".encode() in done.stderr
    assert contents_of(tmp_path) == before


def with_small_disk(folder, script, *arguments):
    prefix = ["unshare", "--map-root-user", "--mount"]
    mount = f"mount -t tmpfs -o size=6m none '{folder}'"
    if not shutil.which("unshare") or in_shell(mount, prefix=prefix).returncode:
        pytest.skip("this system lets no process mount a file system of its own")
    return in_shell(f"{mount} && cd '{folder}' && {script}", *arguments, prefix=prefix)


@every_writer
def test_a_full_disk_leaves_what_was_there(counter, tmp_path, verb, flag, name):
    sums = "find . -type f -exec cksum {} + | sort | cksum"
    script = f'"$@" >&2 && {sums} && ! "$@" >&2 && {sums}'
    done = with_small_disk(tmp_path, script, verb, counter, flag, name)
    before, after = done.stdout.splitlines()
    assert before == after
    assert b"No space left" in done.stderr


def test_a_mount_point_is_refused_with_the_remedy(counter, tmp_path):
    done = with_small_disk(tmp_path, '"$@"', "run", counter, "--save-model", tmp_path)
    assert b"name a folder inside it" in done.stderr


@pytest.mark.parametrize(("flag", "name"), [(flag, name) for _, flag, name in WRITERS[:4:3]])
def test_a_kill_leaves_the_old_or_the_new(counter, tmp_path, flag, name):
    target = tmp_path / name
    command("run", counter, flag, target)
    for delay in [0, 0.001, 0.002, 0.004, 0.008]:
        before = set(tmp_path.iterdir())
        line = ["statelift", "run", counter, "--steps", "2", flag, target]
        with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
            # The checks before the first step create temporary files too, but leave them empty.
            while process.poll() is None and not any(
                draft.is_file() or (draft / "saved_model.pb").exists()
                for draft in set(tmp_path.iterdir()) - before
            ):
                pass
            time.sleep(delay)
            process.kill()
        model = statelift.load(target if target.is_dir() else counter)
        if target.is_file():
            model.load_state(target)
        assert np.unique(model.variables["counts"]).tolist() in ([1], [2])


@every_writer
def test_links_and_permissions_are_kept(counter, tmp_path, verb, flag, name):
    link, real = tmp_path / name, tmp_path / "real"
    link.symlink_to("real")
    command(verb, counter, flag, link)
    made = [real, *real.rglob("*")]
    for path in made:
        path.chmod(0o710)
    command(verb, counter, flag, link)
    assert link.is_symlink()
    assert {stat.S_IMODE(path.stat().st_mode) for path in made} == {0o710}
    assert set(tmp_path.iterdir()) == {link, real}


@every_writer
def test_a_target_that_cannot_be_written_fails_at_once(counter, tmp_path, verb, flag, name):
    (tmp_path / "file").touch()
    steps = ["--steps", 10**9] if verb == "run" else []
    done = command(verb, counter, flag, tmp_path / "file" / name, *steps, status=1)
    assert "Not a directory" in done.stderr


def test_a_pipe_is_written_to_and_not_replaced(counter, tmp_path):
    os.mkfifo(tmp_path / "pipe.npz")
    with subprocess.Popen(["statelift", "run", counter, "--outputs", tmp_path / "pipe.npz"]):
        received = (tmp_path / "pipe.npz").read_bytes()
    assert np.load(io.BytesIO(received))["counts"].sum() == SIZE
    assert (tmp_path / "pipe.npz").is_fifo()


def test_a_file_behind_standard_output_is_not_replaced(counter, tmp_path):
    log = tmp_path / "log"
    log.write_text("earlier\n")
    done = in_shell(f"\"$@\" >> '{log}'", "run", counter, "--outputs", "/dev/stdout")
    assert done.returncode == 0
    assert log.read_bytes().startswith(b"earlier\n")
    assert log.stat().st_size > 4 * SIZE


def test_a_shell_that_stands_in_the_folder_sees_the_new_files(counter, tmp_path):
    folder = shutil.copytree(counter, tmp_path / "model")
    done = in_shell(f'cd \'{folder}\' && "$@" && "$@"', "run", ".", "--save-model", ".")
    assert done.returncode == 0, done.stderr
    assert statelift.load(folder).variables["counts"][0] == 2
    assert list(tmp_path.iterdir()) == [folder]
