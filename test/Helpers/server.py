"""Starts `statelift serve` on free loopback ports, and calls it. This needs only the command."""

import contextlib
import http.client
import json
import re
import socket
import subprocess
import tempfile
import time
from pathlib import Path

SERVICE = Path(__file__).with_name("models") / "service"
STARTED = re.compile(r"REST on 127\.0\.0\.1:(\d+) and gRPC on 127\.0\.0\.1:(\d+)")
# So many trips of the signature `spin` outlast any test.
FOREVER = 2**62


def wait_until(condition, seconds=60):
    """Returns the first true value of `condition()`."""
    end = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < end, "it did not happen in time"
        time.sleep(0.01)
    return value


class Server:
    def __init__(self, process, log_file):
        self.process, self.log_file = process, log_file
        wait_until(lambda: STARTED.search(self.log()) or process.poll() is not None)
        assert process.poll() is None, self.log()
        self.port, self.grpc_port = map(int, STARTED.search(self.log()).groups())

    def log(self):
        return self.log_file.read_text()

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)

    def send(self, verb, path, body=None, session=None, headers=()):
        """Returns the connection, without waiting. A path is relative to the model's, or whole."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request(
            verb,
            path[1:] if path.startswith("//") else f"/v1/models/m{path}",
            json.dumps(body).encode() if isinstance(body, dict) else body,
            dict(headers) | ({} if session is None else {"statelift-session": session}),
        )
        return connection

    def ask(self, *arguments, **keywords):
        return answer_of(self.send(*arguments, **keywords))

    def start(self, signature, inputs, session=None):
        return self.send(
            "POST", ":predict", {"signature_name": signature, "inputs": inputs}, session
        )

    def call(self, signature, inputs, session=None):
        status, answer = answer_of(self.start(signature, inputs, session))
        assert status == 200, answer
        return answer["outputs"]

    def new_session(self):
        return self.ask("POST", "/sessions")[1]["session"]

    def metric(self, series):
        lines = self.ask("GET", "//metrics")[1].decode().splitlines()
        return float(dict(line.rsplit(" ", 1) for line in lines).get(series, 0))

    def wait_for_requests(self, count):
        wait_until(lambda: self.metric("statelift_requests_in_flight") == count)


def answer_of(connection):
    """Returns the status and the body, as JSON if it is that, and closes the connection."""
    with contextlib.closing(connection):
        if isinstance(connection, socket.socket):
            response = http.client.HTTPResponse(connection)
            response.begin()
        else:
            response = connection.getresponse()
        body = response.read()
    is_json = response.getheader("Content-Type") == "application/json"
    return response.status, json.loads(body) if is_json and body else body


@contextlib.contextmanager
def serving(model=SERVICE, *flags, command=("statelift",)):
    """Also asserts that the server is still alive at the end, and then stops cleanly."""
    ports = "--port", 0, "--grpc-port", 0
    arguments = map(str, [*command, "serve", model, "--name", "m", *ports, *flags])
    with tempfile.NamedTemporaryFile() as log, subprocess.Popen(arguments, stderr=log) as process:
        try:
            server = Server(process, Path(log.name))
            yield server
            process.terminate()
            assert process.wait(60) == 0, server.log()
        finally:
            process.kill()
