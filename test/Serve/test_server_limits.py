"""The server's guards and limits, and requests with bytes changed at random."""

import contextlib
import gzip
import json
import random
import socket

import grpc
import pytest
from request_seeds import GRPC_SEEDS, REST_SEEDS
from server import FOREVER, SERVICE, answer_of, serving, wait_until

POST = b"POST /v1/models/m:predict HTTP/1.1\r\n"


@pytest.fixture(scope="module")
def server():
    flags = "--max-body-mb", 1, "--timeout", 1, "--allow-host", "models.example"
    with serving(SERVICE, *flags) as server:
        yield server


def raw(server, request):
    connection = server.connect()
    connection.sendall(request)
    return answer_of(connection)


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://page.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "page.example:8501"}, 403),
        ({"Host": "localhost.page.example"}, 403),
        ({"Host": "LocalHost:8501", "Sec-Fetch-Site": "none"}, 200),
        ({"Host": "[::1]:8501"}, 200),
        ({"Host": "models.example"}, 200),
        ({"Content-Encoding": "br"}, 415),
        ({"Content-Encoding": "gzip"}, 400),
        ({"Cookie": "x" * 40_000}, 431),
    ],
)
def test_web_pages_and_odd_headers_are_refused(server, headers, status):
    session, request = server.new_session(), {"signature_name": "add", "inputs": 1}
    assert server.ask("POST", ":predict", request, session, headers)[0] == status
    assert server.call("add", 0, session) == (status == 200)


def test_a_body_past_the_limit_is_refused_before_it_is_read(server):
    assert raw(server, POST + b"Content-Length: 99999999999999\r\n\r\n")[0] == 413
    assert raw(server, POST + b"Transfer-Encoding: chunked\r\n\r\n100001\r\n")[0] == 413
    # A client that sends it all before it reads still gets the answer.
    assert server.ask("POST", ":predict", bytes(20 << 20))[0] == 413
    assert server.ask("POST", ":predict", b'{"inputs": [1]}'.ljust(1 << 20))[0] == 200


def test_small_bodies_that_stand_for_much_are_refused(server):
    status, answer = server.ask("POST", ":predict", b'{"inputs":' + b"[" * 500_000)
    assert (status, "nested" in answer["error"]) == (400, True)
    claims_much = [[[0] * 5000] + [0] * 5000] + [0] * 5000
    assert "differ in length" in answer_of(server.start("", claims_much))[1]["error"]
    request = {"signature_name": "regress", "context": {"w": "?" * 99999}, "examples": [{}] * 9999}
    assert server.ask("POST", ":regress", request)[0] == 413


def test_a_compressed_body_counts_as_what_it_unpacks_to(server):
    def ask(packed):
        return server.ask("POST", ":predict", packed, headers={"Content-Encoding": "gzip"})

    body = b'{"inputs": [1]}'.ljust(1 << 20)
    assert ask(gzip.compress(body[:5]) + gzip.compress(body[5:])) == (200, {"outputs": [2]})
    assert ask(gzip.compress(body + b" "))[0] == 413
    assert ask(gzip.compress(body)[:-1])[0] == 400


def test_all_bodies_together_are_bounded():
    almost = POST + b"Content-Length: 1000000\r\n\r\n" + bytes(999_999)
    with serving(SERVICE, "--max-body-mb", 1) as server, contextlib.ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(server.connect()).sendall(almost)
        refused = 'statelift_requests_total{api="rest",method="predict",status="unavailable"}'
        wait_until(lambda: server.metric(refused))
        assert server.call("", [1]) == [2]


def test_a_client_that_stalls_is_cut_off_and_holds_up_nobody(server):
    session = server.new_session()
    header = f"statelift-session: {session}\r\nContent-Length: 9\r\n\r\n".encode()
    stalled = [server.connect() for _ in range(40)]
    for number, connection in enumerate(stalled):
        connection.sendall(POST + header * (number % 2))
    assert server.call("add", 1, session) == 1
    assert {answer_of(connection)[0] for connection in stalled} == {408}


def test_sessions_queues_and_connections_are_limited():
    limits = "--max-sessions", 2, "--max-queue", 1, "--max-connections", 8, "--workers", 1
    with serving(SERVICE, *limits) as server:
        first, second = server.new_session(), server.new_session()
        assert server.ask("POST", "/sessions")[0] == 503

        endless = server.start("spin", FOREVER, first)
        server.wait_for_requests(1)
        queued = server.start("add", 1, first), server.start("add", 1, second)
        server.wait_for_requests(3)
        for session in first, None:
            status, answer = answer_of(server.start("add", 1, session))
            assert (status, "--max-queue" in answer["error"]) == (503, True)
        endless.close()
        assert [answer_of(each)[1] for each in queued] == [{"outputs": 1}] * 2

        with contextlib.ExitStack() as stack:
            for _ in range(16):
                stack.enter_context(server.connect())
            status, answer = server.ask("GET", "")
            assert (status, "--max-connections" in answer["error"]) == (503, True)
        wait_until(lambda: server.ask("DELETE", f"/sessions/{first}")[0] == 200)
        wait_until(lambda: server.ask("POST", "/sessions")[0] == 200)


def test_a_users_text_stays_text(server):
    log = server.log()
    name = b'MARK\\"}\\n<b>\\u001b[2J\xff'
    status, answer = server.ask("POST", ":predict", b'{"signature_name": "%s"}' % name)
    assert (status, "'MARK\"}; <b>\\x1b[2J\\xff'" in answer["error"].replace("FF", "ff")) == (
        400,
        True,
    )
    assert raw(server, b'GET /v1/models/MARK"\xff HTTP/1.1\r\n\r\n')[0] == 404
    assert len(answer_of(server.start("", {"?" * 500_000: 1}))[1]["error"]) < 2000
    assert b"MARK" not in server.ask("GET", "//metrics")[1]
    assert server.log() == log


def mutated(data, generator):
    words = b"[", b"{", b'"', b"-", b"e999", b"NaN", b"null", b"\\u", b"\xff\xff\xff\x7f", b"\r\n"
    for _ in range(generator.randint(1, 3)):
        start, other = (generator.randrange(len(data) + 1) for _ in range(2))
        piece = generator.choice(
            [generator.choice(words), generator.randbytes(1), data[other:][:9]]
        )
        data = data[:start] + piece + data[start + generator.randrange(3) :]
    return data


def test_mutated_bodies_get_a_result_or_an_error(server):
    generator, seen = random.Random(0), set()
    for _ in range(1000):
        path, body = generator.choice(REST_SEEDS)
        status, answer = server.ask("POST", path, mutated(json.dumps(body).encode(), generator))
        assert ("error" in answer) == (status != 200)
        seen.add(status)
    assert seen == {200, 400}


def test_mutated_http_gets_an_answer(server):
    generator, seen = random.Random(0), set()
    framings = (
        b'Content-Length: 14\r\n\r\n{"inputs":[1]}',
        b'Transfer-Encoding: chunked\r\n\r\ne;a=b\r\n{"inputs":[1]}\r\n0\r\nA: b\r\n\r\n',
    )
    for _ in range(500):
        connection = server.connect()
        connection.sendall(mutated(POST + generator.choice(framings), generator))
        connection.shutdown(socket.SHUT_WR)
        seen.add(answer_of(connection)[0])
    assert {200, 400, 404} <= seen <= {200, 400, 404, 405, 413}


def test_mutated_messages_get_a_result_or_an_error(server):
    generator, seen = random.Random(0), set()
    options = [("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}", options) as channel:
        for _ in range(600):
            method, message = generator.choice(GRPC_SEEDS)
            call = channel.unary_unary(f"/tensorflow.serving.PredictionService/{method}")
            seen.add(call.future(mutated(message, generator)).code().name)
    assert {"OK", "INVALID_ARGUMENT"} <= seen
    assert seen <= {"OK", "INVALID_ARGUMENT", "NOT_FOUND", "RESOURCE_EXHAUSTED"}
