"""What depends only on unwritten variables is computed once, and again after any write."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_identical, assert_same, command, normal, resident_bytes
from tf_models import COUNT, module_of, save, signature

WIDTH = 48
BATCHES = [normal(rows, WIDTH, seed=rows) for rows in (1, 5, 40)]


def starting_values():
    return {
        "stack": normal(3, WIDTH, WIDTH, seed=1) / 7,
        "mask": normal(WIDTH, WIDTH, seed=2),
        "variance": normal(WIDTH, seed=3) ** 2 + 1,
        "mean": normal(WIDTH, seed=4),
    }


def outputs(v, x):
    """Each output has another kind of derived value."""
    first, second, third = tf.unstack(v["stack"])
    eye = tf.eye(WIDTH)
    normalized = tf.nn.batch_normalization(x @ first, v["mean"], v["variance"], None, None, 1e-3)
    largest = tf.math.top_k(v["mean"], 3).values

    def step(i, h):
        return i + 1, tf.tanh(tf.matmul(h, second * v["mask"], transpose_b=True))

    return {
        "normalized": tf.nn.relu(normalized),
        "sliced": x[:, :20] @ v["stack"][1, 40:0:-2, 3::2],
        "sliced_left": tf.matmul(v["stack"][2, 5:45, 8:], x[:, :40], transpose_b=True),
        "filtered": tf.nn.conv1d(x[None], v["stack"][1:, :, 4:30], 1, "SAME"),
        "depthwise": tf.nn.depthwise_conv2d(
            x[None, None], v["stack"][:1, 2:7, :, None], [1, 1, 1, 1], "SAME"
        ),
        "joined": x @ tf.concat([second, third], 1),
        "masked": x @ (third * v["mask"]),
        "unit_columns": x @ tf.nn.l2_normalize(v["mask"], 0),
        "low_rank": x @ (first + second[:, :2] @ third[:2]),
        "inverse": x @ tf.linalg.inv(first + 4 * eye),
        "largest": x[:, :3] * largest,
        "returned": tf.exp(v["mask"]),
        "updated": tf.tensor_scatter_nd_add(tf.sin(v["mask"]), [[1]], x[:1]),
        "looped": tf.while_loop(lambda i, _: i < 3, step, (0, x))[1],
        "branched": tf.cond(x[0, 0] > 0, lambda: x @ tf.cos(first), lambda: x @ tf.tanh(third)),
    }


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    m = module_of(**starting_values())
    variables = {key: getattr(m, key) for key in starting_values()}
    batch = tf.TensorSpec([None, WIDTH])

    @signature(batch)
    def infer(x):
        return outputs(variables, x)

    @signature(batch)
    def normalize(x):
        return {"y": x * tf.math.rsqrt(m.variance, name="scale")}

    @signature(COUNT)
    def train(limit):
        for variable in variables.values():
            variable.assign(variable * 0.75)
        total = tf.reduce_sum(m.variance)
        tf.debugging.assert_less(total, tf.cast(limit, tf.float32))
        return {"total": total}

    return save(tmp_path_factory.mktemp("derived"), m, infer, normalize, train)


def expected_of(model, x):
    values = {key: tf.constant(model.variables[key]) for key in starting_values()}
    return outputs(values, tf.constant(x))


def check(model):
    """The first call derives, the second packs, and the third reads what both have cached."""
    for x in BATCHES:
        first, *later = (model.signatures["infer"](x=x) for _ in range(3))
        assert_same(first, expected_of(model, x))
        for result in later:
            assert_identical(result, first)


def test_every_kind_of_write_is_seen(folder, tmp_path):
    model = statelift.load(folder)
    check(model)
    for key, value in starting_values().items():
        model.variables[key] = value[::-1]
        check(model)
    model.save_state(tmp_path / "state.npz")

    model.signatures["train"](limit=10**6)
    check(model)
    with pytest.raises(statelift.Error):
        model.signatures["train"](limit=0)
    check(model)
    model.reset()
    check(model)
    model.load_state(tmp_path / "state.npz")
    check(model)


def test_forks_derive_at_once_and_each_from_its_own_variables(folder):
    model = statelift.load(folder)
    forks = [model.fork() for _ in range(4)]
    for index, key in enumerate(["mask", "variance"]):
        forks[index].variables[key] = starting_values()[key] * 2

    def results(fork):
        return [fork.signatures["infer"](x=BATCHES[1]) for _ in range(3)]

    with ThreadPoolExecutor(len(forks)) as pool:
        at_once = list(pool.map(results, forks))
    for fork, calls in zip(forks, at_once, strict=True):
        for result in calls:
            assert_same(result, expected_of(fork, BATCHES[1]))


def test_a_derived_value_is_computed_in_the_first_step_alone(folder, tmp_path):
    np.savez(tmp_path / "x.npz", x=BATCHES[-1])
    flags = ["--signature", "normalize", "--inputs", tmp_path / "x.npz", "--steps", 7, "--profile"]
    done = command("run", folder, *flags)
    rows = [line.split() for line in (done.stdout + done.stderr).splitlines() if "node '" in line]
    assert {row[3]: int(row[2]) for row in rows} == {"rsqrt": 1, "multiply": 7}


def test_memory_stays_flat_as_a_variable_is_assigned(folder):
    model = statelift.load(folder)
    mask = starting_values()["mask"]

    def assign_and_call(times):
        for _ in range(times):
            model.variables["mask"] = mask
            for _ in range(2):
                model.signatures["infer"](x=BATCHES[1])
        return resident_bytes()

    before = assign_and_call(50)
    # Each round derives and packs about 70 KB.
    assert assign_and_call(500) - before < 4 << 20
