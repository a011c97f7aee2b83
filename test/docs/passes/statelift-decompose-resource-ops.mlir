// RUN: statelift-opt %s --statelift-decompose-resource-ops | FileCheck %s

!var = tensor<!tf_type.resource<tensor<4xf32>>>

// CHECK:      %[[OLD:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT: %[[NEW:.*]] = "tf.ResourceApplyGradientDescent.values"(%[[OLD]], %arg1, %arg2)
// CHECK-NEXT: "tf.AssignVariableOp"(%arg0, %[[NEW]])
func.func @descend(%w: !var, %rate: tensor<f32>, %gradient: tensor<4xf32>) {
  "tf.ResourceApplyGradientDescent"(%w, %rate, %gradient) : (!var, tensor<f32>, tensor<4xf32>) -> ()
  return
}
