"""Loops of generation, written as Hugging Face's `generate` writes them."""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, command, normal
from tensorflow.compiler.tf2xla.python import xla
from tf_models import module_of, save, signature

BEAMS, HEADS, DEPTH, TRIPS = 3, 2, 16, 6


def attend(query, keys, values):
    return tf.nn.softmax(tf.matmul(query, keys, transpose_b=True)) @ values


def stacked_step(cache, query, key, value):
    """GPT-2 keeps its keys and values in one tensor."""
    keys, values = tf.unstack(cache, 2)
    keys, values = tf.concat([keys, key], -2), tf.concat([values, value], -2)
    return attend(query, keys, values), tf.stack([keys, values])


def merged_step(cache, query, key, _):
    """Whisper merges the heads with the batch."""
    whole = tf.concat([cache, key], -2)
    rows = tf.reshape(whole, [BEAMS * HEADS, -1, DEPTH])
    result = attend(tf.reshape(query, [BEAMS * HEADS, 1, DEPTH]), rows, tf.sin(rows[:, ::-1]))
    return tf.reshape(result, query.shape), whole


def beam_step(cache, query, key, value):
    """A beam search goes on with the caches of the best beams."""
    result, whole = stacked_step(cache, query, key, value)
    best = tf.argmax(result[:, 0, 0, :BEAMS], 1)
    turned = tf.transpose(whole, [1, 2, 3, 4, 0])[None]
    return result, tf.transpose(tf.gather(turned, best[None], batch_dims=1)[0], [4, 0, 1, 2, 3])


def decoder(folder, step):
    module = module_of(w=normal(3, 1, DEPTH, DEPTH) / 4)
    front = [] if step is merged_step else [2]

    @signature(tf.TensorSpec([*front, BEAMS, HEADS, None, DEPTH]), tf.TensorSpec([], tf.int32))
    def generate(prompt, trips):
        cache = tf.pad(prompt, [[0, 0]] * (len(front) + 2) + [[0, TRIPS], [0, 0]])
        x, axis = (
            tf.ones([BEAMS, HEADS, 1, DEPTH]),
            tf.one_hot(len(front) + 2, len(front) + 4, 1, 0),
        )
        for trip in tf.range(trips):
            tf.autograph.experimental.set_loop_options(shape_invariants=[(cache, prompt.shape)])
            result, whole = step(cache, *[x @ module.w[i] for i in range(3)])
            slot = axis * (tf.shape(prompt)[-2] + trip)
            cache = xla.dynamic_update_slice(whole[..., :-1, :], whole[..., -1:, :], slot)
            cache = tf.ensure_shape(cache, prompt.shape)
            x = tf.ensure_shape(tf.tanh(x + result), x.shape)
        return {"x": x, "cache": cache}

    return save(folder, module, generate), generate, [*front, BEAMS, HEADS]


@pytest.mark.parametrize("step", [stacked_step, merged_step, beam_step])
def test_a_decoder_agrees_at_each_length(tmp_path, step):
    path, generate, front = decoder(tmp_path, step)
    compiled = statelift.load(path).signatures["generate"]
    for length, trips in [(5, TRIPS), (9, 3), (4, TRIPS + 2), (1, 0)]:
        inputs = {"prompt": normal(*front, length, DEPTH), "trips": np.int32(trips)}
        assert_same(compiled(**inputs), generate(**inputs))


def test_a_trip_does_not_copy_the_cache(tmp_path):
    path, _, front = decoder(tmp_path / "model", stacked_step)
    np.savez(tmp_path / "in.npz", prompt=normal(*front, 4000, DEPTH), trips=np.int32(TRIPS))
    done = command("run", path, "--inputs", tmp_path / "in.npz", "--profile")
    rows = [line.split(None, 4) for line in (done.stdout + done.stderr).splitlines()]
    in_loop = [(row[3], row[4]) for row in rows if len(row) == 5 and "'while" in row[4]]
    assert "dot_general" in dict(in_loop)
    for kernel, node in in_loop:
        assert kernel not in ("copy", "slice"), node
        assert "concat" not in node


@pytest.mark.parametrize(
    ("window", "starts", "message"),
    [([4, 1], [0, 0], "does not fit"), ([1], [0, 0], "does not fit"), ([1, 1], [0], "its indices")],
)
def test_a_window_must_fit(tmp_path, window, starts, message):
    @signature(tf.TensorSpec(None), tf.TensorSpec([None], tf.int64))
    def write(x, at):
        return {"y": xla.dynamic_update_slice(x, tf.ones(window), at)}

    model = statelift.load(save(tmp_path, tf.Module(), write))
    with pytest.raises(statelift.Error, match=f"XlaDynamicUpdateSlice.*{message}"):
        model.signatures["write"](x=normal(3, 2), at=starts)


def test_a_batch_that_shares_one_matrix(tmp_path):
    @signature(tf.TensorSpec(None), tf.TensorSpec(None))
    def run(a, b):
        return {"y": a @ b, "turned": tf.matmul(a, b, transpose_a=True, transpose_b=True)}

    compiled = statelift.load(save(tmp_path, tf.Module(), run)).signatures["run"]
    for left, right in [((2, 4, 4), (1, 4, 4)), ((4, 4), (1, 1, 4, 4)), ((3, 2, 4, 4), (1, 4, 4))]:
        inputs = {"a": normal(*left), "b": normal(*right, seed=1)}
        assert_same(compiled(**inputs), run(**inputs))
