// RUN: statelift-opt %s --tf-executor-convert-control-to-data-outputs | FileCheck %s

!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK: %[[START:.*]], %{{.*}} = tf_executor.island wraps "tf.Const"
// CHECK: "tf.While"(%arg0, %arg1, %[[START]])
func.func @main(%total: !var, %x: tensor<f32>) {
  tf_executor.graph {
    %0:2, %done = tf_executor.island wraps "tf.While"(%total, %x) <{cond = @test, body = @step, is_stateless = false}> : (!var, tensor<f32>) -> (!var, tensor<f32>)
    tf_executor.fetch %done : !tf_executor.control
  }
  return
}
func.func private @test(%total: !var, %x: tensor<f32>) -> tensor<f32> {
  %0 = tf_executor.graph {
    tf_executor.fetch %x : tensor<f32>
  }
  return %0 : tensor<f32>
}
// CHECK-LABEL: func private @step
// CHECK-NOT:   !tf_executor.control
func.func private @step(%total: !var, %x: tensor<f32>) -> (!var, tensor<f32>) {
  %0:2 = tf_executor.graph {
    %added = tf_executor.island wraps "tf.AssignAddVariableOp"(%total, %x) : (!var, tensor<f32>) -> ()
    %next, %c = tf_executor.island wraps "tf.Square"(%x) : (tensor<f32>) -> tensor<f32>
    tf_executor.fetch %total, %next, %added : !var, tensor<f32>, !tf_executor.control
  }
  return %0#0, %0#1 : !var, tensor<f32>
}
