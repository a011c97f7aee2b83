"""Each way in which reading or lowering a .mlir model fails raises its own kind of error."""

import numpy as np
import pytest
import statelift
from statelift import BadInputError, DamagedFileError, FailedCheckError, UnsupportedError

TWO = '%two = "tf.Const"() <{value = dense<2> : tensor<i32>}> : () -> tensor<i32>'
PAIR = '%pair = "tf.Const"() <{value = dense<1.0> : tensor<2xf32>}> : () -> tensor<2xf32>'

# Each computes %y from the input %x, which is given three elements.
FAILURES = {
    "shapes that do not fit": (
        '%y = "tf.AddV2"(%x, %pair) : (!x, tensor<2xf32>) -> !y',
        BadInputError,
        "do not broadcast",
    ),
    "a check that is folded": (
        '%y = "tf.Gather"(%pair, %two) : (tensor<2xf32>, tensor<i32>) -> !y',
        FailedCheckError,
        r"index 2 is not in \[0, 2\)",
    ),
    "an attribute that is refused": (
        '%y = "tf.FakeQuantWithMinMaxArgs"(%x) {num_bits = 40} : (!x) -> !y',
        UnsupportedError,
        "num_bits must be",
    ),
    "a dtype that is refused": (
        """%flags = "tf.IsNan"(%x) : (!x) -> tensor<?xi1>
           %sum = "tf.AddV2"(%flags, %flags) : (tensor<?xi1>, tensor<?xi1>) -> tensor<?xi1>
           %y = "tf.Cast"(%sum) : (tensor<?xi1>) -> !y""",
        UnsupportedError,
        "not supported for bool",
    ),
    "an input that is missing": ('%y = "tf.AddV2"(%x) : (!x) -> !y', DamagedFileError, "too few"),
    "an attribute of the wrong type": (
        '%y = "tf.LeakyRelu"(%x) {alpha = "much"} : (!x) -> !y',
        DamagedFileError,
        "'alpha' is missing or of the wrong type",
    ),
}


def in_branch(ops):
    """The same ops in a branch that is taken, which is not known when it is compiled."""
    return f"""%y = "tf.IfRegion"(%taken) <{{is_stateless = true}}> ({{
                 {ops.replace("%y", "%inner")}
                 "tf.Yield"(%inner) : (!y) -> ()
               }}, {{
                 "tf.Yield"(%x) : (!x) -> ()
               }}) : (tensor<i1>) -> !y"""


def run(tmp_path, ops):
    file = tmp_path / "model.mlir"
    file.write_text(
        f"""!x = tensor<?xf32>
            !y = tensor<*xf32>
            func.func @main(%x: !x, %taken: tensor<i1>) -> !y {{
              {TWO}
              {PAIR}
              {ops}
              return %y : !y
            }}"""
    )
    signature = statelift.load(file).signatures["main"]
    return signature(**dict(zip(signature.inputs, [np.ones(3, np.float32), True], strict=True)))


@pytest.mark.parametrize("place", [str, in_branch], ids=["at the top", "in a branch"])
@pytest.mark.parametrize("name", FAILURES)
def test_an_error_of_the_lowering_has_its_kind(tmp_path, name, place):
    ops, kind, message = FAILURES[name]
    with pytest.raises(kind, match=message):
        run(tmp_path, place(ops))


@pytest.mark.parametrize(
    ("ops", "kind", "message"),
    [
        ("%y = ", DamagedFileError, "model.mlir"),
        ('%y = "tf.Neg"(%x) ({}) : (!x) -> !y', DamagedFileError, "cannot hold regions"),
        ("[" * 5000, UnsupportedError, "nested beyond the limit"),
    ],
    ids=["syntax", "structure", "limit"],
)
def test_an_error_in_the_text_has_its_kind(tmp_path, ops, kind, message):
    with pytest.raises(kind, match=message):
        run(tmp_path, ops)
