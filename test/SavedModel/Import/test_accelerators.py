"""Models that were saved for a TPU, or for a server that batches requests.

TensorFlow cannot run the first kind on a CPU, so their results are worked out with numpy.
"""

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, command, normal
from sessions import editing, save_graph
from tensorflow.compiler.tf2xla.ops import gen_xla_ops as xla
from tensorflow.python.tpu import functional, tpu, tpu_replication
from tensorflow.python.tpu.ops import tpu_ops
from tf_models import module_of, save, signature

v1, raw = tf.compat.v1, tf.raw_ops
ROWS = tf.TensorSpec([None, None], name="x")
total = tpu_ops.cross_replica_sum


def on_rows(function, x, replicas):
    """Runs a replica on each row, and stacks each of their results."""
    results = tpu.replicate(function, [[x[i]] for i in range(replicas)])
    return {f"y{i}": tf.stack(ys) for i, ys in enumerate(zip(*results, strict=True))}


def replicated(folder, function, replicas=2, module=None):
    @signature(ROWS)
    def run(x):
        return on_rows(function, x, replicas)

    return statelift.load(save(folder, module or tf.Module(), run))


def assert_gives(model, x, *expected):
    wanted = {f"y{i}": np.float32(y) for i, y in enumerate(expected)}
    assert_same(model.signatures["run"](x=np.float32(x)), wanted)


@pytest.fixture(params=["functional", "frames"])
def control_flow(request):
    if request.param == "frames":
        v1.disable_control_flow_v2()
    yield
    v1.enable_control_flow_v2()


def test_collectives(tmp_path):
    pairs, everyone = [[0, 2], [3, 1]], [[0, 1, 2, 3]]

    def replica(x):
        return [
            total(x),
            total(x, pairs),
            tpu_ops.all_to_all(x[None], 0, 1, 2, pairs)[:, 0],
            tpu_ops.collective_permute(x, [[0, 1], [1, 2], [3, 0]]),
            *(xla.xla_all_reduce(x, everyone, op, "CrossReplica") for op in ("Max", "Mul", "Mean")),
            xla.xla_reduce_scatter(x, pairs, 0, "Min"),
            tf.cast(xla.xla_replica_id(), tf.float32),
        ]

    x = normal(4, 2)
    assert_gives(
        replicated(tmp_path, replica, 4),
        x,
        [x.sum(0)] * 4,
        x + x[[2, 3, 0, 1]],
        [x[[0, 2], 0], x[[3, 1], 1], x[[0, 2], 1], x[[3, 1], 0]],
        [x[3], x[0], x[1], [0, 0]],
        *([y] * 4 for y in (x.max(0), x.prod(0), x.mean(0))),
        np.minimum(x, x[[2, 3, 0, 1]])[range(4), [0, 1, 1, 0], None],
        range(4),
    )


def test_one_replica_is_its_own_sum(tmp_path):
    assert_gives(replicated(tmp_path, lambda x: 2 * total(x), 1), [[1, 2]], [[2, 4]])


@pytest.mark.parametrize("most", [8, None])
def test_maximum_shapes_pad_nothing_that_shows(tmp_path, most):
    @signature(tf.TensorSpec([None, 3], name="x"))
    def run(x):
        def replica(rows):
            return total(tf.reduce_mean(rows, 0)), rows + 1

        inputs = [[x], [x[1:]]]
        first, second = tpu.replicate(replica, inputs, maximum_shapes=[tf.TensorShape([most, 3])])
        return {"y0": first[0], "y1": first[1], "y2": second[1]}

    model = statelift.load(save(tmp_path, tf.Module(), run))
    for x in (normal(5, 3), normal(2, 3), normal(8, 3)):
        assert_gives(model, x, x.mean(0) + x[1:].mean(0), x + 1, x[1:] + 1)


def test_training_loop_with_summed_gradients(tmp_path, control_flow):
    def define():
        x = v1.placeholder(tf.float32, [2, 3])
        w, steps = v1.Variable(np.ones(3, "f"), name="w"), v1.Variable(0, name="steps")

        def replica(row):
            def body(i, _):
                with tf.control_dependencies([i]):
                    error = w.read_value() - row
                    updates = [w.assign_sub(0.1 * total(error)), steps.assign_add(1 + 0 * i)]
                with tf.control_dependencies(updates):
                    return i + 1, tf.identity(error)

            return tf.while_loop(lambda i, _: i < 3, body, [0, row], parallel_iterations=1)[1]

        return {"run": ({"x": x}, on_rows(replica, x, 2))}

    model = statelift.load(save_graph(tmp_path, define))
    x, w = normal(2, 3), np.ones(3, "f")
    for _ in range(3):
        error = w - x
        w = w - np.float32(0.1) * error.sum(0)
    assert_gives(model, x, error)
    assert_same(model.variables, {"w": w, "steps": np.int32(3)})


def test_a_cluster_inside_the_hosts_loop_and_branch(tmp_path, control_flow):
    def define():
        x = v1.placeholder(tf.float32, [2, 1])
        mix = lambda x: on_rows(lambda row: row + total(row), x, 2)["y0"]  # noqa: E731
        looped = tf.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, mix(y)), [0, x])[1]
        chosen = tf.cond(x[0, 0] > 0, lambda: mix(2 * x), lambda: x)
        return {"run": ({"x": x}, {"y0": looped, "y1": chosen})}

    model = statelift.load(save_graph(tmp_path, define))
    assert_gives(model, [[1], [2]], [[13], [14]], [[8], [10]])
    assert_gives(model, [[-1], [2]], [[3], [6]], [[-1], [2]])


def test_each_replica_sees_its_own_writes_and_the_first_is_kept(tmp_path):
    m = module_of(seen=10.0, calls=0.0)

    @tf.function
    def replica(x):
        m.calls.assign_add(1.0)
        # Each replica makes its own number of trips.
        for _ in tf.range(x[0]):
            m.seen.assign_add(x[1])
        return m.seen + 0, total(m.seen + 0)

    model = replicated(tmp_path / "model", lambda x: replica(x), module=m)
    assert_gives(model, [[1, 2], [3, 5]], [12, 25], [37, 37])
    assert_gives(model, [[2, 1], [0, 5]], [14, 12], [26, 26])
    assert_same(model.variables, {"seen": np.float32(14), "calls": np.float32(2)})
    # The whole is one pure function, which updates the two variables in place.
    command("compile", tmp_path / "model", "-o", tmp_path / "bundle", "--shape", "x=2,2")
    [text] = (tmp_path / "bundle").glob("*.mlir")
    assert text.read_text().count("jax.buffer_donor") == 2


@pytest.mark.parametrize(
    ("names", "expected"), [("ab", [[2, 12], 2, 12]), ("aa", [[2, 3], 2, 10]), ("aab", None)]
)
def test_mirrored_variables(tmp_path, names, expected):
    m = module_of(a=1.0, b=10.0)

    def replica(handle, x):
        with tf.control_dependencies([raw.AssignAddVariableOp(resource=handle, value=x)]):
            return raw.ReadVariableOp(resource=handle, dtype=tf.float32)

    @signature()
    def run():
        inputs = [[getattr(m, name).handle, i + 1.0] for i, name in enumerate(names)]
        return {"y": tf.concat(tpu.replicate(replica, inputs), 0)}

    model = statelift.load(save(tmp_path, m, run))
    if expected is None:
        with pytest.raises(statelift.Error, match="shared by only some of the replicas"):
            model.signatures["run"]()
    else:
        y, a, b = map(np.float32, expected)
        assert_same(model.signatures["run"]() | dict(model.variables), {"y": y, "a": a, "b": b})


def test_replicas_must_agree_on_a_path_where_they_meet(tmp_path):
    def replica(x):
        doubled = tf.while_loop(lambda i, _: i < x[0], lambda i, y: (i + 1, total(y)), [0.0, x[1]])
        return tf.cond(x[1] > 0, lambda: total(doubled[1]), lambda: x[1])

    model = replicated(tmp_path, replica)
    assert_gives(model, [[2, 1], [2, 3]], [16, 16])
    assert_gives(model, [[2, -1], [2, -3]], [-1, -3])
    for x in ([[2, 1], [1, 3]], [[2, 1], [2, -3]]):
        with pytest.raises(statelift.Error, match="the replicas take different paths"):
            model.signatures["run"](x=x)


def test_each_replica_draws_its_own_numbers(tmp_path):
    model = replicated(tmp_path, lambda _: tf.random.uniform([4], seed=1), 3)
    assert np.unique(model.signatures["run"](x=normal(3, 1))["y0"]).size == 12


def test_outside_compilation_runs_on_the_host(tmp_path):
    def digits(x):
        return tf.cast(tf.strings.length(tf.as_string(x, precision=0)), tf.float32)

    model = replicated(tmp_path, lambda x: total(tpu_replication.outside_compilation(digits, x)))
    assert_gives(model, [[5], [500]], [[4], [4]])


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        (lambda _: [[0, 2]], "names replica 2, but the number of replicas is 2"),
        (lambda _: [[0, 0]], "each of the 2 replicas to be in one group"),
        (lambda x: tf.cast(x[None], tf.int32), "needs a constant matrix"),
    ],
)
def test_bad_groups(tmp_path, groups, message):
    with pytest.raises(statelift.Error, match=f"CrossReplicaSum.*{message}"):
        replicated(tmp_path, lambda x: total(x, groups(x))).signatures["run"](x=normal(2, 2))


@pytest.mark.parametrize(
    ("replicas", "padding", "message"),
    [(2**40, [], "limit of 4096 replicas"), (3, [], "2 inputs for 3"), (2, [b""], "padding_map")],
)
def test_bad_metadata(tmp_path, replicas, padding, message):
    def define():
        x = v1.placeholder(tf.float32)
        return {"run": ({"x": x}, on_rows(total, x, 2))}

    with editing(save_graph(tmp_path, define)) as meta:
        [node] = (node for node in meta.graph_def.node if node.op == "TPUReplicateMetadata")
        node.attr["num_replicas"].i = replicas
        node.attr["padding_map"].list.s.extend(padding)
    with pytest.raises(statelift.Error, match=message):
        statelift.load(tmp_path).signatures["run"](x=[1, 2])


def test_partitioned_tensors_and_variables(tmp_path):
    m = module_of(w=2.0)

    @signature(ROWS)
    def run(x):
        parts = raw.TPUPartitionedOutputV2(inputs=x, num_splits=4, partition_dims=[2, 2])
        handle = raw.TPUPartitionedInput(inputs=[m.w.handle] * 2, partition_dim=-1)
        results = [
            raw.TPUPartitionedInputV2(inputs=parts[::-1], partition_dims=[2, 2]),
            raw.TPUPartitionedInputV2(inputs=parts[:1], partition_dims=[2, 1], is_packed=True),
            raw.TPUPartitionedInput(inputs=parts, partition_dim=1),
            raw.TPUPartitionedOutput(inputs=x, num_splits=2)[1],
            raw.ReadVariableOp(resource=handle, dtype=tf.float32),
            tf.cast(raw.DeviceIndex(device_names=["GPU", "CPU"]), tf.float32),
        ]
        return {f"y{i}": y for i, y in enumerate(results)}

    model = statelift.load(save(tmp_path, m, run))
    assert_gives(
        model, [[1, 2], [3, 4]], [[4, 3], [2, 1]], [[1], [1]], [[1, 2, 3, 4]], [[3, 4]], 2, 1
    )


def batched(function, inputs, name, **options):
    specs = [tf.TensorSpec([None, *x.shape[1:]], x.dtype) for x in inputs]
    traced = tf.function(function).get_concrete_function(*specs)
    return raw.BatchFunction(
        in_tensors=inputs,
        captured_tensors=traced.captured_inputs,
        f=traced,
        Tout=[y.dtype for y in traced.outputs],
        num_batch_threads=1,
        batch_timeout_micros=0,
        shared_name=name,
        **{"max_batch_size": 8} | options,
    )


def test_a_tpu_call_of_one_size_in_a_batch_function(tmp_path):
    m = module_of(w=normal(3, 2), calls=0)

    def net(x):
        with tf.control_dependencies([m.calls.assign_add(1)]):
            return tf.reshape(x, [4, 3]) @ m.w

    def on_tpu(x):
        def rewritten():
            return tpu.rewrite(net, [x])

        cluster = tf.function(rewritten).get_concrete_function()
        core = tpu_ops.tpu_ordinal_selector()
        return functional.TPUPartitionedCall(cluster.captured_inputs, core, [tf.float32], cluster)

    @signature(tf.TensorSpec([None, 3], name="x"))
    def run(x):
        options = {"allowed_batch_sizes": [4], "enable_large_batch_splitting": True}
        return {"y0": batched(on_tpu, [x], "tpu", max_batch_size=16, **options)[0]}

    model = statelift.load(save(tmp_path, m, run))
    for rows in (3, 4, 9):
        assert_gives(model, normal(rows, 3), normal(rows, 3) @ normal(3, 2))
    assert model.variables["calls"] == 5


@pytest.mark.parametrize("allowed", [[], [2, 4, 8]], ids=str)
def test_batches_are_padded_as_in_tensorflow(tmp_path, allowed, monkeypatch, capfd):
    @signature(tf.TensorSpec([None]))
    def run(x):
        function = lambda x: x + tf.reduce_sum(x)  # noqa: E731
        return {"y": batched(function, [x], str(allowed), allowed_batch_sizes=allowed)[0]}

    monkeypatch.setenv("STATELIFT_LOG_COMPILES", "1")
    compiled = statelift.load(save(tmp_path, tf.Module(), run)).signatures["run"]
    for rows in (3, 5, 2, 4, 8, 1, 0):
        assert_same(compiled(x=normal(rows)), run(normal(rows)))
        assert "statelift: compiled" not in capfd.readouterr().err or rows in (3, 5, 1, 0)
    with pytest.raises(statelift.Error, match="9 rows, but its max_batch_size is 8"):
        compiled(x=normal(9))


@pytest.mark.parametrize("allowed", [[2, 8], [2]], ids=str)
def test_batches_of_strings(tmp_path, allowed):
    @signature(tf.TensorSpec([None], tf.string), tf.TensorSpec([None]))
    def run(words, x):
        function = lambda words, x: (words + "!", tf.strings.to_number(words) * x)  # noqa: E731
        options = {"allowed_batch_sizes": allowed, "enable_large_batch_splitting": True}
        return dict(zip("ab", batched(function, [words, x], "strings", **options), strict=True))

    compiled = statelift.load(save(tmp_path, tf.Module(), run)).signatures["run"]
    results = compiled(words=["1", "2", "3"], x=[4, 5, 6])
    assert (results["a"].tolist(), results["b"].tolist()) == ([b"1!", b"2!", b"3!"], [4, 10, 18])
    with pytest.raises(statelift.Error, match="have 1 and 2 rows"):
        compiled(words=["1"], x=[4, 5])


def test_a_batched_function_must_return_a_row_for_each(tmp_path):
    @signature(tf.TensorSpec([None]))
    def run(x):
        return {"y": batched(lambda x: tf.tile(x, [2]), [x], "tiled")[0]}

    with pytest.raises(statelift.Error, match="returns 6 rows for a batch of 3"):
        statelift.load(save(tmp_path, tf.Module(), run)).signatures["run"](x=normal(3))


def test_batch_and_unbatch(tmp_path):
    @signature(tf.TensorSpec([None]))
    def run(x):
        timing = {"num_batch_threads": 1, "batch_timeout_micros": 0, "grad_timeout_micros": 0}
        [rows], index, key = raw.Batch(
            in_tensors=[x], max_batch_size=4, allowed_batch_sizes=[4], **timing
        )
        return {
            "rows": rows,
            "y": raw.Unbatch(batched_tensor=2 * rows, batch_index=index, id=key, timeout_micros=0),
            "gradient": raw.UnbatchGrad(original_input=rows, batch_index=index, grad=3 * x, id=key),
        }

    compiled = statelift.load(save(tmp_path, tf.Module(), run)).signatures["run"]
    assert_same(compiled(x=normal(3)), run(normal(3)))
