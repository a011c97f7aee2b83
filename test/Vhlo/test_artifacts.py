"""Reading StableHLO's portable artifacts: of every age, damaged, and crafted."""

import collections
import re
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import statelift
from harness import normal
from jax import lax
from jax.extend.mlir import ir
from jax.interpreters import mlir
from jax_cases import CASES, OPEN_CASES
from jax_modules import assert_as_in_jax, export, load, model_text, serialized, text_of

ROW = "tensor<2xf32>"
IDENTITY = f"func.func @main(%x: {ROW}) -> {ROW} {{ return %x : {ROW} }}"


@pytest.fixture(autouse=True)
def narrow():
    with jax.enable_x64(False):
        yield


def changing_ops(x, w):
    """It has the ops that VHLO has several versions of, and regions that capture and do not."""
    y = jnp.exp(lax.conv(x, w, (2,), "SAME")) @ jnp.ones((-(-x.shape[2] // 2), 3))
    y = lax.scan(lambda h, row: (jnp.tanh(h + row),) * 2, y[0], y)[1]
    return y[:, jnp.array([1, 0])].at[:, :, jnp.array([2, 2])].add(y[..., :2])


# Between them, these have each form of the bytecode, and each version of those ops.
@pytest.mark.parametrize(
    "version", ["0.9.0", "0.10.0", "0.12.0", "0.14.0", "0.15.0", "1.1.0", "1.6.0", "1.10.0"]
)
def test_each_version_reads_alike(version, tmp_path):
    x, w = normal(3, 2, 7), normal(2, 2, 3) / 4
    exported = export(changing_ops, x, w, shapes=["b, 2, n + 2", None])
    assert_as_in_jax(load(tmp_path, text_of(exported, version))(x, w), changing_ops, x, w)


def refusal(folder, artifact, attributes="version = 10"):
    with pytest.raises(statelift.Error) as caught:
        load(folder, model_text(artifact, [ROW], [ROW], attributes))(normal(2))
    return str(caught.value)


def test_every_cut_is_refused(tmp_path):
    whole = serialized(IDENTITY)
    for length in range(4, len(whole)):
        assert "its StableHLO module is damaged" in refusal(tmp_path, whole[:length])


def test_other_forms_are_refused_with_a_remedy(tmp_path):
    whole = serialized(IDENTITY)
    assert "not bytecode; export" in refusal(tmp_path, IDENTITY.encode())
    assert "not versioned StableHLO" in refusal(tmp_path, whole.replace(b"StableHLO", b"MLIR22git"))
    assert "version 7 of MLIR's bytecode" in refusal(tmp_path, whole[:4] + b"\x0f" + whole[5:])
    assert "its version is 11" in refusal(tmp_path, whole, "version = 11")


def test_an_unknown_version_of_an_op_is_not_taken_for_the_known_one(tmp_path):
    negation = IDENTITY.replace("return %x", f"%y = stablehlo.negate %x : {ROW} \n return %y")
    later = serialized(negation).replace(b"negate_v1", b"negate_v7")
    assert "op 'vhlo.negate_v7'" in refusal(tmp_path, later)


def test_deep_attributes_are_refused(tmp_path):
    nested = IDENTITY.replace("{", "attributes {a = " + "[" * 300 + "]" * 300 + "} {")
    assert "nested beyond the limit of 256" in refusal(tmp_path, serialized(nested))


def write_seed(folder, name, function, inputs, shapes=None):
    """Leaves out the locations, which would take most of the mutations."""
    exported = export(function, *inputs, shapes=shapes)
    with mlir.make_ir_context():
        bare = str(ir.Module.parse(exported.mlir_module()))
    (folder / f"{name}.vhlo").write_bytes(serialized(bare))
    (folder / f"{name}.txt").write_text(re.sub(r"(\\\w\w)+", "MODULE", text_of(exported)))
    np.savez(folder / f"{name}.npz", **{f"arg{i}": x for i, x in enumerate(inputs)})


def test_mutants_run_or_are_refused(tmp_path):
    for name in ("scatters", "windows", "control_flow"):
        write_seed(tmp_path, name, *CASES[name])
    function, shapes, calls = OPEN_CASES["convolutional"]
    write_seed(tmp_path, "convolutional", function, calls[0], shapes)
    command = [sys.executable, Path(__file__).with_name("mutants.py"), tmp_path, "300", "0"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    outcomes = collections.Counter(done.stdout.split())
    assert outcomes.total() == 300
    assert outcomes["ran"] > 5
    assert outcomes["refused"] > 200
