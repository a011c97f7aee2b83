"""Exports with open sizes, on XLA, on IREE and under jax.export. The engine is the reference."""

import jax
import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, command, normal
from iree_bundle import IreeBundle
from tf_models import ROW, module_of, save, signature
from xla_bundle import Bundle, CheckFailed

MATRIX = tf.TensorSpec([None, None])
IMAGES = tf.TensorSpec([None, None, None, 2])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    m = module_of(
        w=normal(5, 2),
        table=normal(7, 4),
        square=normal(4, 4) / 2,
        kernel=normal(3, 3, 2, 2),
    )

    @signature(tf.TensorSpec([None, 5]), tf.TensorSpec([None, 2]))
    def train(x, y):
        with tf.GradientTape() as tape:
            errors = tf.reduce_sum((tf.tanh(x @ m.w) - y) ** 2, axis=1)
            loss = tf.reduce_mean(errors)
        m.w.assign_sub(0.1 * tape.gradient(loss, m.w))
        return {"loss": loss, "errors": errors}

    @signature(tf.TensorSpec([None, None], tf.int32))
    def attend(ids):
        x = tf.gather(m.table, ids)
        heads = tf.reshape(tf.tensordot(x, m.square, 1), [tf.shape(x)[0], -1, 2, 2])
        weights = tf.nn.softmax(tf.einsum("bqhd,bkhd->bhqk", heads, heads))
        return {"mixed": tf.einsum("bhqk,bkhd->bqhd", weights, heads)}

    @signature(tf.TensorSpec([None, None, 4]))
    def recur(x):
        steps = tf.transpose(x, [1, 0, 2])
        states, sums = tf.scan(
            lambda last, step: (tf.tanh(last[0] @ m.square + step), last[0] + last[1]),
            steps,
            (steps[0], tf.zeros_like(steps[0])),
        )
        return {"states": states * sums, "score": (states[-1] + sums[-1]) @ m.square[:, :1]}

    @signature(IMAGES)
    def see(x):
        x = tf.nn.conv2d(x, m.kernel, 2, "SAME")
        x = tf.nn.depthwise_conv2d(x, m.kernel, [1, 1, 1, 1], "SAME")
        return {"pooled": tf.nn.max_pool2d(x, 2, 2, "VALID"), "resized": tf.image.resize(x, [5, 6])}

    @signature(MATRIX, ROW)
    def move(x, y):
        rows = tf.shape(x)[0]
        return {
            "outer": x[:, :, None] * y,
            "joined": tf.concat([tf.reshape(x, [-1]), y], 0),
            "padded": tf.pad(x, [[rows, 1], [0, rows]]),
            "gathered": tf.gather(x, rows - 1 - tf.range(rows)),
            "sizes": tf.shape(x),
            "order": tf.argsort(x),
        }

    @signature(ROW, MATRIX)
    def fold(x, y):
        return {"rows": tf.reshape(x, [-1, 7]), "product": y @ m.w}

    @signature(tf.TensorSpec([None, None], tf.complex64))
    def transform(z):
        return {"spectrum": tf.signal.fft(z, name="my_fft")}

    functions = train, attend, recur, see, move, fold, transform
    return save(tmp_path_factory.mktemp("open"), m, *functions)


CALLS = {
    "train": [{"x": normal(n, 5), "y": normal(n, 2)} for n in (3, 1)],
    "attend": [{"ids": np.int32(np.arange(b * t).reshape(b, t) % 7)} for b, t in [(2, 5), (1, 1)]],
    "recur": [{"x": normal(b, t, 4)} for b, t in [(3, 3), (2, 1)]],
    "see": [{"x": normal(*shape, 2)} for shape in [(2, 7, 10), (1, 4, 3)]],
    "move": [{"x": normal(a, b), "y": normal(c)} for a, b, c in [(2, 3, 4), (1, 1, 1)]],
    "fold": [{"x": normal(14), "y": normal(3, 5)}],
}


@pytest.mark.parametrize("name", CALLS)
def test_one_bundle_serves_all_sizes_on_xla_and_iree(path, tmp_path, name):
    model = statelift.load(path)
    model.compile(tmp_path, signatures=name)
    bundles = Bundle(tmp_path), IreeBundle(tmp_path)
    for inputs in CALLS[name]:
        expected = model.signatures[name](**inputs)
        for bundle in bundles:
            assert_same(bundle.call(name, inputs), expected)
            assert_same(bundle.variables, model.variables)


@pytest.mark.parametrize("runner", [Bundle, IreeBundle])
def test_sizes_that_do_not_fit_fail_a_check_and_keep_the_state(path, tmp_path, runner):
    model = statelift.load(path)
    model.compile(tmp_path, signatures="train")
    bundle = runner(tmp_path)
    for rows, labels, condition in [(3, 4, r"y.shape\[0\] == x.shape\[0\]"), (0, 0, ">= 1")]:
        with pytest.raises(CheckFailed, match=condition):
            bundle.call("train", {"x": normal(rows, 5), "y": normal(labels, 2)})
        assert_same(bundle.variables, model.variables)


def test_sizes_are_restricted_only_as_the_model_requires(path, tmp_path):
    statelift.load(path).compile(tmp_path, signatures=["move", "fold"])
    conditions = {
        name: {error.split("must satisfy ")[1] for error in entry["errors"] if "satisfy" in error}
        for name, entry in Bundle(tmp_path).manifest["signatures"].items()
    }
    assert conditions["move"] == {"x.shape[0] >= 1", "x.shape[1] >= 1", "y.shape[0] >= 1"}
    assert "y.shape[1] == 5" in conditions["fold"]
    with pytest.raises(CheckFailed, match=r"floordiv\(x.shape\[0\], 7\)"):
        Bundle(tmp_path).call("fold", {"x": normal(15), "y": normal(3, 5)})


def test_an_op_that_needs_a_number_is_refused_until_that_size_is_fixed(path, tmp_path):
    start = ["compile", path, "-o", tmp_path, "--signature", "transform"]
    refusal = command(*start, status=1).stderr
    assert "my_fft" in refusal
    assert "z.shape[1]" in refusal
    assert "--shape z=?," in refusal

    command(*start, "--shape", "z=?,4")
    bundle = Bundle(tmp_path)
    entry = bundle.manifest["signatures"]["transform"]
    assert entry["arguments"][0]["shape"] == entry["results"][0]["shape"] == [None, 4]
    z = np.complex64(normal(3, 4))
    assert_same(bundle.call("transform", {"z": z}), {"spectrum": np.fft.fft(z)})


def test_none_leaves_a_size_open_in_python(path, tmp_path):
    shapes = {"x": (None, 8, 6, None)}
    statelift.load(path).compile(tmp_path, signatures="see", shapes=shapes)
    entry = Bundle(tmp_path).manifest["signatures"]["see"]
    assert entry["arguments"][-1]["shape"] == [None, 8, 6, 2]
    assert entry["results"][0]["shape"] == [None, 2, 1, 4]


SYMBOLIC = {
    "train": {"x": "b, 5", "y": "b, 2"},
    "recur": {"x": "b, t, 4"},
    "see": {"x": "b, h, w, 2"},
    "move": {"x": "a, b", "y": "c"},
}


def export(model, name, shapes, dtype=np.float32, checks="raise"):
    scope = jax.export.SymbolicScope()
    specs = {
        key: jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape, scope=scope), dtype)
        for key, shape in shapes.items()
    }
    pure = model.signatures[name].to_jax(checks=checks)
    return jax.export.export(jax.jit(pure))(dict(model.variables), **specs)


@pytest.mark.parametrize("name", SYMBOLIC)
def test_jax_export_takes_symbolic_shapes(path, name):
    model = statelift.load(path)
    exported = export(model, name, SYMBOLIC[name], checks="return")
    for inputs in CALLS[name]:
        state, outputs = exported.call(dict(model.variables), **inputs)
        assert outputs.pop("_error") == 0
        assert_same(outputs, model.signatures[name](**inputs))
        assert_same(state, model.variables)


def test_jax_export_gives_formulas_and_asserts_its_conditions(path):
    model = statelift.load(path)
    exported = export(model, "train", {"x": "2 * a, 5", "y": "b, 2"})
    assert "(2*a,)" in [str(aval.shape) for aval in exported.out_avals]
    with pytest.raises(ValueError, match="refining shapes") as failure:
        exported.call(dict(model.variables), x=normal(4, 5), y=normal(3, 2))
    assert "y.shape[0] == x.shape[0]" in str(failure.value.__cause__)
    with pytest.raises(statelift.UnsupportedError, match=r"my_fft.*not symbolic"):
        export(model, "transform", {"z": "b, n"}, np.complex64)
