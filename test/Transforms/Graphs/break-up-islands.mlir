// RUN: statelift-opt %s --tf-executor-break-up-islands | FileCheck %s

!f32 = tensor<f32>
!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @writes_to_distinct_variables_are_unordered
// CHECK:         %[[A:.*]] = tf_executor.island wraps "tf.AssignVariableOp"(%arg0,
// CHECK-NEXT:    %[[B:.*]] = tf_executor.island wraps "tf.AssignVariableOp"(%arg1,
// CHECK-NEXT:    %[[BOTH:.*]] = tf_executor.island(%[[A]], %[[B]]) wraps "tf.NoOp"
// CHECK-NEXT:    tf_executor.fetch %[[BOTH]]
func.func @writes_to_distinct_variables_are_unordered(%a: !var, %b: !var, %x: !f32) {
  tf_executor.graph {
    %done = tf_executor.island {
      "tf.AssignVariableOp"(%a, %x) : (!var, !f32) -> ()
      "tf.AssignVariableOp"(%b, %x) : (!var, !f32) -> ()
    }
    tf_executor.fetch %done : !tf_executor.control
  }
  return
}

// CHECK-LABEL: func @unknown_op_orders_everything
// CHECK:         %[[A:.*]] = tf_executor.island wraps "tf.AssignVariableOp"(%arg0,
// CHECK-NEXT:    %[[MYSTERY:.*]] = tf_executor.island(%[[A]]) wraps "tf.Mystery"
// CHECK-NEXT:    tf_executor.island(%[[MYSTERY]]) wraps "tf.AssignVariableOp"(%arg1,
func.func @unknown_op_orders_everything(%a: !var, %b: !var, %x: !f32) {
  tf_executor.graph {
    %done = tf_executor.island {
      "tf.AssignVariableOp"(%a, %x) : (!var, !f32) -> ()
      "tf.Mystery"() : () -> ()
      "tf.AssignVariableOp"(%b, %x) : (!var, !f32) -> ()
    }
    tf_executor.fetch %done : !tf_executor.control
  }
  return
}
