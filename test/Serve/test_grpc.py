"""TensorFlow Serving's gRPC protocol, with its own client."""

import contextlib
import shutil

import grpc
import numpy as np
import pytest
import tensorflow as tf
from harness import command, resident_bytes
from server import FOREVER, SERVICE, serving, wait_until
from tensorflow_serving.apis import (
    classification_pb2,
    get_model_metadata_pb2,
    get_model_status_pb2,
    model_service_pb2_grpc,
    predict_pb2,
    prediction_log_pb2,
    prediction_service_pb2_grpc,
    regression_pb2,
)
from tf_models import ROW, save, signature

Code = grpc.StatusCode
DTYPES = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
DTYPES += "bool", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"


def channel_to(server):
    own_connection = ("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)
    return grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}", own_connection)


@contextlib.contextmanager
def client(*arguments):
    with serving(*arguments) as server, channel_to(server) as channel:
        server.channel = channel
        server.stub = prediction_service_pb2_grpc.PredictionServiceStub(channel)
        yield server


@pytest.fixture(scope="module")
def server():
    with client(SERVICE, "--max-body-mb", 4) as server:
        yield server


def request_for(name="", **inputs):
    protos = {key: tf.make_tensor_proto(value) for key, value in inputs.items()}
    spec = {"name": "m", "signature_name": name}
    return predict_pb2.PredictRequest(model_spec=spec, inputs=protos)


def within(session):
    return {"metadata": [("statelift-session", session)]}


def failure_of(method, *arguments, **keywords):
    with pytest.raises(grpc.RpcError) as caught:
        method(*arguments, **keywords)
    return caught.value.code(), caught.value.details()


def test_predict_answers_in_the_typed_lists(server):
    answer = server.stub.Predict(request_for(x=np.float32([1, 2.5])))
    assert answer.outputs["y"].float_val == [2, 5]
    spec = answer.model_spec
    assert (spec.name, spec.version.value, spec.signature_name) == ("m", 1, "serving_default")


def test_strings_and_the_output_filter(server):
    request = request_for("pairs", point=[[1.0, 2.0]], tag=[b"one", b"\xff\0"])
    request.output_filter.extend(["id", "tag_bytes"])
    outputs = server.stub.Predict(request).outputs
    assert set(outputs) == {"id", "tag_bytes"}
    assert (outputs["id"].int64_val, outputs["tag_bytes"].string_val) == (
        [1, -1],
        [b"one", b"\xff\0"],
    )


def test_every_dtype_goes_there_and_back(tmp_path):
    @signature(*(tf.TensorSpec([2, None], dtype, dtype) for dtype in DTYPES))
    def echo(*values):
        return dict(zip(DTYPES, map(tf.identity, values), strict=True))

    numbers = np.array([[0, 1, -2], [100, -100, 70000]])
    with np.errstate(over="ignore"):
        inputs = {dtype: numbers.astype(tf.as_dtype(dtype).as_numpy_dtype) for dtype in DTYPES}
    inputs["complex64"] *= 1 + 2j
    with client(save(tmp_path, tf.Module(), echo)) as server:
        outputs = server.stub.Predict(request_for(**inputs)).outputs
    for dtype, given in inputs.items():
        back = tf.make_ndarray(outputs[dtype])
        assert (back.dtype, back.shape, back.tobytes()) == (given.dtype, (2, 3), given.tobytes())


def test_a_short_list_repeats_but_not_beyond_the_limit(server):
    request = request_for(x=[1.0])
    request.inputs["x"].tensor_shape.dim[0].size = 3
    assert server.stub.Predict(request).outputs["y"].float_val == [2, 2, 2]
    request.inputs["x"].tensor_shape.dim[0].size = 2**28
    assert failure_of(server.stub.Predict, request)[0] == Code.RESOURCE_EXHAUSTED


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_compressed_message_counts_as_what_it_unpacks_to(server, compression):
    request = request_for(x=np.ones(100_000, np.float32))
    answer = server.stub.Predict(request, compression=compression)
    assert answer.outputs["y"].float_val == [2] * 100_000
    request = request_for(x=np.ones(2 << 20, np.float32))
    code, details = failure_of(server.stub.Predict, request, compression=compression)
    assert (code, "the body is larger" in details) == (Code.RESOURCE_EXHAUSTED, True)


def test_metadata_and_status(server):
    request = get_model_metadata_pb2.GetModelMetadataRequest(
        model_spec={"name": "m"}, metadata_field=["signature_def"]
    )
    signatures = get_model_metadata_pb2.SignatureDefMap()
    assert server.stub.GetModelMetadata(request).metadata["signature_def"].Unpack(signatures)
    point = signatures.signature_def["pairs"].inputs["point"]
    assert (point.dtype, tf.TensorShape(point.tensor_shape).as_list()) == (tf.float32, [None, 2])

    request = get_model_status_pb2.GetModelStatusRequest(model_spec={"name": "m"})
    stub = model_service_pb2_grpc.ModelServiceStub(server.channel)
    (status,) = stub.GetModelStatus(request).model_version_status
    assert (status.version, status.state, status.status.error_code) == (1, status.AVAILABLE, 0)


def test_the_standard_health_check(server):
    serving_status = b"\x08\x01"
    assert server.channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == serving_status


def test_classify_and_regress(server):
    def example(name, kind, value):
        return {"features": {"feature": {name: {kind: {"value": [value]}}}}}

    examples = {"examples": [example("x", "float_list", 0.25)]}
    request = regression_pb2.RegressionRequest(
        model_spec={"name": "m", "signature_name": "regress"}, input={"example_list": examples}
    )
    assert [each.value for each in server.stub.Regress(request).result.regressions] == [0.25]
    examples["context"] = example("word", "bytes_list", b"a")
    request = classification_pb2.ClassificationRequest(
        model_spec={"name": "m", "signature_name": "classify"},
        input={"example_list_with_context": examples},
    )
    (row,) = server.stub.Classify(request).result.classifications
    assert [(each.label, each.score) for each in row.classes] == [("a", 0.25), ("a!", 0.75)]


@pytest.mark.parametrize(
    ("change", "code", "message"),
    [
        ({"model_spec": {"name": "é" * 9999}}, Code.NOT_FOUND, "there is no model 'éé"),
        ({"model_spec": {"version": {"value": 7}}}, Code.NOT_FOUND, "on version 1"),
        ({"model_spec": {"version_label": "stable"}}, Code.NOT_FOUND, "no labels"),
        ({"model_spec": {"signature_name": "ad"}}, Code.INVALID_ARGUMENT, "did you mean 'add'"),
        ({"output_filter": ["sum"]}, Code.INVALID_ARGUMENT, "no output 'sum'"),
        ({"inputs": {"x": {"dtype": "DT_RESOURCE"}}}, Code.INVALID_ARGUMENT, "input 'x'"),
        ({"inputs": {"x": tf.make_tensor_proto(-1)}}, Code.INVALID_ARGUMENT, "negative"),
        ({"inputs": {"x": {"tensor_content": bytes(5 << 20)}}}, Code.RESOURCE_EXHAUSTED, ""),
    ],
)
def test_errors_leave_the_state(server, change, code, message):
    request, session = request_for("add", x=1), server.new_session()
    request.MergeFrom(predict_pb2.PredictRequest(**change))
    got, details = failure_of(server.stub.Predict, request, **within(session))
    assert (got, message in details) == (code, True), details
    assert server.call("add", 0, session) == 0


def test_unknown_methods_and_sessions(server):
    unknown = server.channel.unary_unary("/tensorflow.serving.PredictionService/MultiInference")
    assert failure_of(unknown, b"")[0] == Code.UNIMPLEMENTED
    assert failure_of(server.stub.Predict, request_for(x=[1.0]), **within("0"))[0] == Code.NOT_FOUND


def test_a_sessions_calls_run_in_the_order_in_which_they_began(server):
    session, calls = server.new_session(), []
    for number in range(200):
        request = request_for("add", x=1)
        # A field that the server ignores makes some calls much longer to arrive than the next.
        request.inputs["x"].resource_handle_val.add(name="?" * (1 << 20) * (number % 20 == 0))
        calls.append(server.stub.Predict.future(request, **within(session)))
    assert [call.result().outputs["total"].int_val[0] for call in calls] == [*range(1, 201)]
    assert server.call("add", 0, session) == 200


def test_the_clients_deadline_and_its_cancellation_leave_the_state(server):
    session, request = server.new_session(), request_for("spin", trips=np.int64(FOREVER))
    code, _ = failure_of(server.stub.Predict, request, timeout=0.3, **within(session))
    assert code == Code.DEADLINE_EXCEEDED
    assert server.call("add", 0, session) == 0
    call = server.stub.Predict.future(request, **within(session))
    server.wait_for_requests(1)
    call.cancel()
    assert server.call("add", 0, session) == 0


def test_connections_are_limited_and_sigterm_answers_a_call_in_flight():
    with client(SERVICE, "--max-connections", 2, "--timeout", 1) as server:
        request = request_for(x=[1.0])

        def answers(channel):
            with contextlib.suppress(grpc.RpcError):
                return prediction_service_pb2_grpc.PredictionServiceStub(channel).Predict(request)

        def answers_anew():
            with channel_to(server) as channel:
                return answers(channel)

        with channel_to(server) as second:
            assert answers(server.channel)
            assert answers(second)
            assert not answers_anew()
        wait_until(answers_anew)

        call = server.stub.Predict.future(request_for("spin", trips=np.int64(FOREVER)))
        server.wait_for_requests(1)
        server.process.terminate()
        assert "the state is as it was" in failure_of(call.result)[1]
        server.process.wait(60)


def test_connections_keep_none_of_the_kernels_memory(tmp_path):
    @signature(ROW)
    def product(x):
        matrix = tf.sin(tf.reshape(tf.range(512.0**2) * x[0], [512, 512]))
        return {"y": tf.reduce_max(tf.matmul(matrix, matrix, transpose_b=True))}

    with serving(save(tmp_path, tf.Module(), product)) as server, contextlib.ExitStack() as stack:
        sizes = []
        for _ in range(60):
            connection = stack.enter_context(contextlib.closing(server.start("", [0])))
            assert connection.getresponse().read() == b'{"outputs":0.0}'
            sizes.append(resident_bytes(server.process.pid))
    assert (sizes[-1] - sizes[9]) / 50 < 100_000


def test_warm_up_requests_are_run_and_change_no_state(tmp_path):
    model = shutil.copytree(SERVICE, tmp_path / "model")
    (model / "assets.extra").mkdir()

    def record(x):
        log = prediction_log_pb2.PredictionLog(predict_log={"request": request_for("add", x=x)})
        with tf.io.TFRecordWriter(f"{model}/assets.extra/tf_serving_warmup_requests") as file:
            file.write(log.SerializeToString())
            file.write(log.SerializeToString())

    record(5)
    with serving(model) as server:
        assert server.call("add", 1) == 1
    record(-5)
    refusal = command("serve", model, "--port", 0, "--grpc-port", 0, status=1).stderr
    assert "warm-up requests" in refusal
    assert "negative" in refusal


def test_functions_are_served_only_if_there_is_no_signature(tmp_path):
    module = tf.Module()
    module.double = signature(ROW)(lambda x: 2 * x)
    module.halve = signature(ROW)(lambda x: x / 2)
    tf.saved_model.save(module, f"{tmp_path}/bare")
    with serving(tmp_path / "bare") as server:
        assert (server.call("double", [3]), server.call("halve", [3])) == ([6], [1.5])
        listed = server.ask("GET", "/metadata")[1]["metadata"]["signature_def"]["signature_def"]
        assert set(listed) == {"double", "halve"}
    tf.saved_model.save(module, f"{tmp_path}/signed", signatures=module.double)
    with client(tmp_path / "signed") as server:
        assert (
            "only the model's signatures"
            in failure_of(server.stub.Predict, request_for("halve", x=[3.0]))[1]
        )
