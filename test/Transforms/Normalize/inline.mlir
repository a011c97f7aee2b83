// RUN: statelift-opt %s --statelift-inline | FileCheck %s

// CHECK-LABEL: func @identities_that_need_casts
// CHECK-COUNT-2: "tf.Cast"
// CHECK-NEXT:    return
func.func @identities_that_need_casts(%x: tensor<2xf32>) -> (tensor<*xf32>, tensor<*xf32>) {
  %a = "tf.Identity"(%x) : (tensor<2xf32>) -> tensor<*xf32>
  %b = "tf.Identity"(%x) : (tensor<2xf32>) -> tensor<*xf32>
  return %a, %b : tensor<*xf32>, tensor<*xf32>
}

// CHECK-LABEL: func @control_trigger_is_a_barrier
// CHECK:         %[[FIRST:.*]] = tf_executor.island
// CHECK-NEXT:    %[[BARRIER:.*]] = tf_executor.island(%[[FIRST]]) wraps "tf.NoOp"
// CHECK-NEXT:    tf_executor.fetch %[[BARRIER]]
func.func @control_trigger_is_a_barrier() {
  tf_executor.graph {
    %first = tf_executor.island wraps "tf.NoOp"() : () -> ()
    %barrier = tf_executor.ControlTrigger %first
    tf_executor.fetch %barrier : !tf_executor.control
  }
  return
}
