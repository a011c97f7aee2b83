// RUN: statelift-opt %s --tf-tpu-merge-variables-with-execute --verify-diagnostics

!f32 = tensor<f32>
!key = tensor<3x!tf_type.string>
!var = tensor<!tf_type.resource<tensor<f32>>>

func.func @program_takes_a_bare_handle(%v: !var {tf.device = "/TPU:0"}, %bare: !var, %key: !key) {
  %old = "tf.ReadVariableOp"(%v) : (!var) -> !f32
  "tf_device.launch"() <{device = "/TPU:0"}> ({
    // expected-error @below {{takes a resource that was neither read nor written to, as operand #1}}
    "tf.TPUExecute"(%old, %bare, %key) : (!f32, !var, !key) -> ()
    tf_device.return
  }) : () -> ()
  return
}
