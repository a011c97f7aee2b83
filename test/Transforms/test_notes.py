"""The notes of diagnostics whose programs are too long for lit, and their way to a user."""

import subprocess

from harness import command


def verify_inlining(lines):
    done = subprocess.run(
        ["statelift-opt", "--statelift-inline", "--verify-diagnostics"],
        input="\n".join(lines),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr


def test_too_many_calls_are_traced_to_the_deepest_function_at_fault():
    # Each function calls the one before it twice, so f20 is the first of over 2,000,000 ops.
    lines = ["func.func private @f0() {", '"tf.NoOp"() : () -> ()', "return }"]
    for level in range(1, 23):
        call = f"func.call @f{level - 1}() : () -> ()"
        note = "// expected-note @below {{calls pass the limit here}}" if level == 20 else ""
        lines += [f"func.func private @f{level}() {{", call, note, call, "return }"]
    lines += [
        "func.func @main() {",
        "// expected-error @below {{inlining the calls takes more than the limit}}",
        "func.call @f22() : () -> ()",
        "return }",
    ]
    verify_inlining(lines)


def test_deep_nesting_shows_where_it_starts():
    opening = '"tf.CaseRegion"(%i) <{is_stateless = false}> ({'
    verify_inlining(
        [
            "func.func @main(%i: tensor<i32>) {",
            "// expected-note @below {{the outermost one is here}}",
            *[opening] * 256,
            "// expected-error @below {{nested beyond the limit of 256}}",
            opening,
            *['"tf.Yield"() : () -> () }) : (tensor<i32>) -> ()'] * 257,
            "return }",
        ]
    )


def test_the_command_shows_the_notes_of_a_pass(tmp_path):
    model = tmp_path / "model.mlir"
    model.write_text(
        """func.func @main() {
  "tf.PartitionedCall"() <{f = @declared}> : () -> ()
  return
}
func.func private @declared()"""
    )
    shown = command("compile", model, "-o", tmp_path / "bundle", status=1).stderr
    assert f"{model}:2:3: the function 'declared' needs a body" in shown
    assert f"note: {model}:5:1: the function is declared here" in shown
