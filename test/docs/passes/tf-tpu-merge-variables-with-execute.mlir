// RUN: statelift-opt %s --tf-tpu-merge-variables-with-execute | FileCheck %s

!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @update
// CHECK-NEXT:  "tf_device.launch"
// CHECK-NEXT:    "tf.TPUExecuteAndUpdateVariables"(%arg0, %arg1) <{device_var_reads_indices = [0], device_var_updates_indices = [0]}>
// CHECK-NOT:   tf.AssignVariableOp
func.func @update(%v: !var {tf.device = "/TPU:0"}, %key: tensor<3x!tf_type.string>) {
  %old = "tf.ReadVariableOp"(%v) : (!var) -> tensor<f32>
  %new = "tf_device.launch"() <{device = "/TPU:0"}> ({
    %y = "tf.TPUExecute"(%old, %key) : (tensor<f32>, tensor<3x!tf_type.string>) -> tensor<f32>
    tf_device.return %y : tensor<f32>
  }) : () -> tensor<f32>
  "tf.AssignVariableOp"(%v, %new) : (!var, tensor<f32>) -> ()
  return
}
