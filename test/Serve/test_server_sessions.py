"""Sessions: their order, their isolation, their state files and their end."""

import contextlib
import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import statelift
from server import FOREVER, SERVICE, answer_of, serving, wait_until


@pytest.fixture(scope="module")
def server():
    with serving(SERVICE, "--replica", "east-1") as server:
        yield server


def test_each_session_has_its_own_state_from_the_load(server):
    shared = server.call("add", 1000)

    def count(step):
        session = server.new_session()
        return [server.call("add", step, session) for _ in range(20)]

    with ThreadPoolExecutor(8) as pool:
        totals = list(pool.map(count, range(1, 9)))
    assert totals == [[*range(step, 21 * step, step)] for step in range(1, 9)]
    assert server.call("add", 0) == shared


def test_an_unknown_or_ended_session_is_never_a_new_state(server):
    session, shared = server.new_session(), server.call("add", 0)
    assert re.fullmatch(r"east-1\.[0-9a-f]{32}", session)
    assert server.ask("DELETE", f"/sessions/{session}") == (200, {})
    for unknown in session, "", "east-1." + "0" * 32:
        assert answer_of(server.start("add", 1, unknown))[0] == 404
    assert server.ask("DELETE", f"/sessions/{session}")[0] == 404
    assert server.call("add", 0) == shared


def test_a_session_queues_in_order_and_holds_up_no_other(server):
    session = server.new_session()
    endless, waiting = server.start("spin", FOREVER, session), []
    for number in range(1, 6):
        server.wait_for_requests(number)
        waiting.append(server.start("add", 10**number, session))
    server.wait_for_requests(6)
    waiting.append(server.send("DELETE", f"/sessions/{session}"))
    server.wait_for_requests(7)
    too_late = server.start("add", 1, session)
    server.wait_for_requests(8)
    assert server.call("add", 3, server.new_session()) == 3
    # A call whose client has left is undone.
    endless.close()
    answers = [answer_of(each)[1].get("outputs") for each in waiting]
    assert answers == [10, 110, 1110, 11110, 111110, None]
    assert answer_of(too_late)[0] == 404


def test_a_crowd_on_the_shared_state_holds_up_no_session(server):
    crowd = [server.start("spin", FOREVER) for _ in range(40)]
    server.wait_for_requests(40)
    assert server.call("add", 3, server.new_session()) == 3
    for connection in crowd:
        connection.close()
    server.wait_for_requests(0)


def test_requests_sent_ahead_on_one_connection_run_in_order(server):
    session = server.new_session()
    body = json.dumps({"signature_name": "add", "inputs": 1})
    head = f"POST /v1/models/m:predict HTTP/1.1\r\nstatelift-session: {session}\r\n"
    request = f"{head}Content-Length: {len(body)}\r\n\r\n{body}"
    with server.connect() as connection, connection.makefile("rb") as answers:
        connection.sendall(f"{request * 100}GET /healthz HTTP/1.0\r\n\r\n".encode())
        totals = re.findall(rb'"outputs":(\d+)', answers.read())
    assert [*map(int, totals)] == [*range(1, 101)]


def test_a_failed_or_timed_out_request_leaves_the_state():
    with serving(SERVICE, "--timeout", 0.5) as server:
        for session in server.new_session(), None:
            server.call("add", 5, session)
            assert answer_of(server.start("add", -1, session))[0] == 400
            status, answer = answer_of(server.start("spin", FOREVER, session))
            assert (status, "--timeout" in answer["error"]) == (503, True)
            assert server.call("add", 0, session) == 5


def test_a_state_moves_to_another_server_and_to_a_file(server, tmp_path):
    session = server.new_session()
    server.call("add", 7, session)
    server.call("remember", ["a"], session)
    status, state = server.ask("GET", f"/sessions/{session}/state")
    assert (status, safetensors.numpy.load(state)["total"]) == (200, 7)

    (tmp_path / "state.safetensors").write_bytes(state)
    model = statelift.load(SERVICE)
    model.load_state(tmp_path / "state.safetensors")
    assert model.signatures["add"](x=1)["total"] == 8

    with serving() as other:
        moved = other.new_session()
        assert other.ask("PUT", f"/sessions/{moved}/state", state) == (200, {})
        for damaged in state[:-1], b"", safetensors.numpy.save({}):
            status, answer = other.ask("PUT", f"/sessions/{moved}/state", damaged)
            assert (status, "the state file" in answer["error"]) == (400, True)
        assert other.call("add", 1, moved) == 8
        assert other.call("remember", ["a"], moved) == [2]
        assert other.call("add", 0, other.new_session()) == 0


def test_the_manuals_client_streams_as_direct_calls_do():
    root = Path(__file__).parents[2]
    (client,) = re.findall(r"```py\n(.*?)```", (root / "docs/serving.md").read_text(), re.DOTALL)
    frames = np.random.default_rng(0).normal(size=(12, 256)).astype(np.float32)
    direct = statelift.load(root / "examples/stream/denoiser").signatures["serving_default"]
    wanted = [direct(frame=frame)["clean"].tolist() for frame in frames]
    with serving(root / "examples/stream/denoiser") as server:
        names = {}
        exec(client.replace("8501", str(server.port)).replace("/denoiser", "/m"), names)
        with contextlib.closing(names["connection"]):
            for _ in range(2):
                assert np.float32([*names["denoise"](frames.tolist())]).tolist() == wanted
        assert server.metric("statelift_sessions") == 0


def test_only_idle_sessions_end():
    with serving(SERVICE, "--session-timeout", 1, "--poll", 0.05) as server:
        busy = server.new_session()
        endless = server.start("spin", FOREVER, busy)
        server.wait_for_requests(1)
        start, idle = time.monotonic(), server.new_session()
        wait_until(lambda: server.metric("statelift_sessions") == 1)
        assert time.monotonic() - start > 1
        assert answer_of(server.start("add", 1, idle))[0] == 404
        endless.close()
        assert server.call("add", 1, busy) == 1


def test_sigterm_finishes_requests_and_keeps_the_shared_state(tmp_path):
    file = tmp_path / "state.npz"
    with serving(SERVICE, "--save-state", file) as server, server.connect() as idle:
        server.call("add", 5)
        endless = server.start("spin", FOREVER)
        server.wait_for_requests(1)
        queued = server.start("add", 2)
        server.wait_for_requests(2)
        silent = socket.create_connection(("127.0.0.1", server.grpc_port))
        server.process.terminate()
        assert idle.recv(1) == b""
        with pytest.raises(ConnectionRefusedError):
            server.connect()
        endless.close()
        assert answer_of(queued) == (200, {"outputs": 7})
        with silent:
            server.process.wait(15)
    with serving(SERVICE, "--load-state", file) as server:
        assert (server.call("add", 0), server.call("add", 0, server.new_session())) == (7, 0)
