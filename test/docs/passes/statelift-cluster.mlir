// RUN: statelift-opt %s --statelift-cluster | FileCheck %s

!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK:      %[[V:.*]] = "tf.VarHandleOp"
// CHECK-NEXT: %[[OUT:.*]] = "tf_device.cluster"
// CHECK-NEXT:   "tf.ReadVariableOp"(%[[V]])
// CHECK:      {{^ *}}return %[[OUT]]
func.func @main() -> tensor<f32> {
  %v = "tf.VarHandleOp"() <{shared_name = "total"}> : () -> !var
  %x = "tf.ReadVariableOp"(%v) : (!var) -> tensor<f32>
  return %x : tensor<f32>
}
