"""XlaCallModule against JAX's own results."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import statelift
from harness import command, normal
from jax_cases import CASES, OPEN_CASES
from jax_modules import assert_as_in_jax, export, load, model_text, serialized, text_of

ROW = "tensor<7xf32>"


@pytest.fixture(autouse=True)
def narrow():
    """Other tests' helpers turn 64 bits on for the whole process."""
    with jax.enable_x64(False):
        yield


@pytest.mark.parametrize("name", CASES)
def test_a_function_gives_what_it_does_in_jax(name, tmp_path):
    function, inputs = CASES[name]
    model = load(tmp_path, text_of(export(function, *inputs)))
    assert_as_in_jax(model(*inputs), function, *inputs)


@pytest.mark.parametrize("name", OPEN_CASES)
def test_sizes_stay_open(name, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("STATELIFT_LOG_COMPILES", "1")
    function, shapes, calls = OPEN_CASES[name]
    model = load(tmp_path, text_of(export(function, *calls[0], shapes=shapes)))
    for inputs in calls:
        assert_as_in_jax(model(*inputs), function, *inputs)
    log = capfd.readouterr().err
    assert "compiled" in log
    assert "pinned" not in log


def test_64_bits(tmp_path):
    def function(x, state):
        algorithms = jax.lax.RandomAlgorithm
        draws = [jax.lax.rng_bit_generator(state, (3,), jnp.uint64, each) for each in algorithms]
        return jnp.cbrt(jnp.sort(x)), x[jnp.argmax(x)], draws

    inputs = normal(5, dtype=np.float64), np.uint64([5, 2**64 - 1])
    with jax.enable_x64(True):
        exported = export(function, *inputs, shapes=["n", None], platforms=["tpu", "cpu"])
        assert_as_in_jax(load(tmp_path, text_of(exported))(*inputs), function, *inputs)


@pytest.mark.parametrize("platforms", [["cuda", "cpu", "tpu"], ["tpu"], ["cuda"]])
def test_a_module_for_other_platforms_runs_too(platforms, tmp_path):
    def function(x):
        noise = jax.random.uniform(jax.random.key(1), (3,))
        factor = jnp.linalg.cholesky(x @ x.T) if platforms != ["cuda"] else x
        return jnp.cumsum(x + noise, 0), jax.lax.linalg.triangular_solve(factor, x, lower=True)

    x = normal(3, 3) + 3 * np.eye(3, dtype=np.float32)
    model = load(tmp_path, text_of(export(function, x, platforms=platforms)))
    assert_as_in_jax(model(x), function, x)


def test_sharding_is_ignored(tmp_path):
    def function(x):
        mesh = jax.sharding.Mesh(jax.devices()[:1], "rows")
        rows = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("rows"))
        return jax.lax.with_sharding_constraint(x * 2, rows) + 1

    x = normal(4, 2)
    assert_as_in_jax(load(tmp_path, text_of(export(function, x)))(x), function, x)


def test_a_shape_assertion_fails_with_jaxs_message(tmp_path):
    x = normal(4, 4)
    model = load(tmp_path, text_of(export(jnp.sum, x, shapes=["2 * n, 2 * n"])))
    np.testing.assert_allclose(model(x)[0], x.sum(), 1e-5)
    with pytest.raises(statelift.Error, match=r"remainder 1 when computing the value of 'n'"):
        model(normal(5, 5))
    with pytest.raises(statelift.Error, match=r"shape\[1\] \(= 6\) .* \(= 4\)"):
        model(normal(4, 6))


@pytest.mark.parametrize("name", ["transformer", "convolutional"])
def test_a_bundle_keeps_the_sizes_open(name, tmp_path):
    from xla_bundle import Bundle

    function, shapes, calls = OPEN_CASES[name]
    (tmp_path / "m.mlir").write_text(text_of(export(function, *calls[0], shapes=shapes)))
    command("compile", tmp_path / "m.mlir", "-o", tmp_path / "bundle")
    for x, w in calls[:2]:
        outputs = Bundle(tmp_path / "bundle").call("f", {"arg0": x, "arg1": w})
        assert_as_in_jax([outputs[key] for key in sorted(outputs)], function, x, w)


def written(folder, body, arguments=f"%x: {ROW}", result=ROW, attributes="version = 10"):
    """Loads a module of forms that today's JAX does not write."""
    module = f"func.func @main({arguments}) -> {result} {{ {body} \n return %y : {result} }}"
    return load(folder, model_text(serialized(module), [ROW], [result], attributes))


def test_any_comparator_sorts_stably(tmp_path):
    body = f"""%y = "stablehlo.sort"(%x) ({{ ^body(%a: tensor<f32>, %b: tensor<f32>):
      %p = stablehlo.floor %a : tensor<f32>
      %q = stablehlo.floor %b : tensor<f32>
      %gap = stablehlo.subtract %p, %q : tensor<f32>
      %zero = stablehlo.constant dense<0.0> : tensor<f32>
      %less = stablehlo.compare LT, %gap, %zero : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %less : tensor<i1> }}) {{is_stable = true}} : ({ROW}) -> {ROW}"""
    model = written(tmp_path, body)
    for seed in range(20):
        x = normal(7, seed=seed) * 2
        assert model(x)[0].tolist() == sorted(x, key=np.floor)


def test_the_forms_of_earlier_versions(tmp_path):
    body = f"""%k:2 = stablehlo.custom_call @mhlo.topk(%x) {{mhlo.attributes = {{k = 2 : i64}}}}
        : ({ROW}) -> (tensor<2xf32>, tensor<2xi32>)
      %e = stablehlo.custom_call @mhlo.erf(%k#0) : (tensor<2xf32>) -> tensor<2xf32>
      %size = stablehlo.convert %n : (tensor<i32>) -> tensor<f32>
      %sizes = stablehlo.broadcast %size, sizes = [2] : (tensor<f32>) -> tensor<2xf32>
      %y = stablehlo.power %e, %sizes : tensor<2xf32>"""
    arguments = f"%n: tensor<i32>, %x: {ROW}"
    attributes = 'version = 4, dim_args_spec = ["0.0"]'
    x = normal(7)
    actual = written(tmp_path, body, arguments, "tensor<2xf32>", attributes)(x)
    assert_as_in_jax(actual, lambda x: jax.lax.erf(jax.lax.top_k(x, 2)[0]) ** 7, x)


def test_if_and_dot(tmp_path):
    body = f"""%norm = stablehlo.dot %x, %x : ({ROW}, {ROW}) -> tensor<f32>
      %limit = stablehlo.constant dense<9.0> : tensor<f32>
      %large = stablehlo.compare GT, %norm, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %y = "stablehlo.if"(%large) ({{ stablehlo.return %limit : tensor<f32> }},
        {{ stablehlo.return %norm : tensor<f32> }}) : (tensor<i1>) -> tensor<f32>"""
    model = written(tmp_path, body, result="tensor<f32>")
    assert [model(np.full(7, x, np.float32))[0] for x in (1, 2)] == [7, 9]


def test_tokens_are_passed_and_dropped(tmp_path):
    token = "!stablehlo.token"
    module = f"""func.func @main(%t: {token}, %x: {ROW}) -> ({token}, {ROW}) {{
      %u = stablehlo.after_all %t : {token}
      return %u, %x : {token}, {ROW} }}"""
    model = load(tmp_path, model_text(serialized(module), [ROW], [ROW]))
    np.testing.assert_array_equal(model(normal(7)), [normal(7)])


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: jnp.linalg.eigvals(x).real, r"'custom_call' in '.*eig'.*sgeev_ffi'.*; write"),
        (lambda x: jax.lax.rng_uniform(x[0, 0], 9.0, (2,)), "op 'rng'.*no rule"),
        (lambda x: x.astype(jnp.float8_e5m2).astype(x.dtype), "floats narrower than 16 bits"),
    ],
)
def test_a_refusal_names_the_op_and_its_place(function, message, tmp_path):
    x = normal(2, 2)
    with pytest.raises(statelift.Error, match=f"XlaCallModule.*{message}"):
        load(tmp_path, text_of(export(function, x)))(x)


def test_recursion_is_refused(tmp_path):
    with pytest.raises(statelift.Error, match="nested beyond the limit of 256"):
        written(tmp_path, f"%y = func.call @main(%x) : ({ROW}) -> {ROW}")(normal(7))


def tree_of_calls(folder, depth, body=""):
    """Loads a module that runs `body` 2 ** `depth` times, and gives its input back."""

    def function(name, callee):
        calls = f"""%h = func.call @{callee}(%x) : ({ROW}) -> {ROW}
          %y = func.call @{callee}(%h) : ({ROW}) -> {ROW}"""
        return f"func.func @{name}(%x: {ROW}) -> {ROW} {{ {calls} \n return %y : {ROW} }}\n"

    names = ["main", *(f"f{i}" for i in range(depth))]
    module = "".join(map(function, names, names[1:]))
    module += f"func.func @{names[-1]}(%x: {ROW}) -> {ROW} {{ {body} \n return %x : {ROW} }}"
    return load(folder, model_text(serialized(module), [ROW], [ROW]))


def barrier(width):
    operands, types = (", ".join([each] * width) for each in ("%x", ROW))
    return f"%y:{width} = stablehlo.optimization_barrier {operands} : {types}"


LONG_ASSERTION = f"""%true = stablehlo.constant dense<true> : tensor<i1>
  stablehlo.custom_call @shape_assertion(%true) {{error_message = "{"a" * 10**5}"}}
    : (tensor<i1>) -> ()"""


@pytest.mark.parametrize(
    ("depth", "body"),
    [(60, ""), (12, barrier(2000)), (12, LONG_ASSERTION)],
    ids=["many", "wide", "wordy"],
)
def test_a_vast_tree_of_calls_is_refused_at_once(depth, body, tmp_path):
    with pytest.raises(statelift.Error, match="passes the limit of 2000000 ops"):
        tree_of_calls(tmp_path, depth, body)(normal(7))


def test_a_constant_is_decoded_once_for_all_calls(tmp_path):
    # To decode it for each call would mean copying 260 GB.
    stored = normal(10**6).tobytes().hex()
    body = f'%c = stablehlo.constant dense<"0x{stored}"> : tensor<{10**6}xf32>'
    np.testing.assert_array_equal(tree_of_calls(tmp_path, 16, body)(normal(7)), [normal(7)])


def test_a_long_window_with_gaps_takes_few_ops(tmp_path):
    def function(x):
        size = 2**21
        padding = [(2 * size - 2, 0)]
        return jax.lax.reduce_window(x, -np.inf, jax.lax.max, (size,), (1,), padding, (1,), (2,))

    x = np.float32([3, 1, 2, 5, 4, 0, 1])
    assert load(tmp_path, text_of(export(function, x)))(x)[0].tolist() == [3, 1, 3, 5, 4, 5, 4]
