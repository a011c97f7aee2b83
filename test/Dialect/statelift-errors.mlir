// RUN: statelift-opt %s --split-input-file --verify-diagnostics

func.func @too_few_operands() {
  // expected-error @below {{needs a function with an argument for each operand}}
  statelift.execute @f() : () -> ()
  return
}
func.func private @f(tensor<f32>)

// -----

func.func @update_of_no_handle(%x: tensor<f32>) {
  // expected-error @below {{needs one handle for each aliased result}}
  statelift.execute @f(%x) : (tensor<f32>) -> ()
  return
}
func.func private @f(tensor<f32> {tf.aliasing_output = 0 : i64}) -> tensor<f32>

// -----

func.func @too_few_results() {
  // expected-error @below {{needs a result for each one that is not aliased}}
  statelift.execute @f() : () -> ()
  return
}
func.func private @f() -> tensor<f32>
