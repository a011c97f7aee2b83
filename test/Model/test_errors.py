"""Bad models and bad inputs get a clear error, and change nothing."""

import json

import numpy as np
import pytest
import statelift
import tensorflow as tf
from harness import assert_same, command
from tf_models import COUNT, ROW, SCALAR, module_of, save, signature


def test_unknown_signature_lists_the_known_ones(ledger):
    with pytest.raises(statelift.Error, match=r"no signature 'sub'.*'add'.*'reset'"):
        statelift.load(ledger).signatures["sub"]


@pytest.mark.parametrize(
    ("name", "inputs", "message"),
    [
        ("add", {}, "needs the input 'x'"),
        ("add", {"x": [1, 2, 3], "z": 1}, "no input 'z'; the inputs are 'x'"),
        ("add", {"x": [1, 2]}, r"must be float32\[3\]"),
        ("add", {"x": [[1, 2, 3]]}, r"must be float32\[3\]"),
        ("add", {"x": [1j, 2, 3]}, "the input 'x'"),
        ("add", {"x": ["a", "b", "c"]}, "the input 'x'"),
        ("add", {"x": [[1], [2, 3]]}, "the input 'x'"),
        ("repeat", {"row": [1], "times": 1.5}, "the input 'times'"),
        ("repeat", {"row": [1], "times": 2**40}, "the input 'times'"),
        ("repeat", {"row": [1], "times": -1}, "Tile"),
    ],
)
def test_bad_inputs_change_nothing(ledger, name, inputs, message):
    model = statelift.load(ledger)
    with pytest.raises(statelift.Error, match=message):
        model.signatures[name](**inputs)
    assert_same(model.variables, statelift.load(ledger).variables)
    assert model.signatures["add"](x=[0, 0, 0])["sum"] == 6


def test_all_ops_with_no_rule_are_named_at_once(tmp_path):
    @signature(ROW)
    def refused(x):
        text = tf.io.matching_files(tf.as_string(x[0]), name="first_node")[0]
        return {"y": tf.io.read_file(text, name="second_node")}

    @signature(ROW)
    def fine(x):
        return {"y": x + 1}

    path = save(tmp_path, tf.Module(), refused, fine)
    message = command("run", path, "--signature", "refused", "--input", "x=[1]", status=1).stderr
    for part in ["MatchingFiles", "first_node", "ReadFile", "second_node"]:
        assert part in message
    facts = json.loads(command("inspect", path, "--json").stdout)["signatures"]
    assert "ReadFile" in facts["refused"]["problem"]
    assert statelift.load(path).signatures["fine"](x=[1])["y"].tolist() == [2]


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    """Each signature writes its variables before it meets its check."""
    m = module_of(v=np.ones(500, np.float32), calls=0)

    def update(x):
        m.calls.assign_add(1)
        return m.v.assign(m.v * x)

    @signature(SCALAR)
    def numerics(x):
        return {"y": tf.debugging.check_numerics(update(x), "v went wrong")}

    @signature(COUNT)
    def index(x):
        return {"y": tf.gather(update(2.0), x)}

    @signature(COUNT)
    def divide(x):
        return {"y": tf.cast(update(2.0), tf.int32) // x}

    @signature(COUNT)
    def loop(x):
        for i in tf.range(x):
            tf.Assert(update(2.0)[0] < 100, ["too large at step", i])
        return {"y": m.v.read_value()}

    return save(tmp_path_factory.mktemp("guarded"), m, numerics, index, divide, loop)


@pytest.mark.parametrize(
    ("name", "bad", "message"),
    [
        ("numerics", np.inf, "v went wrong"),
        ("index", 500, "500"),
        ("index", -1, "-1"),
        ("divide", 0, "zero"),
        ("loop", 20, r"too large at step \[5\]"),
    ],
)
def test_failed_check_leaves_the_state_as_it_was(guarded, name, bad, message):
    model = statelift.load(guarded)
    model.signatures[name](x=1)
    before = dict(model.variables)
    with pytest.raises(statelift.Error, match=message):
        model.signatures[name](x=bad)
    assert_same(model.variables, before)
    model.signatures[name](x=1)
    assert model.variables["calls"] == 2


@pytest.mark.parametrize(("start", "dtype"), [([1.0, 2.0], "float32"), ([b"a", b"b"], "string")])
def test_an_assignment_must_fit_the_declared_shape(tmp_path, start, dtype):
    m = module_of(pair=start)

    @signature(COUNT, tf.TensorSpec([], tf.bool))
    def refill(size, wanted):
        if wanted:
            m.pair.assign(tf.repeat(m.pair[1], size), name="refill")
        return {"pair": m.pair.read_value()}

    call = statelift.load(save(tmp_path, m, refill)).signatures["refill"]
    with pytest.raises(tf.errors.InvalidArgumentError, match="wrong shape"):
        refill(3, True)
    with pytest.raises(statelift.Error, match=rf"refill.*must be {dtype}\[2\].*shape \[3\]"):
        call(size=3, wanted=True)
    assert call(size=3, wanted=False)["pair"].tolist() == start
    assert call(size=2, wanted=True)["pair"].tolist() == [start[1]] * 2


def test_an_error_has_its_notes(tmp_path):
    call = '"tf.PartitionedCall"() <{f = @forever}> : () -> ()\nreturn'
    file = tmp_path / "model.mlir"
    file.write_text(
        f"func.func @main() {{\n{call}\n}}\nfunc.func private @forever() {{\n{call}\n}}"
    )
    message = r"model.mlir:6:1: this call is recursive.*\nnote: .*model.mlir:2:1: .* reached from"
    with pytest.raises(statelift.Error, match=message):
        statelift.load(file).signatures["main"]()
