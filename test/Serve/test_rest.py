"""TensorFlow Serving's REST protocol, as its documentation gives it."""

import base64
import json
import math
import re
import subprocess

import numpy as np
import pytest
from harness import MODELS
from server import answer_of, serving


@pytest.fixture(scope="module")
def server():
    with serving() as server:
        yield server


@pytest.fixture(scope="module")
def echo():
    with serving(MODELS / "echo") as server:
        yield server


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


def curl(*arguments):
    command = ["curl", "--noproxy", "*", "--silent", "--fail-with-body", *map(str, arguments)]
    return json.loads(subprocess.check_output(command))


def test_status(server):
    status = {"error_code": "OK", "error_message": ""}
    wanted = {"model_version_status": [{"version": "1", "state": "AVAILABLE", "status": status}]}
    assert server.ask("GET", "") == server.ask("GET", "/versions/1?x=1") == (200, wanted)
    assert server.ask("HEAD", "") == (200, b"")
    url = f"http://127.0.0.1:{server.port}/v1/models/m"
    assert curl("--request-target", url, url) == wanted


def test_the_curl_command_in_the_log_gives_the_metadata(server):
    (url,) = re.findall(r"Try: curl '(.*)'\n", server.log())
    answer = curl(url)
    assert answer["model_spec"] == {"name": "m", "signature_name": "", "version": "1"}
    signatures = answer["metadata"]["signature_def"]["signature_def"]
    point = signatures["pairs"]["inputs"]["point"]
    assert point["dtype"] == "DT_FLOAT"
    assert [dim["size"] for dim in point["tensor_shape"]["dim"]] == ["-1", "2"]
    for name, method in ("pairs", "predict"), ("classify", "classify"), ("regress", "regress"):
        assert signatures[name]["method_name"] == f"tensorflow/serving/{method}"


@pytest.mark.parametrize("framing", [[], ["-H", "Transfer-Encoding: chunked"], ["--http1.0"]])
def test_curl_posts_a_body_so_large_that_it_asks_first(server, tmp_path, framing):
    (tmp_path / "body").write_text(json.dumps({"instances": [1.25] * 200_000}))
    url = f"localhost:{server.port}/v1/models/m/versions/1:predict"
    # curl would go on after this wait, if the server did not answer its Expect header.
    patience = "--expect100-timeout", 100, "--max-time", 50
    answer = curl(url, "-d", f"@{tmp_path}/body", *patience, *framing)
    assert answer == {"predictions": [2.5] * 200_000}


@pytest.mark.parametrize(
    ("request_", "answer"),
    [
        ({"instances": [1, 2.5]}, {"predictions": [2, 5]}),
        ({"instances": [{"x": 1}, {"x": 2.5}]}, {"predictions": [2, 5]}),
        ('{"instances": [1]}\r\n'.encode("utf-8-sig"), {"predictions": [2]}),
        ({"instances": []}, {"predictions": []}),
        ({"inputs": [1, 2.5]}, {"outputs": [2, 5]}),
        ({"inputs": {"x": [1, 2.5]}, "signature_name": ""}, {"outputs": [2, 5]}),
        ({"inputs": [1], "signature_name": None}, {"outputs": [2]}),
        (
            {
                "signature_name": "pairs",
                "instances": [{"point": [1, 2], "tag": "one"}, {"tag": b64(b"?"), "point": [3, 4]}],
            },
            {
                "predictions": [
                    {"sum": 3, "id": 1, "tag_bytes": b64(b"one")},
                    {"sum": 7, "id": -1, "tag_bytes": b64(b"?")},
                ]
            },
        ),
        (
            {"signature_name": "pairs", "inputs": {"point": [], "tag": ["zero"]}},
            {"outputs": {"sum": [], "id": [0], "tag_bytes": [b64(b"zero")]}},
        ),
    ],
)
def test_predict_in_rows_and_columns(server, request_, answer):
    assert server.ask("POST", ":predict", request_) == (200, answer)


def test_outputs_that_have_no_rows_do_not_fail_a_call_that_has_written(server):
    request = {"signature_name": "spin", "instances": 0}
    answer = server.ask("POST", ":predict", request, server.new_session())
    assert answer == (200, {"predictions": {"total": 1, "x": 0}})


def test_floats_come_back_with_the_same_bits(echo):
    numbers = np.random.default_rng(0).integers(2**32, size=5000, dtype=np.uint32).view(np.float32)
    numbers = np.append(numbers[np.isfinite(numbers)], np.float32([0, -0.0, 3, np.inf, -np.inf]))
    back = echo.call("float32", numbers.tolist())
    assert np.float32(back).tobytes() == numbers.tobytes()
    assert {type(number) for number in back} == {float}
    assert math.isnan(echo.call("float32", math.nan))


@pytest.mark.parametrize(
    ("dtype", "given", "back"),
    [
        ("int64", [[2**63 - 1], [-(2**63)], [3.0]], [[2**63 - 1], [-(2**63)], [3]]),
        ("bool", [True, False, 1], [True, False, True]),
        ("float32", [[], []], [[], []]),
        ("string", ['é"\n\0😀', b64(b"text"), b64(b"\xff")], ['é"\n\0😀', "text", b64(b"\xff")]),
        ("string", {"b64": "-_8"}, b64(b"\xfb\xff")),
    ],
)
def test_values(echo, dtype, given, back):
    assert echo.call(dtype, given) == back


@pytest.mark.parametrize(
    ("signature", "inputs", "message"),
    [
        ("int64", 1.5, r"'x' must be int64\[...\], but it holds 1.5"),
        ("int64", 2**63, "but it holds"),
        ("float32", ["1"], "but it holds a string"),
        ("float32", [None], "but it holds null"),
        ("float32", [[1], [1, 2]], "differ in length"),
        ("float32", [1, [1]], "but it holds a list"),
        ("bool", 2, "but it holds 2"),
        ("string", {"b64": "*"}, "not base64"),
        ("three", [1, 2], r"must be float32\[3\], but it has the shape \[2\]"),
        ("two", 1, "takes 2 inputs"),
        ("two", {"x": 1}, "needs the input 'unused'"),
        ("three", {"xx": 1}, "has no input 'xx'"),
        ("complex64", 1, "use gRPC"),
        ("thre", 1, "did you mean 'three'"),
    ],
)
def test_inputs_that_do_not_fit(echo, signature, inputs, message):
    status, answer = answer_of(echo.start(signature, inputs))
    assert status == 400
    assert re.search(message, answer["error"])


def test_classify(server):
    examples = [{"x": 0.25}, {"x": [1.0]}]
    request = {"signature_name": "classify", "context": {"word": b64(b"a")}, "examples": examples}
    results = [[["a", 0.25], ["a!", 0.75]], [["a", 1], ["a!", 0]]]
    assert server.ask("POST", ":classify", request) == (200, {"results": results})


def test_regress(server):
    request = {"signature_name": "regress", "examples": [{"x": 1.5}, {"x": 2.0, "n": 3}]}
    assert server.ask("POST", "/versions/1:regress", request) == (200, {"results": [1.5, 6]})


REGRESS = {"signature_name": "regress"}


@pytest.mark.parametrize(
    ("verb", "path", "body", "status", "message"),
    [
        ("GET", "//v1/models/other", None, 404, "no model 'other'; this server has 'm'"),
        ("GET", "//", None, 404, "nothing at '/'"),
        ("GET", "/versions/2", None, 404, "version 2 is not being served"),
        ("GET", "/versions/two", None, 400, "not a number"),
        ("GET", "/labels/stable", None, 404, "no labels"),
        ("GET", ":predict", None, 405, "only 'POST'"),
        ("POST", ":predict", b"", 400, "not JSON"),
        ("POST", ":predict", b'{"inputs": [1]}\0x', 400, "not JSON"),
        ("POST", ":predict", b"[]", 400, "a JSON object"),
        ("POST", ":predict", {}, 400, "either"),
        ("POST", ":predict", {"inputs": [1], "instances": [1]}, 400, "either"),
        ("POST", ":predict", {"instances": [{"x": 1}, {}]}, 400, "instance 1"),
        ("POST", ":classify", {"examples": [{}]}, 400, "does not classify"),
        ("POST", ":regress", REGRESS | {"examples": []}, 400, "no examples"),
        ("POST", ":regress", REGRESS | {"examples": [{"x": [1, "a"]}]}, 400, "feature 'x'"),
        ("POST", ":regress", REGRESS | {"examples": [{"x": 1}], "context": {"x": 1}}, 400, "twice"),
    ],
)
def test_errors(server, verb, path, body, status, message):
    got, answer = server.ask(verb, path, body)
    assert (got, list(answer)) == (status, ["error"])
    assert message in answer["error"]


def test_health_and_metrics(server):
    assert server.ask("GET", "//healthz") == server.ask("GET", "//readyz") == (200, {})
    labels = 'api="rest",method="predict"'
    series = [
        f'statelift_requests_total{{{labels},status="ok"}}',
        f'statelift_requests_total{{{labels},status="bad_request"}}',
        f'statelift_request_duration_seconds_bucket{{{labels},le="+Inf"}}',
        "statelift_sessions",
    ]
    before = np.array([*map(server.metric, series)])
    server.call("add", 1, server.new_session())
    answer_of(server.start("add", -1))
    assert ([*map(server.metric, series)] - before).tolist() == [1, 1, 2, 1]
    assert server.metric("statelift_model_version") == 1
    assert b"# TYPE" in server.ask("GET", "//monitoring/prometheus/metrics")[1]
