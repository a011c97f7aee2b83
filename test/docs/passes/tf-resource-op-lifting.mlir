// RUN: statelift-opt %s --tf-resource-op-lifting | FileCheck %s

!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK:      %[[OLD:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT: %[[OUT:.*]] = "tf_device.cluster"
// CHECK-NEXT:   %[[NEW:.*]] = "tf.AddV2"(%[[OLD]], %arg1)
// CHECK-NEXT:   tf_device.return %[[NEW]]
// CHECK:      "tf.AssignVariableOp"(%arg0, %[[OUT]])
func.func @accumulate(%total: !var, %x: tensor<f32>) {
  "tf_device.cluster"() ({
    %old = "tf.ReadVariableOp"(%total) : (!var) -> tensor<f32>
    %new = "tf.AddV2"(%old, %x) : (tensor<f32>, tensor<f32>) -> tensor<f32>
    "tf.AssignVariableOp"(%total, %new) : (!var, tensor<f32>) -> ()
    tf_device.return
  }) : () -> ()
  return
}
