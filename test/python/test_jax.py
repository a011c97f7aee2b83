"""signature.to_jax(), on one device and on several. The engine is the reference."""

import functools
import socket
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_identical, assert_same, normal
from tf_models import ROW, SCALAR, module_of, save, signature

jax.config.update("jax_enable_x64", True)
pytestmark = pytest.mark.filterwarnings("error::UserWarning")
BATCHES = {"x": normal(3, 24, 5), "y": normal(3, 24, 2)}
BATCH = {name: values[0] for name, values in BATCHES.items()}


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    m = module_of(
        w=normal(5, 2),
        momentum=np.zeros((5, 2), np.float32),
        rate=0.1,
        iterations=np.int64(0),
        product=np.int64(3),
        precise=np.float64(1),
    )

    @signature(tf.TensorSpec([None, 5]), tf.TensorSpec([None, 2]))
    def train(x, y):
        with tf.GradientTape() as tape:
            errors = tf.reduce_sum((tf.tanh(x @ m.w) - y) ** 2, axis=1)
            loss = tf.reduce_mean(errors)
        m.w.assign_sub(m.rate * m.momentum.assign(0.9 * m.momentum + tape.gradient(loss, m.w)))
        m.iterations.assign_add(1)
        return {"loss": loss, "errors": errors}

    @signature(tf.TensorSpec([], tf.int64))
    def multiply(by):
        return {"low": tf.cast(m.product.assign(m.product * by) % 7, tf.int32)}

    @signature()
    def halve():
        return {"y": m.precise.assign(m.precise / 2)}

    @signature()
    def draw():
        return {"seeded": tf.random.uniform([3], seed=5), "fresh": tf.random.normal([3])}

    @signature(SCALAR)
    def shadow(state):
        return {"y": state * m.rate}

    @signature(ROW, tf.TensorSpec([], tf.int32))
    def pick(row, index):
        return {"y": tf.gather(row, index, name="my_gather")}

    @signature(ROW)
    def distinct(row):
        return {"y": tf.unique(row, name="my_unique").y}

    @signature(tf.TensorSpec([], tf.int64))
    def successor(n):
        return {"next": n + 1}

    @signature(tf.TensorSpec([], tf.float64))
    def square(x):
        return {"y": x * x}

    two = tf.constant(2.0)

    @signature(SCALAR, SCALAR)
    def shift(x, by=two):
        return {"y": x + by}

    functions = train, multiply, halve, draw, shadow, pick, distinct, successor, square, shift
    return save(tmp_path_factory.mktemp("jax"), m, *functions)


@pytest.fixture
def model(path):
    return statelift.load(path)


@pytest.fixture(params=[True, False], ids=["x64", "x32"])
def either_width(request):
    with jax.enable_x64(request.param):
        yield


@pytest.fixture
def narrow():
    with jax.enable_x64(False):
        yield


def on_device(arrays):
    return {key: jnp.array(value) for key, value in arrays.items()}


def train_on_engine(model):
    rows = zip(BATCHES["x"], BATCHES["y"], strict=True)
    return np.stack([model.signatures["train"](x=x, y=y)["loss"] for x, y in rows])


def test_eager_calls_are_pure_and_take_any_batch_size(model, either_width):
    train, state = model.signatures["train"].to_jax(), on_device(model.variables)
    for size in (24, 3, 24):
        batch = {name: value[:size] for name, value in BATCH.items()}
        old, (state, outputs) = state, train(state, **batch)
        assert_same(old, on_device(model.variables))
        assert_same(outputs, model.signatures["train"](**batch))
        assert_same(on_device(state), on_device(model.variables))
        assert state["precise"] is old["precise"]


@pytest.mark.parametrize("donation", [{"donate_argnums": 0}, {"donate_argnames": "state"}])
def test_a_donated_state_is_updated_where_it_lies(model, either_width, donation):
    step = jax.jit(model.signatures["train"].to_jax(), **donation)
    old = on_device(model.variables)
    # Only without x64 can anything fail: the count of iterations may outgrow 32 bits.
    assert ("callback" in step.lower(old, **BATCH).as_text()) != jax.config.jax_enable_x64
    places = {old[key].unsafe_buffer_pointer() for key in ("w", "momentum")}
    state, outputs = step(old, **BATCH)
    assert old["w"].is_deleted()
    assert {state[key].unsafe_buffer_pointer() for key in ("w", "momentum")} == places
    assert_same(outputs, model.signatures["train"](**BATCH))
    assert_same(on_device(state), on_device(model.variables))


def test_the_state_is_a_carry_for_scan(model, either_width):
    start, train = dict(model.variables), model.signatures["train"].to_jax()
    state, outputs = jax.lax.scan(lambda s, batch: train(s, **batch), start, BATCHES)
    assert_same({"loss": outputs["loss"]}, {"loss": train_on_engine(model)})
    assert_same(on_device(state), on_device(model.variables))


def test_several_calls_share_one_jit_and_the_state_goes_back(ledger):
    model = statelift.load(ledger)
    add, reset = (model.signatures[name].to_jax() for name in ("add", "reset"))

    @jax.jit
    def both(state, x):
        state, _ = reset(add(state, x=x)[0])
        return add(add(state, x=x)[0], x=[1, 0, 0])

    state, outputs = both(dict(model.variables), [1.0, 2, 3])
    assert outputs["sum"] == 14
    model.variables.update(state)
    assert model.variables["total"].tolist() == [4, 4, 6]
    assert model.variables["calls"] == 3


def test_random_streams_advance_from_a_state_taken_before_to_jax(model, either_width):
    start, draw = dict(model.variables), model.signatures["draw"].to_jax()
    state, draws = jax.lax.scan(lambda s, _: draw(s), start, length=3)
    for trip in range(3):
        assert_same({name: all_[trip] for name, all_ in draws.items()}, model.signatures["draw"]())
    assert_same(on_device(state), on_device(model.variables))


def test_dropout_goes_on_past_32_bits(tmp_path, narrow):
    @signature(ROW)
    def drop(x):
        return {"seeded": tf.nn.dropout(x, 0.5, seed=1)[:8], "fresh": tf.nn.dropout(x, 0.5)[:8]}

    model, x = statelift.load(save(tmp_path, tf.Module(), drop)), np.ones(2**18, np.float32)
    # Each call moves the counters on by 2**26.
    pure, calls = model.signatures["drop"].to_jax(), 70
    state, draws = jax.lax.scan(lambda s, _: pure(s, x=x), dict(model.variables), length=calls)
    for trip in range(calls):
        outputs = {name: rows[trip] for name, rows in draws.items()}
        assert_identical(outputs, model.signatures["drop"](x=x))
    assert_identical(state, model.variables)
    assert [words[1] for words in state.values()] == [1, 1]


def test_defaults_and_an_input_named_state(model):
    state = dict(model.variables)
    shift, shadow = (jax.jit(model.signatures[name].to_jax()) for name in ("shift", "shadow"))
    assert shift(state, x=1)[1]["y"] == 3
    assert shift(state, x=1, by=4)[1]["y"] == 5
    assert shadow(state, state=10.0)[1]["y"] == pytest.approx(1)


def test_an_input_that_decides_a_shape_must_be_concrete(ledger):
    model = statelift.load(ledger)
    state, repeat, row = dict(model.variables), model.signatures["repeat"].to_jax(), jnp.ones(1)
    assert repeat(state, row=row, times=jnp.array(2))[1]["y"].tolist() == [2, 2]
    assert jax.jit(repeat, static_argnames="times")(state, row=row, times=3)[1]["y"].shape == (3,)
    assert jax.jit(functools.partial(repeat, times=1))(state, row=row)[1]["y"].shape == (1,)
    with pytest.raises(statelift.BadInputError, match=r"'times'.*static_argnames"):
        jax.jit(repeat)(state, row=row, times=2)


@pytest.mark.parametrize("transform", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_mistakes_are_named(model, transform):
    state = dict(model.variables)
    train, multiply = (transform(model.signatures[n].to_jax()) for n in ("train", "multiply"))
    for call, message in [
        (lambda: train(state, x=BATCH["x"]), "needs the input 'y'"),
        (lambda: train(state, **BATCH, z=1), "no input 'z'"),
        (lambda: train(state, x=BATCH["y"], y=BATCH["y"]), r"'x'.*float32\[\?, 5\]"),
        (lambda: train({"w": state["w"]}, **BATCH), "lacks.*'momentum'"),
        (lambda: train(state | {"w": np.zeros(3)}, **BATCH), r"'w' must be float32\[5, 2\]"),
        (lambda: train(list(state.values()), **BATCH), "not list"),
        (lambda: multiply(state, by=1.5), "'by'.*int64"),
    ]:
        with pytest.raises(statelift.BadInputError, match=message):
            call()


def test_a_concrete_integer_never_wraps(ledger):
    model = statelift.load(ledger)
    with pytest.raises(statelift.BadInputError, match=r"'calls' must be int32"):
        model.signatures["add"].to_jax()({**model.variables, "calls": jnp.array(2**40)}, x=[1] * 3)


def test_jax_export_takes_fixed_shapes(model):
    state = dict(model.variables)
    export = jax.export.export(jax.jit(model.signatures["train"].to_jax()))
    assert_same(export(state, **BATCH).call(state, **BATCH)[1], model.signatures["train"](**BATCH))


def test_host_ops_are_refused_by_name(model):
    with pytest.raises(statelift.UnsupportedError, match="Unique, node 'my_unique'"):
        model.signatures["distinct"].to_jax()


# The type in which JAX wraps an exception from a callback depends on timing.
FAILURE_IN_JIT = (ValueError, jax.errors.JaxRuntimeError)


def test_a_failed_check_raises(model, either_width):
    pick, row = model.signatures["pick"].to_jax(), jnp.arange(3.0, dtype=jnp.float32)
    message = r"my_gather.*not in \[0, 3\)"
    with pytest.raises(statelift.FailedCheckError, match=message):
        pick({}, row=row, index=3)
    mapped = jax.vmap(lambda index: pick({}, row=row, index=index)[1]["y"])
    with pytest.raises(statelift.FailedCheckError, match=message):
        mapped(jnp.int32([0, -1]))

    def scanned(indices):
        return jax.lax.scan(lambda s, i: pick(s, row=row, index=i), {}, indices)[1]["y"]

    for function in jax.jit(mapped), jax.jit(scanned):
        assert function(jnp.int32([2, 1])).tolist() == [2, 1]
        with pytest.raises(FAILURE_IN_JIT, match=message):
            jax.block_until_ready(function(jnp.int32([0, 3])))
        assert function(jnp.int32([0, 2])).tolist() == [0, 2]


def test_a_returned_error_means_one_thing_at_every_shape(model):
    pick = model.signatures["pick"].to_jax(checks="return")
    for size in 2, 3, 2:
        row = np.ones(size, np.float32)
        assert jax.jit(pick)({}, row=row, index=np.int32(1))[1]["_error"] == 0
        _, outputs = jax.jit(pick)({}, row=row, index=np.int32(size))
        assert np.isnan(outputs["y"])
        assert pick.errors[outputs["_error"] - 1].endswith(f"not in [0, {size})")
    shift = model.signatures["shift"].to_jax(checks="return")
    assert_same(shift({}, x=1)[1], {"y": np.float32(3), "_error": np.int32(0)})
    with pytest.raises(statelift.BadInputError, match="'raise' or 'return'"):
        model.signatures["pick"].to_jax(checks="drop")


def test_jax_export_needs_checks_to_be_returned(model):
    inputs, pick = {"row": np.float32([1]), "index": np.int32(1)}, model.signatures["pick"]
    with pytest.raises(statelift.UnsupportedError, match="checks='return'"):
        jax.export.export(jax.jit(pick.to_jax()))({}, **inputs)
    exported = jax.export.export(jax.jit(pick.to_jax(checks="return")))({}, **inputs)
    assert exported.call({}, **inputs)[1]["_error"] == 1


def test_shard_map_needs_checks_to_be_returned(model):
    mesh = jax.make_mesh((1,), ("batch",), (jax.sharding.AxisType.Auto,))

    def run(checks):
        pick = model.signatures["pick"].to_jax(checks=checks)
        each = jax.shard_map(
            lambda row: pick({}, row=row, index=5)[1]["y"][None],
            mesh=mesh,
            in_specs=jax.P("batch"),
            out_specs=jax.P("batch"),
        )
        return jax.jit(each)(np.float32([1, 2]))

    assert np.isnan(run("return")).all()
    with pytest.raises(statelift.UnsupportedError, match=r"shard_map.*checks='return'"):
        run("raise")


def test_a_traced_integer_never_wraps(model, ledger):
    pick = jax.jit(model.signatures["pick"].to_jax())
    assert pick({}, row=[1.0, 2.0], index=1)[1]["y"] == 2
    for index in np.int64(2**32 + 1), np.uint32(2**32 - 1), np.uint64(2**64 - 1):
        with pytest.raises(FAILURE_IN_JIT, match=r"'index' must be int32"):
            jax.block_until_ready(pick({}, row=[1.0, 2.0], index=index))
    model = statelift.load(ledger)
    with pytest.raises(statelift.BadInputError, match=r"'calls' must be int32.*traced as int64"):
        jax.jit(model.signatures["add"].to_jax())({**model.variables, "calls": 2**40}, x=[1] * 3)


def test_vmap_maps_a_training_step(model):
    state, train = dict(model.variables), model.signatures["train"].to_jax()
    states, _ = jax.vmap(lambda x: train(state, x=x, y=BATCH["y"]), 1)(BATCHES["x"].swapaxes(0, 1))
    model.signatures["train"](x=BATCHES["x"][2], y=BATCH["y"])
    assert_same({key: value[2] for key, value in states.items()}, model.variables)


def test_wide_values_are_exact_with_x64(model):
    state, _ = jax.jit(model.signatures["multiply"].to_jax())(dict(model.variables), by=2**40)
    assert state["product"] == 3 * 2**40
    state, _ = model.signatures["halve"].to_jax()({"precise": 1 + 2.0**-40})
    assert state["precise"] == 0.5 + 2.0**-41


def test_integers_that_jax_cannot_hold_are_refused(model, narrow):
    state, multiply = dict(model.variables), model.signatures["multiply"].to_jax()
    assert jax.jit(multiply)(state, by=-5)[0]["product"] == -15
    with pytest.raises(statelift.BadInputError, match=r"input 'by'.*jax_enable_x64"):
        multiply(state, by=2**40)
    with pytest.raises(statelift.BadInputError, match=r"variable 'product'.*jax_enable_x64"):
        multiply(state | {"product": np.int64(2**40)}, by=1)
    with pytest.raises(FAILURE_IN_JIT, match=r"new value of 'product'.*x64"):
        jax.block_until_ready(jax.jit(multiply)(state, by=2**30))

    model.variables["product"] = 2**40
    with pytest.raises(statelift.BadInputError, match=r"variable 'product'.*jax_enable_x64"):
        jax.jit(model.signatures["multiply"].to_jax())(dict(model.variables), by=1)


def test_a_count_that_outgrows_32_bits_fails_and_keeps_the_state(model, narrow):
    successor = model.signatures["successor"].to_jax()
    assert successor({}, n=2**31 - 2)[1]["next"] == 2**31 - 1
    with pytest.raises(statelift.FailedCheckError, match=r"^the output 'next'.*x64"):
        successor({}, n=2**31 - 1)

    train = model.signatures["train"].to_jax(checks="return")
    start = {**model.variables, "iterations": np.int32(2**31 - 1)}
    state, outputs = jax.jit(train, donate_argnums=0)(on_device(start), **BATCH)
    assert "'iterations' does not fit" in train.errors[outputs["_error"] - 1]
    assert_identical(state, on_device(start))


def test_a_double_never_becomes_infinite(model, narrow):
    square = model.signatures["square"].to_jax()
    with pytest.warns(UserWarning, match="JAX rounds"):
        assert square({}, x=np.inf)[1]["y"] == np.inf
    with pytest.raises(statelift.FailedCheckError, match=r"output 'y'.*x64"):
        square({}, x=1e30)
    with pytest.raises(statelift.BadInputError, match=r"input 'x'.*x64"):
        square({}, x=1e300)


def test_doubles_that_jax_rounds_give_a_warning(model, narrow):
    with pytest.warns(UserWarning, match=r"'precise'.*jax_enable_x64"):
        state, _ = model.signatures["halve"].to_jax()(dict(model.variables))
    assert_same({"precise": state["precise"]}, {"precise": np.float32(0.5)})


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return f"127.0.0.1:{server.getsockname()[1]}"


@pytest.mark.parametrize("processes", [1, 2])
def test_a_sharded_batch_makes_training_data_parallel(model, path, tmp_path, processes):
    np.savez(tmp_path / "batches.npz", **BATCHES)
    start = [sys.executable, Path(__file__).with_name("mesh_worker.py"), path, tmp_path]
    address = free_address()
    ranks = [[address, str(rank)] if processes > 1 else [] for rank in range(processes)]
    workers = [subprocess.Popen([*start, *rank]) for rank in ranks]
    try:
        assert [worker.wait(timeout=300) for worker in workers] == [0] * processes
    finally:
        for worker in workers:
            worker.kill()

    losses = train_on_engine(model)
    model.signatures["multiply"](by=5)
    with jax.enable_x64(False):
        expected = on_device({**model.variables, "loss": losses[1:]})
    for name in (f"{axes}{rank}" for axes in ("default", "auto") for rank in range(processes)):
        state = np.load(tmp_path / f"{name}.npz")
        keys = [key for key in expected if not key.startswith("_rng/")]
        assert_same({key: state[key] for key in keys}, {key: expected[key] for key in keys})
        # Each device has a quarter of the batch, and none ever gathers the whole.
        text = (tmp_path / f"{name}.txt").read_text()
        assert "all-reduce" in text
        assert "f32[6,5]" in text
        assert "[24," not in text
