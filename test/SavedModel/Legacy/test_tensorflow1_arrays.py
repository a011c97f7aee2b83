"""TensorFlow 1's TensorArray has its rules, in compiled code and on the host."""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, normal

ops, v1 = tf.raw_ops, tf.compat.v1
FLOAT = {"dtype": tf.float32}


class Array:
    """Makes one access after another. Its items are rows of `x`."""

    def __init__(self, x, on_host, size=2, **options):
        self.x, self.on_host = x, on_host
        self.handle, self.last = ops.TensorArrayV3(size=size, **FLOAT, **options)

    def then(self, op, **inputs):
        flow = tf.reduce_sum(tf.cast(self.last, tf.float32))
        if self.on_host:
            # No cluster can hold the array on both sides of these ops.
            zero = tf.strings.to_number(tf.as_string(flow)) * 0
            inputs |= {
                key: inputs[key] + tf.cast(zero, tf.int32)
                for key in inputs.keys() & {"index", "indices"}
            }
        self.last = tf.nest.flatten(op(handle=self.handle, flow_in=flow, **inputs))[0]
        return self

    def write(self, index, width=3):
        value = v1.placeholder_with_default(self.x[0, :width], None)
        return self.then(ops.TensorArrayWriteV3, index=index, value=value)

    def scatter(self, *indices):
        value = self.x[: len(indices)]
        return self.then(ops.TensorArrayScatterV3, indices=tf.constant(indices), value=value)

    def split(self, *lengths):
        return self.then(ops.TensorArraySplitV3, lengths=lengths, value=self.x[: sum(lengths)])

    def read(self, index):
        return self.then(ops.TensorArrayReadV3, index=index, **FLOAT)

    def gather(self, *indices, shape=None):
        indices = tf.constant(indices)
        return self.then(ops.TensorArrayGatherV3, indices=indices, element_shape=shape, **FLOAT)

    def concat(self, row=None):
        return self.then(ops.TensorArrayConcatV3, element_shape_except0=row, **FLOAT)

    def size(self):
        return self.then(ops.TensorArraySizeV3)


KEPT = {"clear_after_read": False}
ALIKE = {"identical_element_shapes": True}
SHAPED = {"element_shape": [3]}
GROWING = {"dynamic_size": True}

# Each case takes a function that creates an array, and comes with words from our error.
REFUSED = {
    "write_twice": (lambda a: a().write(0).write(0).size(), "written or cleared"),
    "write_scattered": (lambda a: a().scatter(1, 0).write(1).read(0), "written or cleared"),
    "scatter_twice": (lambda a: a().scatter(1, 1).read(1), "written or cleared"),
    "write_split": (lambda a: a().split(1, 1).write(1).size(), "written or cleared"),
    "write_cleared": (lambda a: a(**SHAPED).read(0).write(0).read(1), "written or cleared"),
    "read_twice": (lambda a: a().write(0).read(0).read(0), "clear_after_read"),
    "read_unwritten_twice": (lambda a: a(**SHAPED).read(0).read(0), "clear_after_read"),
    "gather_twice": (lambda a: a().write(0).gather(0, 0), "clear_after_read"),
    "read_gathered": (lambda a: a().scatter(0, 1).gather(1, 0).read(1), "clear_after_read"),
    "concat_twice": (lambda a: a().split(1, 1).concat().concat(), "clear_after_read"),
    "read_unwritten": (lambda a: a().write(0).read(1), "element_shape"),
    "gather_unwritten": (lambda a: a().write(0).gather(0, 1), "element_shape"),
    "concat_unwritten": (lambda a: a().write(0).concat(), "element_shape"),
    "concat_other_rows": (lambda a: a().split(1, 1).concat([2]), "shape"),
    "write_unlike": (lambda a: a(**ALIKE).write(0).write(1, width=2).read(1), "shape"),
    "split_unlike": (lambda a: a(**ALIKE).split(1, 2).read(1), "shape"),
    "split_other_rows": (lambda a: a(element_shape=[2, 3]).split(1, 1).read(1), "shape"),
    "split_into_more": (lambda a: a().split(1, 1, 1).size(), "size"),
    "split_into_fewer": (lambda a: a(**GROWING).split(2).size(), "size"),
}
ACCEPTED = {
    "read_kept": lambda a: a(**KEPT).write(0).read(0).gather(0, 0),
    "read_each": lambda a: a().scatter(0, 1).read(1).read(0),
    "read_alike": lambda a: a(**ALIKE).write(0).read(1),
    "read_shaped": lambda a: a(**SHAPED).read(1).write(0).read(0),
    "gather_shaped": lambda a: a().write(0).gather(0, 1, shape=[3]),
    "read_as_gathered": lambda a: a().write(0).gather(0, shape=[3]).read(1),
    "concat_alike": lambda a: a(**ALIKE).write(0).concat(),
    "concat_nothing": lambda a: a(size=0).concat([3]),
    "write_unlike": lambda a: a().write(0).write(1, width=2).read(1),
    "grow": lambda a: a(**GROWING).write(0).read(0).write(3).scatter(5, 1).gather(1, 3, 5),
    "split_into_more": lambda a: a(**GROWING).split(1, 1, 1).concat(),
}


def fill(x, n, written=lambda i: i, read=lambda i: i):
    rows = tf.TensorArray(tf.float32, 4).unstack(x)
    return tf.while_loop(
        lambda i, _: i < n,
        lambda i, out: (i + 1, out.write(written(i), rows.read(read(i)) * 2)),
        (0, tf.TensorArray(tf.float32, 4)),
    )[1].stack()


def until_negative(x):
    """The condition reads the array, and each item only once."""
    rows = tf.TensorArray(tf.float32, 5).unstack(tf.concat([x[:, 0], [-1.0]], 0))
    return tf.while_loop(lambda i: rows.read(i) > 0, lambda i: i + 1, [0])


def scanned_gradient(x, n):
    def step(total, row):
        return tf.cond(n > 2, lambda: tf.tanh(total * row), lambda: total)

    return tf.gradients(tf.scan(step, x, x[0]), x)[0]


# Each takes the matrix and a number.
LOOPS = {
    "filled": fill,
    "rewritten": lambda x, n: fill(x, n, written=lambda i: i % 2),
    "reread": lambda x, n: fill(x, n, read=lambda i: i // 3),
    "tested": lambda x, n: until_negative(x + tf.cast(n, tf.float32)),
    "gradient": scanned_gradient,
    "texts": lambda x, _: tf.map_fn(tf.strings.length, tf.as_string(x), tf.int32),
}
MATRIX = normal(4, 3)


@pytest.fixture(scope="module")
def calls(tmp_path_factory):
    """Maps each name to two functions of a number: TensorFlow's, and ours."""
    folder = tmp_path_factory.mktemp("arrays") / "model"
    with tf.Graph().as_default(), v1.Session() as session:
        x, n = v1.placeholder(tf.float32, [None, None]), v1.placeholder(tf.int32, [])
        cases = {f"refused_{name}": f for name, (f, _) in REFUSED.items()} | ACCEPTED
        outputs = {
            f"{name}_{on_host}": f(lambda h=on_host, **options: Array(x, h, **options)).last
            for name, f in cases.items()
            for on_host in (False, True)
        }
        v1.disable_control_flow_v2()
        try:
            outputs |= {name: tf.nest.flatten(f(x, n))[0] for name, f in LOOPS.items()}
        finally:
            v1.enable_control_flow_v2()
        builder = v1.saved_model.Builder(str(folder))
        signatures = {
            name: v1.saved_model.predict_signature_def({"x": x, "n": n}, {"y": y})
            for name, y in outputs.items()
        }
        builder.add_meta_graph_and_variables(session, ["serve"], signatures)
        builder.save()
        model = statelift.load(folder)
        yield {
            name: (
                lambda count=0, y=y: session.run({"y": y}, {x: MATRIX, n: count}),
                lambda count=0, name=name: model.signatures[name](x=MATRIX, n=np.int32(count)),
            )
            for name, y in outputs.items()
        }


@pytest.mark.parametrize("on_host", [False, True])
@pytest.mark.parametrize("name", REFUSED)
def test_raises_as_tensorflow_does(calls, name, on_host):
    theirs, ours = calls[f"refused_{name}_{on_host}"]
    with pytest.raises(tf.errors.InvalidArgumentError):
        theirs()
    with pytest.raises(statelift.Error, match=REFUSED[name][1]):
        ours()


@pytest.mark.parametrize("on_host", [False, True])
@pytest.mark.parametrize("name", ACCEPTED)
def test_answers_as_tensorflow_does(calls, name, on_host):
    theirs, ours = calls[f"{name}_{on_host}"]
    assert_same(ours(), theirs())


@pytest.mark.parametrize("name", LOOPS)
def test_loop_agrees_with_tensorflow(calls, name):
    theirs, ours = calls[name]
    for count in (0, 2, 4):
        try:
            expected = theirs(count)
        except tf.errors.InvalidArgumentError:
            with pytest.raises(statelift.Error, match="item"):
                ours(count)
        else:
            assert_same(ours(count), expected)
