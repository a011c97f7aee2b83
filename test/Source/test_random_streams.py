"""Which calls of a seeded op share a stream, and what the random ops refuse."""

import numpy as np
import pytest
import safetensors.numpy
import statelift
import tensorflow as tf
from crafted import F, I, L, call, const, function, node, refusal, write
from harness import assert_identical, assert_same
from sessions import assert_as_in_session, save_graph
from tf_models import COUNT, save, signature
from xla_bundle import Bundle

v1 = tf.compat.v1


def uniform():
    return tf.random.uniform([], seed=3)


def total(draw, n):
    def body(i, so_far):
        return i + 1, 2 * so_far + draw()

    return tf.while_loop(lambda i, _: i < n, body, (0, 0.0), parallel_iterations=1)[1]


def draws_of_every_kind():
    """A function of a count, which reaches one seeded op in many ways."""
    draw = tf.function(uniform)
    pair = tf.function(lambda: draw() + 2 * draw(), autograph=False)
    loop = tf.function(lambda n: total(uniform, n), autograph=False)
    branch = tf.function(lambda n: tf.cond(n > 1, uniform, uniform), autograph=False)

    def draws(n):
        return {
            "calls": tf.stack([draw(), draw(), pair(), pair()]),
            "loops": tf.stack([loop(n), loop(n + 1), total(pair, n)]),
            "branches": tf.stack([branch(n), branch(n - 1), tf.switch_case(n, [draw] * 3)]),
        }

    return draws


def test_each_call_site_and_signature_has_its_stream(tmp_path):
    draws = draws_of_every_kind()
    apart = tf.function(uniform, experimental_attributes={"_noinline": True})

    @signature(COUNT)
    def first(n):
        return draws(n) | {"not inlined": tf.stack([apart(), apart()])}

    tf.saved_model.save(tf.Module(), tmp_path / "model", {"first": first, "second": first})
    model, loaded = statelift.load(tmp_path / "model"), tf.saved_model.load(tmp_path / "model")

    def check(model, name, n):
        assert_same(model.signatures[name](n=n), loaded.signatures[name](n=tf.constant(n)))

    for name, n in [("first", 2), ("first", 0), ("second", 2), ("first", 1)]:
        check(model, name, n)
    model.save_state(tmp_path / "state.npz")
    resumed = statelift.load(tmp_path / "model")
    resumed.load_state(tmp_path / "state.npz")
    check(resumed, "second", 1)


def test_the_signatures_of_a_session_share_their_nodes(tmp_path):
    def define():
        n, draw = v1.placeholder(tf.int32, []), tf.function(uniform)
        outputs = {"node": uniform(), "call": draw(), "again": draw(), "loop": total(draw, n)}
        return {"a": ({"n": n}, outputs), "b": ({"n": n}, outputs | {"own": draw()})}

    assert_as_in_session(save_graph(tmp_path, define), *((name, {"n": 2}) for name in "abab"))


def test_call_sites_in_mlir(tmp_path):
    (tmp_path / "a.mlir").write_text("""
        func.func @draw() -> tensor<1xf32> {
          %n = "tf.Const"() {value = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
          %x = "tf.RandomUniform"(%n) {seed = 1, seed2 = 2} : (tensor<1xi32>) -> tensor<1xf32>
          return %x : tensor<1xf32>
        }
        func.func @twice() -> (tensor<1xf32>, tensor<1xf32>) {
          %a = call @draw() : () -> tensor<1xf32>
          %b = call @draw() : () -> tensor<1xf32>
          return %a, %b : tensor<1xf32>, tensor<1xf32>
        }""")
    signatures = statelift.load(tmp_path / "a.mlir").signatures
    draws = [signatures["draw"]()["result0"] for _ in range(2)]
    assert draws[0] != draws[1]
    for draw in draws:
        assert_identical(signatures["twice"](), {"result0": draw, "result1": draw})


@pytest.mark.parametrize("extension", ["npz", "safetensors"])
def test_a_counter_that_call_sites_once_shared_is_given_to_each(tmp_path, extension):
    draw = tf.function(uniform)
    unseeded = tf.function(lambda: tf.random.normal([]), autograph=False)

    @signature()
    def train():
        return {"y": draw(), "noise": unseeded() - unseeded()}

    @signature()
    def sample():
        return {"y": draw()}

    model = statelift.load(save(tmp_path / "model", tf.Module(), train, sample))
    # As version 0.1 wrote it, after two calls of `train`.
    seed, seed2 = v1.random.get_seed(3)
    old = {
        "_rng/random_uniform/RandomUniform": np.uint64([2 * 256, seed2, seed]),
        "_rng/random_normal/RandomStandardNormal": np.uint64([4 * 256, 5, 6]),
    }
    file = tmp_path / f"state.{extension}"
    np.savez(file, **old) if extension == "npz" else safetensors.numpy.save_file(old, file)
    model.load_state(file)
    third = [train()["y"] for _ in range(3)][-1]
    resumed = model.signatures["train"]()
    assert resumed["y"] == model.signatures["sample"]()["y"] == third
    assert resumed["noise"] != 0

    model.compile(tmp_path / "bundle")
    bundle, fourth = Bundle(tmp_path / "bundle"), train()["y"]
    assert bundle.call("train", {})["y"] == bundle.call("sample", {})["y"] == fourth


@pytest.mark.parametrize(("depth", "message"), [(40, "limit of 2000000 ops"), (0, "recursive")])
def test_endless_call_sites_are_refused(tmp_path, depth, message):
    draw = node("r", "RandomUniform", "n:output:0", T=I, dtype=F, seed=1)
    nodes = [const("n", [1]), draw, call("again", "f0", "r:output:0")]
    functions = [function("f0", nodes, "r:output:0" if depth else "again:output:0")]
    for level in range(depth):
        twice = [call("a", f"f{level}", "x"), call("b", f"f{level}", "a:output:0")]
        functions.append(function(f"f{level + 1}", twice, "b:output:0"))
    assert message in refusal(write(tmp_path, [call("y", f"f{depth}", "x")], functions))


KEYED = {"shape": [1], "key": np.uint64([1]), "counter": np.uint64([1, 2]), "alg": 1}
LOGITS = np.zeros((2, 3), np.float32)


@pytest.mark.parametrize(
    ("op", "inputs", "message"),
    [
        ("RandomUniform", {"shape": 3}, "'shape' .* must have rank 1"),
        ("StatelessRandomNormal", {"shape": [[3]], "seed": [1, 2]}, "'shape' .* must have rank 1"),
        (
            "RandomUniformInt",
            {"shape": [2], "minval": [1], "maxval": 5},
            "'minval' .* must have rank 0",
        ),
        ("StatelessRandomUniformV2", KEYED | {"key": np.uint64(1)}, "key must have the shape"),
        ("StatelessRandomUniformV2", KEYED | {"counter": np.uint64([1])}, "counter must be"),
        ("StatelessRandomUniformV2", KEYED | {"counter": np.uint64([[1], [2]])}, "counter must be"),
        ("StatelessRandomUniformV2", KEYED | {"alg": [1]}, "'alg' .* must have rank 0"),
        ("Multinomial", {"logits": LOGITS[:, :0], "num_samples": 0}, "at least one class"),
        ("Multinomial", {"logits": LOGITS, "num_samples": -1}, "negative"),
        (
            "Multinomial",
            {"logits": LOGITS, "num_samples": [1]},
            "'num_samples' .* must have rank 0",
        ),
    ],
)
def test_what_tensorflow_refuses_is_refused(tmp_path, op, inputs, message):
    options = {"dtype": F} if op == "RandomUniform" else {}
    with pytest.raises(tf.errors.InvalidArgumentError):
        getattr(tf.raw_ops, op)(**inputs, **options)
    result = {"RandomUniformInt": I, "Multinomial": L}.get(op, F)
    types = {"T": F} if op == "Multinomial" else {"T": I, "Tseed": I, "Tout": I, "dtype": F}
    nodes = [*(const(*item) for item in inputs.items()), node("y", op, *inputs, **types)]
    with pytest.raises(statelift.Error, match=message):
        statelift.load(write(tmp_path, nodes, dtype=result)).signatures["f"]()
