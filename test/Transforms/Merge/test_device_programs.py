"""Programs in TensorFlow's device dialects, run as written and after the merge pass."""

import subprocess

import pytest
import statelift

# The device program gives a + b and a * b.
PRELUDE = r"""
!f = tensor<f32>
!v = tensor<!tf_type.resource<tensor<f32>>>
!k = tensor<3x!tf_type.string>
func.func @main(%x: !f, %y: !f) -> (!f, !f, !f, !f) {
  %a = "tf.VarHandleOp"() {shared_name = "a", device = "d"} : () -> !v
  %b = "tf.VarHandleOp"() {shared_name = "b", device = "d"} : () -> !v
  "tf.AssignVariableOp"(%a, %x) : (!v, !f) -> ()
  "tf.AssignVariableOp"(%b, %y) : (!v, !f) -> ()
  %status, %key = "tf._TPUCompileMlir"() {mlir_module = "PROGRAM"}
      : () -> (tensor<!tf_type.string>, !k)
  "tf.TPUCompileSucceededAssert"(%status) : (tensor<!tf_type.string>) -> ()
  BODY
  %a1 = "tf.ReadVariableOp"(%a) : (!v) -> !f
  %b1 = "tf.ReadVariableOp"(%b) : (!v) -> !f
  return %out#0, %out#1, %a1, %b1 : !f, !f, !f, !f
}
"""
PROGRAM = """!f = tensor<f32> func.func @main(%a: !f, %b: !f) -> (!f, !f) {
  %sum = "tf.AddV2"(%a, %b) : (!f, !f) -> !f
  %product = "tf.Mul"(%a, %b) : (!f, !f) -> !f
  return %sum, %product : !f, !f }"""

REPLICATED = """
  %out:2 = tf_device.replicate([%a, %b] as %v: !v, %y as %step: !f) {n = 2 : i32} {
    %old = "tf.ReadVariableOp"(%v) : (!v) -> !f
    %new:2 = "tf_device.launch"() ({
      %r:2 = "tf.TPUExecute"(%old, %step, %key) : (!f, !f, !k) -> (!f, !f)
      tf_device.return %r#0, %r#1 : !f, !f
    }) {device = "d"} : () -> (!f, !f)
    "tf.AssignVariableOp"(%v, %new#0) : (!v, !f) -> ()
    tf_device.return %new#1 : !f
  }"""


def parallel_region(old):
    return f"""{{
    %new:2 = "tf_device.launch"() ({{
      %r:2 = "tf.TPUExecute"({old}, %y, %key) : (!f, !f, !k) -> (!f, !f)
      tf_device.return %r#0, %r#1 : !f, !f
    }}) {{device = "d"}} : () -> (!f, !f)
    tf_device.return %new#0, %new#1 : !f, !f }}"""


PARALLEL = f"""
  %a0 = "tf.ReadVariableOp"(%a) : (!v) -> !f
  %b0 = "tf.ReadVariableOp"(%b) : (!v) -> !f
  %both:4 = "tf_device.parallel_execute"() ({parallel_region("%a0")}, {parallel_region("%b0")})
      : () -> (!f, !f, !f, !f)
  "tf.AssignVariableOp"(%a, %both#0) : (!v, !f) -> ()
  "tf.AssignVariableOp"(%b, %both#2) : (!v, !f) -> ()
  %out:2 = "tf.IdentityN"(%both#1, %both#3) : (!f, !f) -> (!f, !f)"""


def write(path, body, program=PROGRAM):
    escaped = program.replace('"', r"\22").replace("\n", r"\0A")
    path.write_text(PRELUDE.replace("PROGRAM", escaped).replace("BODY", body))
    return path


def call(path):
    return [float(y) for y in statelift.load(path).signatures["main"](arg0=2, arg1=5).values()]


@pytest.mark.parametrize("body", [REPLICATED, PARALLEL], ids=["replicate", "parallel_execute"])
def test_merging_keeps_the_results(tmp_path, body):
    written, merged = write(tmp_path / "written.mlir", body), tmp_path / "merged.mlir"
    subprocess.check_call(
        ["statelift-opt", written, "--tf-tpu-merge-variables-with-execute", "-o", merged]
    )
    assert "TPUExecuteAndUpdateVariables" in merged.read_text()
    assert call(written) == call(merged) == [10, 25, 7, 10]


def test_a_variable_may_be_both_read_and_updated(tmp_path):
    body = """%product = "tf.TPUExecuteAndUpdateVariables"(%a, %a, %key)
      {device_var_reads_indices = [0, 1], device_var_updates_indices = [0, -1]} : (!v, !v, !k) -> !f
      %out:2 = "tf.IdentityN"(%product, %y) : (!f, !f) -> (!f, !f)"""
    assert call(write(tmp_path / "twice.mlir", body)) == [4, 5, 4, 5]


@pytest.mark.parametrize(
    ("program", "expected"),
    [
        ("not a program", "mlir_module:1"),
        (PROGRAM.replace("@main", "@other"), "needs a function @main"),
        (PROGRAM.replace("%b: !f", "%b: !f, %c: !f"), "takes 3 inputs, not 2"),
    ],
)
def test_a_program_that_does_not_fit_is_an_error(tmp_path, program, expected):
    with pytest.raises(statelift.Error, match=f"TPUExecute.*{expected}"):
        call(write(tmp_path / "unfit.mlir", REPLICATED, program))
