"""Records the workloads into build/bench, unless they are there, and prints their names."""

import argparse
import contextlib
import hashlib
import itertools
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray
from recording import CHECKED_CALLS, SIGNATURE, Arrays, Recording

Outputs = dict[str, tf.Tensor]


@dataclass
class Workload:
    state: Any
    """The variables and tables that `step` uses, in lists nested in any way."""
    step: Callable[..., Outputs]
    calls: list[Arrays]
    """One call is repeated. Of several, each is made once."""


Builder = Callable[[], Workload]
WORKLOADS: dict[str, tuple[str, Builder]] = {}


def workload(title: str) -> Callable[[Builder], Builder]:
    def register(build: Builder) -> Builder:
        WORKLOADS[build.__name__] = title, build
        return build

    return register


def normal(*shape: int) -> NDArray[np.float32]:
    return np.random.standard_normal(shape).astype(np.float32)


def integers(limit: int, count: int) -> NDArray[np.int32]:
    return np.random.randint(limit, size=count, dtype=np.int32)


def weight(*shape: int, scale: float = 0.1) -> tf.Variable:
    return tf.Variable(scale * normal(*shape))


def zeros(*shape: int) -> tf.Variable:
    return tf.Variable(tf.zeros(shape))


def inference(net: keras.Model) -> Workload:
    def step(x: tf.Tensor) -> Outputs:
        return {"y": net(x, training=False)}

    return Workload(
        [v.value for v in net.variables], step, [{"x": normal(1, *net.input_shape[1:])}]
    )


def training(net: keras.Model, batch: int) -> Workload:
    """An Adam step of a classifier."""
    optimizer = keras.optimizers.Adam(1e-4)
    optimizer.build(net.trainable_variables)

    def step(x: tf.Tensor, y: tf.Tensor) -> Outputs:
        with tf.GradientTape() as tape:
            logits = net(x, training=True)
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(y, logits))
        optimizer.apply(tape.gradient(loss, net.trainable_variables), net.trainable_variables)
        return {"loss": loss}

    x, y = normal(batch, *net.input_shape[1:]), integers(net.output_shape[1], batch)
    return Workload(
        [v.value for v in net.variables + optimizer.variables], step, [{"x": x, "y": y}]
    )


@workload("GRU, one frame")
def gru_frame() -> Workload:
    w, u, head, h = weight(40, 192), weight(64, 192), weight(64, 12), zeros(1, 64)

    def step(x: tf.Tensor) -> Outputs:
        (xz, xr, xn), (hz, hr, hn) = tf.split(x @ w, 3, 1), tf.split(h @ u, 3, 1)
        z = tf.sigmoid(xz + hz)
        h.assign(z * h + (1 - z) * tf.tanh(xn + tf.sigmoid(xr + hr) * hn))
        return {"p": tf.nn.softmax(h @ head)}

    return Workload([w, u, head, h], step, [{"x": normal(1, 40)}])


@workload("Kalman filter, 2,000 steps")
def kalman_loop() -> Workload:
    x, p, outliers = zeros(6, 1), tf.Variable(tf.eye(6)), tf.Variable(0)
    f = tf.constant(0.95 * np.eye(6) + 0.05 * np.eye(6, k=1), tf.float32)
    h = tf.constant(normal(1, 6))

    def step(z: tf.Tensor) -> Outputs:
        for i in tf.range(2000):
            x.assign(f @ x)
            p.assign(f @ p @ tf.transpose(f) + 0.01 * tf.eye(6))
            if tf.abs(z[i]) < 2.5:
                gain = p @ tf.transpose(h) / (h @ p @ tf.transpose(h) + 1.0)
                x.assign_add(gain * (z[i] - h @ x))
                p.assign_sub(gain @ h @ p)
            else:
                outliers.assign_add(1)
        return {"x": x.read_value()}

    return Workload([x, p, outliers], step, [{"z": normal(2000)}])


@workload("Online SGD, 2,000 steps")
def online_sgd_loop() -> Workload:
    w, b = zeros(32), zeros()

    def step(x: tf.Tensor, y: tf.Tensor) -> Outputs:
        for i in tf.range(2000):
            error = tf.sigmoid(tf.reduce_sum(w * x[i]) + b) - y[i]
            w.assign_sub(0.01 * error * x[i])
            b.assign_sub(0.01 * error)
        return {"w": w.read_value()}

    labels = integers(2, 2000).astype(np.float32)
    return Workload([w, b], step, [{"x": normal(2000, 32), "y": labels}])


@workload("50 MB table, update of 64 rows")
def table_update() -> Workload:
    """Fast only if the table is never copied."""
    table = tf.Variable(tf.fill([200_000, 64], 0.5))

    def step(ids: tf.Tensor, target: tf.Tensor) -> Outputs:
        error = tf.gather(table, ids) - target
        table.scatter_sub(tf.IndexedSlices(0.001 * error, ids))
        return {"loss": tf.reduce_mean(error * error)}

    return Workload([table], step, [{"ids": integers(200_000, 64), "target": normal(64, 64)}])


@workload("Decoder, one token")
def decoder_token() -> Workload:
    """Four layers, 256 wide, with the cache of keys and values in variables."""
    shapes = [(256, 768), (256, 256), (256, 1024), (1024, 256)]
    layers = [[weight(*shape, scale=0.03) for shape in shapes] for _ in range(4)]
    # A prompt of 8 tokens is in the cache. With none, every call would give the same output.
    caches = [[weight(256, 4, 64), weight(256, 4, 64)] for _ in layers]
    count = tf.Variable(8)

    def norm(x: tf.Tensor) -> tf.Tensor:
        return x * tf.math.rsqrt(tf.reduce_mean(x * x, -1, keepdims=True) + 1e-6)

    def step(x: tf.Tensor) -> Outputs:
        slot, seen = [[count % 256]], tf.range(256) <= count
        for (qkv, out, up, down), (keys, values) in zip(layers, caches, strict=True):
            q, k, v = tf.unstack(tf.reshape(norm(x) @ qkv, [3, 4, 64]))
            keys.scatter_nd_update(slot, k[None])
            values.scatter_nd_update(slot, v[None])
            attention = tf.nn.softmax(tf.where(seen, tf.einsum("hd,thd->ht", q, keys) / 8, -1e9))
            x += tf.reshape(tf.einsum("ht,thd->hd", attention, values), [1, 256]) @ out
            x += tf.nn.gelu(norm(x) @ up) @ down
        count.assign_add(1)
        return {"y": x}

    return Workload([layers, caches, count], step, [{"x": normal(1, 256)}])


@workload("MLP, Adam step")
def mlp_training() -> Workload:
    dense = keras.layers.Dense
    layers = [keras.Input([784]), dense(256, "relu"), dense(128, "relu"), dense(10)]
    return training(keras.Sequential(layers), batch=64)


@workload("LSTM, Adam step")
def lstm_training() -> Workload:
    layers = [keras.Input([50, 16]), keras.layers.LSTM(64), keras.layers.Dense(10)]
    return training(keras.Sequential(layers), batch=16)


@workload("CNN, Adam step")
def cnn_training() -> Workload:
    layers = [keras.Input([32, 32, 3])]
    for filters in (32, 64, 128):
        layers += [
            keras.layers.Conv2D(filters, 3, padding="same", use_bias=False),
            keras.layers.BatchNormalization(),
            keras.layers.ReLU(),
            keras.layers.MaxPool2D(),
        ]
    layers += [keras.layers.GlobalAveragePooling2D(), keras.layers.Dense(10)]
    return training(keras.Sequential(layers), batch=32)


# These two give logits: with random weights, a softmax would hide a wrong answer.
@workload("MobileNetV2, one image")
def mobilenet_v2() -> Workload:
    return inference(keras.applications.MobileNetV2(weights=None, classifier_activation=None))


@workload("ResNet-50, one image")
def resnet50() -> Workload:
    return inference(keras.applications.ResNet50(weights=None, classifier_activation=None))


@workload("Host loop of two stages")
def host_loop() -> Workload:
    """A hash table keeps the loop on the host. Stage two can overlap the next trip's stage one."""
    first, second, w = zeros(1, 48), zeros(1, 48), weight(48, 48, scale=0.05)
    entries = tf.lookup.KeyValueTensorInitializer(np.arange(3), tf.constant([0.5, 1.0, 2.0]))
    gains = tf.lookup.StaticHashTable(entries, 0.0)

    def settle(state: tf.Variable, drive: tf.Tensor) -> tf.Tensor:
        h = state.read_value()
        for _ in tf.range(1000):
            h = 0.999 * h + 0.001 * tf.tanh(h @ w + drive)
        state.assign(h)
        return h

    def step(x: tf.Tensor) -> Outputs:
        for i in tf.range(32):
            h = settle(first, x[i])
            key = tf.cast(i % 3, tf.int64) + tf.cast(h[0, 0] > 2, tf.int64)
            settle(second, gains.lookup(key) * h)
        return {"h": second.read_value()}

    return Workload([first, second, w, gains], step, [{"x": normal(32, 48)}])


@workload("Text, a new length at each call")
def changing_shapes() -> Workload:
    """Pools the embeddings of a text's tokens by attention, into a running summary."""
    embeddings, w, query, summary = weight(1000, 64), weight(64, 64), weight(64, 1), zeros(64)

    def step(tokens: tf.Tensor) -> Outputs:
        h = tf.tanh(tf.gather(embeddings, tokens) @ w)
        pooled = tf.reduce_sum(tf.nn.softmax(h @ query, axis=0) * h, axis=0)
        return {"summary": summary.assign(0.9 * summary + 0.1 * pooled)}

    calls = [{"tokens": integers(1000, length)} for length in 100 + np.random.permutation(300)]
    return Workload([embeddings, w, query, summary], step, calls)


# These two are growth.py's. Their widths are random, so that few kernels are equal.
def deep_mlp(layers: int) -> Workload:
    dense = [keras.layers.Dense(16 + int(n), "tanh") for n in integers(32, layers)]
    return inference(keras.Sequential([keras.Input([16]), *dense]))


def adam_step(variables: int) -> Workload:
    """The layers stand side by side, so that the model grows in variables and not in depth."""
    x = keras.Input([16])
    dense = [keras.layers.Dense(16 + int(n), use_bias=False) for n in integers(128, variables)]
    logits = keras.layers.Concatenate()([layer(x) for layer in dense])
    return training(keras.Model(x, logits), batch=4)


def input_specs(calls: list[Arrays]) -> list[tf.TensorSpec]:
    """Leaves open the sizes in which the calls differ."""
    specs = []
    for name, first in calls[0].items():
        axes = zip(*(call[name].shape for call in calls), strict=True)
        shape = [sizes[0] if len(set(sizes)) == 1 else None for sizes in axes]
        specs.append(tf.TensorSpec(shape, first.dtype, name))
    return specs


def record(name: str, title: str, build: Builder) -> Recording:
    recording = Recording(name)
    version = f"{tf.__version__} {hashlib.sha256(Path(__file__).read_bytes()).hexdigest()}"
    if recording.index.get("version") == version:
        return recording
    print(f"Recording {name}", file=sys.stderr)
    shutil.rmtree(recording.folder, ignore_errors=True)
    keras.utils.set_random_seed(0)
    built = build()
    step = tf.function(built.step, input_signature=input_specs(built.calls))
    module = tf.Module()
    module.state = built.state
    tf.saved_model.save(module, str(recording.model), {SIGNATURE: step})
    checked = itertools.islice(itertools.cycle(built.calls), CHECKED_CALLS)
    outputs = [tf.nest.map_structure(np.array, step(**inputs)) for inputs in checked]
    recording.save(title, version, built.calls, outputs)
    return recording


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"of {', '.join(WORKLOADS)}; the default is all")
    names = parser.parse_args().names or list(WORKLOADS)
    if unknown := [name for name in names if name not in WORKLOADS]:
        sys.exit(f"no workload is named {', '.join(unknown)}; choose from {', '.join(WORKLOADS)}")
    with contextlib.redirect_stdout(sys.stderr):
        for name in names:
            record(name, *WORKLOADS[name])
    print(*names)


if __name__ == "__main__":
    main()
