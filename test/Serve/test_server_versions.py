"""A folder of numbered versions, and how the server starts."""

import re
import shutil
import socket
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import statelift
from harness import MODELS, command
from server import SERVICE, serving, wait_until

FREE_PORTS = "--port", 0, "--grpc-port", 0
WEIGHTS = "variables/variables.data-00000-of-00001"


def write_version(folder, number, damage=lambda version: None):
    """The version multiplies by its number."""
    model = statelift.load(SERVICE)
    model.variables["scale"] = number
    model.save(folder / "new")
    damage(folder / "new")
    (folder / "new").rename(folder / str(number))


def scale_of(server, session=None):
    return server.call("", [1], session)[0]


def states_of(server):
    versions = server.ask("GET", "")[1]["model_version_status"]
    return [(int(each["version"]), each["state"]) for each in versions]


def test_a_new_version_drops_no_request_and_sessions_stay_on_theirs(tmp_path):
    write_version(tmp_path, 9)
    with serving(tmp_path, "--poll", 0.05) as server, ThreadPoolExecutor(2) as pool:
        old, done = server.new_session(), threading.Event()

        def keep_calling():
            seen = [scale_of(server)]
            while not done.wait(0.002) and seen[-1] == 9:
                seen.append(scale_of(server))
            return seen[-1]

        clients = [pool.submit(keep_calling) for _ in range(2)]
        try:
            write_version(tmp_path, 10)
            assert [client.result(60) for client in clients] == [10, 10]
        finally:
            done.set()
        assert (scale_of(server, old), scale_of(server, server.new_session())) == (9, 10)
        assert states_of(server) == [(10, "AVAILABLE"), (9, "AVAILABLE")]
        assert server.ask("POST", "/versions/9:predict", {"inputs": [1]})[1] == {"outputs": [9]}
        assert server.ask("POST", "/versions/10:predict", {"inputs": [1]}, old)[0] == 404

        server.ask("DELETE", f"/sessions/{old}")
        assert states_of(server) == [(10, "AVAILABLE")]
        assert server.ask("POST", "/versions/9:predict", {"inputs": [1]})[0] == 404

        shutil.rmtree(tmp_path / "10")
        wait_until(lambda: scale_of(server) == 9)


def cut(file):
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])


def flip_scale(file):
    file.write_bytes(file.read_bytes().replace(b"\0\0\x80\x40", b"\0\0\x80\x41"))


def test_a_damaged_or_half_copied_version_leaves_the_old_one_serving(tmp_path):
    write_version(tmp_path, 1)
    write_version(tmp_path, 2, lambda version: cut(version / "saved_model.pb"))
    with serving(tmp_path, "--poll", 0.05) as server:
        write_version(tmp_path, 3, lambda version: cut(version / WEIGHTS))
        write_version(tmp_path, 4, lambda version: flip_scale(version / WEIGHTS))
        write_version(tmp_path, 5, lambda version: shutil.rmtree(version / "variables"))
        write_version(tmp_path, 6, lambda version: (version / "assets/words.txt").unlink())
        (tmp_path / "7").mkdir()
        wait_until(lambda: len(states_of(server)) == 6 or scale_of(server) != 1)
        assert states_of(server) == [(1, "AVAILABLE")] + [(n, "END") for n in range(2, 7)]
        assert (scale_of(server), server.metric("statelift_failed_versions")) == (1, 5)
        assert server.log().count("is not served") == 5

        shutil.copy(SERVICE / "assets/words.txt", tmp_path / "6/assets")
        wait_until(lambda: scale_of(server) == 6)


def test_a_vocabulary_is_read_at_the_load_whatever_the_warm_up_requests_use(tmp_path):
    def write(number, change_words):
        def damage(version):
            (version / "assets.extra").mkdir()
            (version / "assets.extra/tf_serving_warmup_requests").touch()
            change_words(version / "assets/words.txt")

        write_version(tmp_path, number, damage)

    write(1, Path.touch)
    write(2, Path.unlink)
    write(3, lambda words: words.write_text(""))
    write(4, lambda words: words.write_text("a\na\n"))
    with serving(tmp_path) as server:
        assert states_of(server) == [(1, "AVAILABLE"), (2, "END"), (3, "END"), (4, "END")]
        shutil.rmtree(tmp_path / "1")
        assert server.call("pairs", {"point": [[0, 0]], "tag": ["one"]})["id"] == [1]


def test_a_version_is_loaded_again_only_if_its_contents_change(tmp_path):
    write_version(tmp_path, 1)
    with serving(tmp_path, "--poll", 0.02) as server:
        old = server.new_session()
        assert server.call("add", 7) == 7
        weights = (tmp_path / "1" / WEIGHTS).read_bytes()
        (tmp_path / "1/variables").rename(tmp_path / "aside")
        wait_until(lambda: states_of(server) == [(1, "AVAILABLE"), (1, "END")])
        (tmp_path / "aside" / Path(WEIGHTS).name).write_bytes(weights)
        (tmp_path / "aside").rename(tmp_path / "1/variables")
        wait_until(lambda: states_of(server) == [(1, "AVAILABLE")])
        time.sleep(0.3)
        assert server.call("add", 0) == 7

        model = statelift.load(SERVICE)
        model.variables["scale"] = 5
        model.save(tmp_path / "1")
        wait_until(lambda: scale_of(server) == 5)
        assert (scale_of(server, old), states_of(server)) == (1, [(1, "AVAILABLE")])


def test_a_version_is_compiled_before_it_takes_requests(monkeypatch):
    monkeypatch.setenv("STATELIFT_LOG_COMPILES", "1")
    with serving() as server:
        at_start = server.log()
        assert at_start.count("\n") > 1
        for size in 1, 2, 50:
            assert server.call("", [1] * size) == [2] * size
        assert server.log() == at_start
    with serving(SERVICE, "--timeout", 0.01) as server:
        assert server.log().count("\n") == at_start.count("\n")


def test_the_name_is_the_folders(tmp_path):
    folder = shutil.copytree(MODELS / "number", tmp_path / "my model")
    arguments = map(str, ["statelift", "serve", f"{folder}/", *FREE_PORTS])
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as process:
        line = process.stderr.readline()
        process.terminate()
    assert "/v1/models/my_model/metadata" in line


@pytest.mark.parametrize("flag", ["--port", "--grpc-port"])
def test_a_port_that_is_taken_is_an_error(flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        ports = {"--port": 0, "--grpc-port": 0, flag: taken.getsockname()[1]}
        done = command("serve", SERVICE, *(f"{k}={v}" for k, v in ports.items()), status=1)
    assert re.fullmatch(f"error: cannot listen on port .*; choose another {flag}\n", done.stderr)


def test_what_cannot_be_served_is_an_error_at_the_start(tmp_path):
    def refusal(*arguments, status=1):
        return command("serve", *arguments, *FREE_PORTS, status=status).stderr

    assert "there is no model at" in refusal(tmp_path / "absent")
    write_version(tmp_path, 1, lambda version: cut(version / WEIGHTS))
    assert "error: no version in" in refusal(tmp_path)
    assert "cannot write" in refusal(MODELS / "number", "--save-state", tmp_path / "a/state.npz")
    assert "not a number from" in refusal(SERVICE, "--timeout", "nan", status=2)
    assert "only letters" in refusal(SERVICE, "--name", "a/b", status=2)


def test_the_other_commands_do_not_load_the_server():
    loaded = subprocess.check_output(["ldd", shutil.which("statelift")], text=True)
    assert "libstatelift.so" in loaded
    assert "grpc" not in loaded
