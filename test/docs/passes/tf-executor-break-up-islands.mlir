// RUN: statelift-opt %s --tf-executor-break-up-islands | FileCheck %s

!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK:      %[[OLD:.*]], %[[READ:.*]] = tf_executor.island wraps "tf.ReadVariableOp"
// CHECK-NEXT: %[[WRITE:.*]] = tf_executor.island(%[[READ]]) wraps "tf.AssignVariableOp"
// CHECK-NEXT: tf_executor.fetch %[[OLD]], %[[WRITE]]
func.func @exchange(%v: !var, %new: tensor<f32>) -> tensor<f32> {
  %0 = tf_executor.graph {
    %old, %done = tf_executor.island {
      %x = "tf.ReadVariableOp"(%v) : (!var) -> tensor<f32>
      "tf.AssignVariableOp"(%v, %new) : (!var, tensor<f32>) -> ()
      tf_executor.yield %x : tensor<f32>
    }
    tf_executor.fetch %old : tensor<f32>
  }
  return %0 : tensor<f32>
}
