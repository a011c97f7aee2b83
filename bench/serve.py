"""Measures `statelift serve`: its requests a second, its overhead, and its memory.

It needs wrk and nginx. A CASE is a folder of the conformance suite, with a `model` and the inputs
of its first call in `data.npz`. The clients share the machine's cores with the server.
"""

import argparse
import contextlib
import http.client
import json
import os
import re
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import statelift

ROOT = Path(__file__).parents[1]
SUITE = ROOT.parent / "shared/conformance"
# With four for each core, no core idles while a request is on its way.
CLIENTS = 4 * len(os.sched_getaffinity(0))
CONNECTIONS = 64
SESSIONS = 10_000
REQUESTS = 1_000_000
ROUNDS = 5
PREDICT = "/v1/models/m:predict"
NGINX = """
daemon off; worker_processes auto; pid nginx.pid; error_log stderr;
events {{}}
http {{
  access_log off; open_file_cache max=10; keepalive_requests 100000000;
  client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t;
  uwsgi_temp_path t; scgi_temp_path t;
  server {{ listen 127.0.0.1:{port}; root .; }}
}}
"""


class Case:
    def __init__(self, folder: Path) -> None:
        self.name, self.model = folder.name, folder / "model"
        self.signature = json.loads((folder / "case.json").read_text())["calls"][0]
        data = np.load(folder / "data.npz")
        self.inputs = {k.removeprefix("0/in/"): data[k] for k in data if k.startswith("0/in/")}
        lists = {name: array.tolist() for name, array in self.inputs.items()}
        self.body = json.dumps({"signature_name": self.signature, "inputs": lists})


@contextlib.contextmanager
def running(*command: Any, **keywords: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen([*map(str, command)], text=True, **keywords) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def serving(case: Case) -> Iterator[tuple[int, int, Callable[[], int]]]:
    """Gives the two ports, and a function that reads the server's resident bytes."""
    flags = "--name", "m", "--port", 0, "--grpc-port", 0
    with running("statelift", "serve", case.model, *flags, stderr=subprocess.PIPE) as process:
        assert process.stderr
        rest, grpc = re.findall(r" on 127.0.0.1:(\d+)", process.stderr.readline())
        pages = Path(f"/proc/{process.pid}/statm")
        page_bytes = os.sysconf("SC_PAGESIZE")
        yield int(rest), int(grpc), lambda: int(pages.read_text().split()[1]) * page_bytes


def post(
    connection: http.client.HTTPConnection, path: str, body: str = "", **headers: str
) -> bytes:
    connection.request("POST", path, body.encode(), headers)
    response = connection.getresponse()
    answer = response.read()
    assert response.status == 200, answer
    return answer


def wrk(port: int, path: str, seconds: int, body: str | None = None) -> tuple[int, float]:
    """Returns the number of requests, and their rate."""
    with tempfile.NamedTemporaryFile("w", suffix=".lua") as script:
        script.write("" if body is None else f'wrk.method = "POST"\nwrk.body = [[{body}]]\n')
        script.flush()
        command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "-s", script.name]
        report = subprocess.check_output([*command, f"http://127.0.0.1:{port}{path}"], text=True)
    assert not re.search("Non-2xx|Socket errors", report), report
    ((count, rate),) = re.findall(r"(\d+) requests in.*Requests/sec: *(\S+)", report, re.DOTALL)
    return int(count), float(rate)


def compare_with_nginx(case: Case, seconds: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        Path(folder, "file").write_text('{"outputs":1000000}')
        Path(folder, "nginx.conf").write_text(NGINX.format(port=port))
        nginx = "/usr/sbin/nginx", "-p", folder, "-c", "nginx.conf", "-e", "stderr"
        with running(*nginx), serving(case) as (rest, _, _):
            time.sleep(0.5)
            rounds = [
                (wrk(port, "/file", seconds)[1], wrk(rest, PREDICT, seconds, case.body)[1])
                for _ in range(ROUNDS)
            ]
    theirs, ours = map(statistics.median, zip(*rounds, strict=True))
    print(f"{case.name}: {ours:,.0f} requests/s, nginx {theirs:,.0f}: {ours / theirs:.0%}")


def calls_per_second(clients: list[Callable[[], Any]], seconds: float) -> float:
    def keep_calling(client: Callable[[], Any]) -> int:
        count = 0
        while time.perf_counter() - start < seconds:
            client()
            count += 1
        return count

    start = time.perf_counter()
    with ThreadPoolExecutor(len(clients)) as pool:
        total = sum(pool.map(keep_calling, clients))
    return total / (time.perf_counter() - start)


def compare_with_direct_calls(case: Case, seconds: int) -> None:
    """A client encodes its request once, and decodes nothing."""
    import grpc
    import tensorflow as tf
    from tensorflow_serving.apis.predict_pb2 import PredictRequest

    message = PredictRequest(
        model_spec={"name": "m", "signature_name": case.signature},
        inputs={name: tf.make_tensor_proto(array) for name, array in case.inputs.items()},
    ).SerializeToString()
    signature = statelift.load(case.model).signatures[case.signature]
    with serving(case) as (rest, grpc_port, _):
        channel = grpc.insecure_channel(f"127.0.0.1:{grpc_port}", [("grpc.enable_http_proxy", 0)])
        predict = channel.unary_unary("/tensorflow.serving.PredictionService/Predict")

        def rest_client() -> Callable[[], bytes]:
            connection = http.client.HTTPConnection("127.0.0.1", rest)
            return lambda: post(connection, PREDICT, case.body)

        ways: dict[str, list[Callable[[], Any]]] = {
            "direct": [lambda: signature(**case.inputs)] * CLIENTS,
            "gRPC": [lambda: predict(message)] * CLIENTS,
            "REST": [rest_client() for _ in range(CLIENTS)],
        }
        for clients in ways.values():
            calls_per_second(clients, 0.3)
        rounds = [
            [calls_per_second(each, seconds) for each in ways.values()] for _ in range(ROUNDS)
        ]
    rates = [*map(statistics.median, zip(*rounds, strict=True))]
    for way, rate in zip(ways, rates, strict=True):
        print(f"{case.name}, {way}: {rate:.1f} calls/s: {rate / rates[0]:.0%}")


def weigh_sessions(case: Case, seconds: int) -> None:
    """A state's bytes are those of the variables that a call changes."""
    model = statelift.load(case.model)
    before = dict(model.variables)
    model.signatures[case.signature](**case.inputs)
    state = sum(v.nbytes for k, v in model.variables.items() if not np.array_equal(v, before[k]))
    with serving(case) as (rest, _, resident):

        def open_sessions(count: int) -> None:
            connection = http.client.HTTPConnection("127.0.0.1", rest)
            for _ in range(count):
                session = json.loads(post(connection, "/v1/models/m/sessions"))["session"]
                for _ in range(2):
                    post(connection, PREDICT, case.body, **{"statelift-session": session})

        open_sessions(1)
        start = resident()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(open_sessions, [SESSIONS // 4] * 4))
        each = (resident() - start) / SESSIONS
    print(f"{case.name}: {each:,.0f} bytes a session, state {state:,}: {each / state:.2f} times")


def watch_memory(case: Case, seconds: int) -> None:
    with serving(case) as (rest, _, resident):
        first, _ = wrk(rest, PREDICT, 1, case.body)
        start, count = resident(), 0
        while count < REQUESTS:
            count += wrk(rest, PREDICT, seconds, case.body)[0]
        print(f"{case.name}: {start / 1e6:.1f} MB after {first:,} requests, ", end="")
        print(f"{resident() / 1e6:.1f} MB after {count:,} more")


FIGURES = {
    "nginx": (compare_with_nginx, ["core/counter"]),
    "direct": (compare_with_direct_calls, ["large/resnet50", "large/bert_base"]),
    "sessions": (weigh_sessions, ["public/dtln"]),
    "memory": (watch_memory, ["core/counter"]),
}


def folder_of(case: str) -> Path:
    """The large cases are not stored, and are recorded once."""
    tier, name = case.split("/")
    if tier != "large":
        return SUITE / "cases" / case
    recorded = ROOT / "build/bench-serve"
    if not (recorded / case / "case.json").exists():
        programs = SUITE / "programs/large.py"
        subprocess.run([SUITE / "make_cases.py", programs, recorded, name], check=True)
    return recorded / case


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("figure", nargs="?", choices=FIGURES, help="default: all")
    parser.add_argument("case", nargs="?", type=Path, metavar="CASE", help="replaces the usual")
    parser.add_argument("--seconds", type=int, default=2, help="the length of one timed run")
    flags = parser.parse_args()
    os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
    for name in [flags.figure] if flags.figure else FIGURES:
        measure, usual = FIGURES[name]
        for folder in [flags.case] if flags.case else map(folder_of, usual):
            measure(Case(folder), flags.seconds)


if __name__ == "__main__":
    main()
