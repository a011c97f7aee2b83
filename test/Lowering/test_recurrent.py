"""The fused recurrent ops. TensorFlow has CPU kernels for the block ops, but none for cuDNN's,
so those are compared with cuDNN's equations, written with plain ops, and with Keras."""

import itertools
from dataclasses import dataclass

import keras
import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, normal
from keras.src.backend.tensorflow import rnn as keras_rnn
from raw_calls import Call, CallModel
from tf_models import module_of, save, signature

raw = tf.raw_ops
SAVED = ["i", "cs", "f", "o", "ci", "co", "h"]


def randoms(dtype=np.float32, **shapes):
    items = enumerate(shapes.items())
    return {key: normal(*shape, seed=seed, dtype=dtype) for seed, (key, shape) in items}


def lstm_inputs(*steps, batch=3, units=4, dtype=np.float32):
    state, peephole = (batch, units), (units,)
    return randoms(
        dtype,
        x=(*steps, batch, 2),
        cs_prev=state,
        h_prev=state,
        w=(2 + units, 4 * units),
        wci=peephole,
        wcf=peephole,
        wco=peephole,
        b=(4 * units,),
    )


def lstm_gradient(op, inputs, **attributes):
    names = [*SAVED[: 7 if op.startswith("Block") else 6], "cs_grad", "h_grad"]
    shape = (*inputs["x"].shape[:-1], inputs["wci"].size)
    return Call(op, inputs | randoms(**dict.fromkeys(names, shape)) | attributes)


def steps(count, length=5):
    return {"seq_len_max": np.int64(count)} | lstm_inputs(length)


GRU = randoms(x=(3, 2), h_prev=(3, 4), w_ru=(6, 8), w_c=(6, 4), b_ru=(8,), b_c=(4,))
TUNED = {"use_peephole": True, "cell_clip": 0.5}
BLOCKS = {
    "cell": Call("LSTMBlockCell", lstm_inputs()),
    "cell_tuned": Call("LSTMBlockCell", lstm_inputs() | TUNED | {"forget_bias": -2.0}),
    "cell_half": Call("LSTMBlockCell", lstm_inputs(dtype=np.float16) | {"cell_clip": -1.0}),
    "cell_gradient": lstm_gradient("LSTMBlockCellGrad", lstm_inputs(), use_peephole=False),
    "cell_gradient_tuned": lstm_gradient("LSTMBlockCellGrad", lstm_inputs(), use_peephole=True),
    "block": Call("BlockLSTM", steps(5)),
    "block_v2": Call("BlockLSTMV2", steps(5) | TUNED),
    "block_gradient": lstm_gradient("BlockLSTMGrad", steps(5), use_peephole=True),
    "block_gradient_short": lstm_gradient("BlockLSTMGrad", steps(3), use_peephole=True),
    "block_gradient_none": lstm_gradient("BlockLSTMGrad", steps(0), use_peephole=True),
    "block_gradient_v2": lstm_gradient("BlockLSTMGradV2", steps(4), use_peephole=False),
    "gru": Call("GRUBlockCell", GRU),
    "gru_gradient": Call(
        "GRUBlockCellGrad", GRU | randoms(**dict.fromkeys(["r", "u", "c", "d_h"], (3, 4)))
    ),
}


@pytest.fixture(scope="module")
def blocks(tmp_path_factory):
    return CallModel(tmp_path_factory.mktemp("blocks"), BLOCKS.values())


@pytest.mark.parametrize("name", BLOCKS)
def test_block_ops(blocks, name):
    assert_same(blocks.run(BLOCKS[name]), BLOCKS[name].on_tensorflow())


@pytest.mark.parametrize(("count", "length"), [(2, 5), (0, 5), (0, 0)])
def test_the_steps_after_seq_len_max_are_zero(blocks, count, length):
    call = Call("BlockLSTM", steps(count, length))
    expected = call.on_tensorflow()
    # TensorFlow clears only cs and h there, and leaves the rest uninitialized.
    for y in expected.values():
        y[count:] = 0
    assert_same(blocks.run(call), expected)


def test_the_steps_after_seq_len_max_reach_no_gradient(blocks):
    call = BLOCKS["block_gradient_short"]
    late = (np.arange(5) >= 3)[:, None, None]
    spoilt = {k: np.where(late, np.float32("nan"), call.arguments[k]) for k in ["x", *SAVED]}
    assert_same(blocks.run(call.but(**spoilt)), call.on_tensorflow())


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("block", {"seq_len_max": np.int64(6)}, r"seq_len_max is 6, but must be in \[0, 5\]"),
        ("block", {"w": normal(5, 16)}, r"must have shape \[6, 16\]"),
        ("block_v2", {"wcf": normal(1)}, r"must have shape \[4\]"),
        ("cell", {"x": normal(2)}, "must have rank 2"),
        ("gru", {"b_c": normal(1)}, r"must have shape \[4\]"),
    ],
)
def test_block_ops_refuse(blocks, name, changes, message):
    with pytest.raises(statelift.Error, match=message):
        blocks.run(BLOCKS[name].but(**changes))


def test_training_through_a_block_on_the_engine_and_xla(compare):
    module = tf.Module()
    inputs = lstm_inputs(1)
    module.w = tf.Variable(inputs["w"])

    @signature(tf.TensorSpec([None, 3, 2], name="x"))
    def train(x):
        length = tf.shape(x, tf.int64)[0]
        with tf.GradientTape() as tape:
            h = raw.BlockLSTMV2(**inputs | {"seq_len_max": length, "x": x, "w": module.w}).h
        module.w.assign_sub(0.1 * tape.gradient(h, module.w))
        return {"h": h}

    compare(module, train).check("train", x=normal(6, 3, 2))


@dataclass
class Network:
    mode: str
    version: str = "V3"
    layers: int = 1
    directions: int = 1
    projection: int = 0
    input_mode: str = "linear_input"
    time_major: bool = True
    inputs: int = 3
    dtype: type = np.float32
    units = 4

    def attributes(self):
        direction = ["unidirectional", "bidirectional"][self.directions - 1]
        common = {"rnn_mode": self.mode, "input_mode": self.input_mode, "direction": direction}
        return common | ({"num_proj": self.projection} if self.projection else {})

    @property
    def gates(self):
        return {"lstm": 4, "gru": 3}.get(self.mode, 1)

    @property
    def width(self):
        return self.projection or self.units

    def shapes(self):
        """The shapes of the canonical matrices, and those of the biases."""
        skips = self.input_mode != "linear_input" and self.inputs == self.units
        matrices = []
        for layer, _ in itertools.product(range(self.layers), range(self.directions)):
            inputs = self.directions * self.width if layer else self.inputs * (not skips)
            matrices += [(self.units, inputs)] * self.gates
            matrices += [(self.units, self.width)] * self.gates
            matrices += [(self.projection, self.units)] * bool(self.projection)
        return matrices, [(self.units,)] * (2 * self.gates * self.layers * self.directions)

    def canonical(self, params):
        matrices, biases = self.shapes()
        parts = tf.split(params, [int(np.prod(shape)) for shape in matrices + biases])
        parts = list(map(tf.reshape, parts, matrices + biases))
        return parts[: len(matrices)], parts[len(matrices) :]

    def arguments(self, length=5, lengths=(5, 2, 4)):
        passes, batch = self.layers * self.directions, len(lengths)
        order = (lambda a, b: (a, b)) if self.time_major else (lambda a, b: (b, a))
        arguments = randoms(
            self.dtype,
            input=(*order(length, batch), self.inputs),
            input_h=(*order(passes, batch), self.width),
            input_c=(*order(passes, batch), self.units) if self.mode == "lstm" else (),
            params=(sum(int(np.prod(shape)) for part in self.shapes() for shape in part),),
        )
        arguments["params"] /= 2
        if self.version == "V3":
            arguments |= {"sequence_lengths": np.int32(lengths), "time_major": self.time_major}
        return arguments | self.attributes()

    def cell(self, xs, hs, h, c):
        if self.mode == "lstm":
            i, f, g, o = map(tf.add, xs, hs)
            c = tf.sigmoid(f) * c + tf.sigmoid(i) * tf.tanh(g)
            return tf.sigmoid(o) * tf.tanh(c), c
        if self.mode == "gru":
            r, z = tf.sigmoid(xs[0] + hs[0]), tf.sigmoid(xs[1] + hs[1])
            return (1 - z) * tf.tanh(xs[2] + r * hs[2]) + z * h, c
        return (tf.nn.relu if self.mode == "rnn_relu" else tf.tanh)(xs[0] + hs[0]), c

    def reference(self, x, first_h, first_c, params, lengths):
        """Returns the output and the last states."""
        swap = tf.identity if self.time_major else lambda x: tf.transpose(x, [1, 0, 2])
        x, first_h = swap(x), swap(first_h)
        cells = swap(first_c) if self.mode == "lstm" else first_h
        matrices, biases = map(iter, self.canonical(params))
        last = []
        for _ in range(self.layers):
            outputs = []
            for direction in range(self.directions):
                w, r, bw, br = (
                    list(itertools.islice(parts, self.gates))
                    for parts in (matrices, matrices, biases, biases)
                )
                projection = next(matrices) if self.projection else None
                h, c, ys = first_h[len(last)], cells[len(last)], {}
                for t in range(len(x))[:: -1 if direction else 1]:
                    times = lambda v, m: tf.linalg.matvec(m, v) if m.shape[1] else v  # noqa: E731
                    xs = [times(x[t], m) + b for m, b in zip(w, bw, strict=True)]
                    hs = [times(h, m) + b for m, b in zip(r, br, strict=True)]
                    new_h, new_c = self.cell(xs, hs, h, c)
                    new_h = times(new_h, projection) if self.projection else new_h
                    within = (t < lengths)[:, None]
                    h, c = tf.where(within, new_h, h), tf.where(within, new_c, c)
                    ys[t] = tf.where(within, new_h, 0)
                outputs.append(tf.stack([ys[t] for t in sorted(ys)]))
                last.append((h, c))
            x = tf.concat(outputs, 2)
        h, c = (swap(tf.stack(part)) for part in zip(*last, strict=True))
        return swap(x), h, c if self.mode == "lstm" else 0 * first_c


NETWORKS = {
    "lstm": Network("lstm", ""),
    "gru_deep": Network("gru", "V2", layers=2, directions=2),
    "relu": Network("rnn_relu", layers=2, input_mode="auto_select", dtype=np.float64),
    "tanh": Network("rnn_tanh", directions=2, input_mode="auto_select", inputs=4),
    "gru_skipping": Network("gru", input_mode="skip_input", inputs=4, time_major=False),
    "lstm_projected": Network("lstm", layers=2, directions=2, projection=2, time_major=False),
}


@pytest.mark.parametrize("name", NETWORKS)
def test_cudnn_and_its_gradient(name, tmp_path):
    network = NETWORKS[name]
    arguments = network.arguments(lengths=(5, 2, 0))
    lengths = arguments.get("sequence_lengths", np.int32([5] * 3))
    sources = [tf.constant(arguments[key]) for key in ("input", "input_h", "input_c", "params")]
    with tf.GradientTape() as tape:
        tape.watch(sources)
        results = network.reference(*sources, lengths)
    seeds = [tf.cos(3 * y) for y in results]
    gradients = tape.gradient(results, sources, seeds)

    keys = ["output", "output_h", "output_c"]
    given = {key: np.array(y) for key, y in zip(keys, results, strict=True)}
    given |= {f"{key}_backprop": np.array(y) for key, y in zip(keys, seeds, strict=True)}
    given["reserve_space"] = np.zeros(0, network.dtype)
    if network.version:
        given["host_reserved"] = np.zeros(0, np.int8)
    padding = (np.arange(5)[:, None] >= lengths)[:, :, None]
    arguments["input"][...] = np.where(
        padding if network.time_major else padding.swapaxes(0, 1), np.nan, arguments["input"]
    )
    forward = Call(f"CudnnRNN{network.version}", arguments)
    backward = Call(f"CudnnRNNBackprop{network.version}", arguments | given)
    model = CallModel(tmp_path, [forward, backward])
    for call, expected in [(forward, results), (backward, gradients)]:
        actual = list(model.run(call).values())[: len(expected)]
        assert_same(dict(enumerate(actual)), dict(enumerate(expected)))


@pytest.mark.parametrize("name", ["gru_deep", "lstm_projected"])
def test_cudnn_parameters(name, tmp_path):
    network = NETWORKS[name]
    params = network.arguments()["params"]
    matrices, biases = ([np.array(x) for x in part] for part in network.canonical(params))
    sizes = {"num_layers": network.layers, "num_units": network.units, "input_size": network.inputs}
    common = {key: np.int32(size) for key, size in sizes.items()} | network.attributes()
    version, counts = "", {"num_params": len(biases)}
    if network.projection:
        version = "V2"
        counts = {"num_params_weights": len(matrices), "num_params_biases": len(biases)}
    calls = [
        Call("CudnnRNNParamsSize", common | {"T": tf.float32, "S": tf.int64}),
        Call(f"CudnnRNNParamsToCanonical{version}", common | counts | {"params": params}),
        Call(
            f"CudnnRNNCanonicalToParams{version}", common | {"weights": matrices, "biases": biases}
        ),
    ]
    model = CallModel(tmp_path, calls)
    all_expected = [[np.int64([params.size])], matrices + biases, [params]]
    for call, expected in zip(calls, all_expected, strict=True):
        assert_same(model.run(call), {f"y{i}": y for i, y in enumerate(expected)})
    with pytest.raises(statelift.Error, match=r"matrices and .* but the network has"):
        model.run(calls[2].but(num_layers=np.int32(2**20)))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"sequence_lengths": np.int32([1, 6, 1])}, r"sequence length 6 is not in \[0, 5\]"),
        ({"params": normal(7)}, r"'params' has shape \[7\]"),
        ({"input_c": normal(2, 1, 4)}, "'input_c' has shape"),
        ({"input_mode": "skip_input"}, "as many inputs as units"),
        ({"dropout": 0.5}, "is_training=False"),
    ],
)
def test_cudnn_refuses(changes, message, tmp_path):
    call = Call("CudnnRNNV3", Network("lstm", layers=2).arguments() | changes)
    with pytest.raises(statelift.Error, match=message):
        CallModel(tmp_path, [call]).run(call)


@pytest.mark.parametrize("build", ["cuda", "rocm"])
@pytest.mark.parametrize("kind", ["GRU", "LSTM"])
def test_what_keras_exports_on_a_gpu_gives_its_cpu_results(
    kind, build, tmp_path, monkeypatch, capfd
):
    """Keras orders the gates by the build of TensorFlow that it runs on."""
    layer = getattr(keras.layers, kind)(5, return_sequences=True, go_backwards=True)
    layer.build((None, None, 3))
    layer.set_weights([normal(*weight.shape) / 2 for weight in layer.weights])
    module = module_of(**{weight.name: weight.numpy() for weight in layer.weights})
    weights = [getattr(module, weight.name) for weight in layer.weights]
    info = {f"is_{each}_build": each == build for each in ("cuda", "rocm")}
    monkeypatch.setattr(tf.sysconfig, "get_build_info", lambda: info)

    def with_gradients(function, x, sources):
        with tf.GradientTape() as tape:
            y = function(x)
        return {f"y{i}": y for i, y in enumerate([y, *tape.gradient(y, sources, y)])}

    @tf.function
    def on_gpu(x):
        states = [tf.zeros([tf.shape(x)[0], 5])] * (1 if kind == "GRU" else 2)
        cudnn = getattr(keras_rnn, f"_cudnn_{kind.lower()}")
        return cudnn(x, *states, *weights, None, False, True, True)[1]

    @signature(tf.TensorSpec([None, None, 3]))
    def run(x):
        return with_gradients(on_gpu, x, weights)

    monkeypatch.setenv("STATELIFT_LOG_COMPILES", "1")
    compiled = statelift.load(save(tmp_path, module, run)).signatures["run"]
    for index, sizes in enumerate([(2, 6), (3, 4), (5, 9), (4, 2)]):
        x = normal(*sizes, 3)
        assert_same(compiled(x=x), with_gradients(layer, x, layer.weights))
        assert ("statelift: compiled" in capfd.readouterr().err) == (index < 2)
