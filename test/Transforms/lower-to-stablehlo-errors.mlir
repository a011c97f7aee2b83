// RUN: statelift-opt %s --split-input-file --statelift-lower-to-stablehlo --verify-diagnostics

// expected-error @below {{argument 0 needs a static shape}}
func.func @dynamic_argument(
    // expected-note @below {{it is declared here, as 'tensor<?xf32>'}}
    %x: tensor<?xf32>) {
  return
}

// -----

// expected-error @below {{Mystery}}
func.func @op_without_a_rule(%x: tensor<f32>) -> tensor<f32> {
  // expected-note @below {{tf.Mystery is first used here}}
  %0 = "tf.Mystery"(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
