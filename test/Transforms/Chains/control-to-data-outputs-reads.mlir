// RUN: statelift-opt %s --tf-executor-convert-control-to-data-outputs | FileCheck %s

!f32 = tensor<f32>
!var = tensor<!tf_type.resource<tensor<f32>>>
!ctl = !tf_executor.control

// CHECK-LABEL: func @output_shapes_grow_with_the_chains
// CHECK:         body = @reads_wait_for_no_trip
// CHECK-SAME:    output_shapes = [#tf_type.shape<>, #tf_type.shape<>, #tf_type.shape<>, #tf_type.shape<*>, #tf_type.shape<>, #tf_type.shape<>]
func.func @output_shapes_grow_with_the_chains(%a: !var, %b: !var, %rate: !var, %x: !f32) {
  tf_executor.graph {
    %0:4, %c0 = tf_executor.island wraps "tf.While"(%a, %b, %rate, %x) <{cond = @test, body = @reads_wait_for_no_trip, is_stateless = false}> {output_shapes = [#tf_type.shape<>, #tf_type.shape<>, #tf_type.shape<>, #tf_type.shape<*>]} : (!var, !var, !var, !f32) -> (!var, !var, !var, !f32)
    %1:4, %c1 = tf_executor.island(%c0) wraps "tf.While"(%a, %b, %rate, %x) <{cond = @test, body = @variable_that_is_only_read_joins_no_chains, is_stateless = false}> : (!var, !var, !var, !f32) -> (!var, !var, !var, !f32)
    tf_executor.fetch %c1 : !ctl
  }
  return
}

func.func private @test(%a: !var, %b: !var, %rate: !var, %x: !f32) -> !f32 {
  %0 = tf_executor.graph {
    tf_executor.fetch %x : !f32
  }
  return %0 : !f32
}

// The loop still ends only after the read, so that a later write cannot overtake it.
// CHECK-LABEL: func private @reads_wait_for_no_trip
// CHECK:         %[[A:control[_0-9]*]] = tf_executor.island wraps "tf.Identity"(%arg5)
// CHECK-NEXT:    %[[READ:control[_0-9]*]] = tf_executor.island wraps "tf.ReadVariableOp"(%arg2)
// CHECK-NEXT:    %[[SET:.*]] = tf_executor.island(%[[A]]) wraps "tf.AssignVariableOp"(%arg0,
// CHECK-NEXT:    %[[OUT_READ:[^,]*]], %{{.*}} = tf_executor.island(%[[READ]]) wraps "tf.Identity"(%arg4)
// CHECK-NEXT:    %[[OUT_A:[^,]*]], %{{.*}} = tf_executor.island(%[[SET]]) wraps "tf.Identity"(%arg5)
// CHECK-NEXT:    tf_executor.fetch %arg0, %arg1, %arg2, %arg3, %[[OUT_READ]], %[[OUT_A]] :
func.func private @reads_wait_for_no_trip(%a: !var, %b: !var, %rate: !var, %x: !f32) -> (!var, !var, !var, !f32) {
  %0:4 = tf_executor.graph {
    %value, %read = tf_executor.island wraps "tf.ReadVariableOp"(%rate) : (!var) -> !f32
    %set = tf_executor.island wraps "tf.AssignVariableOp"(%a, %x) : (!var, !f32) -> ()
    tf_executor.fetch %a, %b, %rate, %x, %read, %set : !var, !var, !var, !f32, !ctl, !ctl
  }
  return %0#0, %0#1, %0#2, %0#3 : !var, !var, !var, !f32
}

// CHECK-LABEL: func private @variable_that_is_only_read_joins_no_chains
// CHECK-SAME:    tensor<f32>, %arg4: tensor<i32>, %arg5: tensor<i32>) ->
// CHECK:         %[[A:control[_0-9]*]] = tf_executor.island wraps "tf.Identity"(%arg4)
// CHECK:         %[[B:control[_0-9]*]] = tf_executor.island wraps "tf.Identity"(%arg5)
// CHECK:         tf_executor.island(%[[A]]) wraps "tf.StatefulPartitionedCall"(%arg0, %arg2)
// CHECK:         tf_executor.island(%[[B]]) wraps "tf.StatefulPartitionedCall"(%arg1, %arg2)
func.func private @variable_that_is_only_read_joins_no_chains(%a: !var, %b: !var, %rate: !var, %x: !f32) -> (!var, !var, !var, !f32) {
  %0:4 = tf_executor.graph {
    %set_a = tf_executor.island wraps "tf.StatefulPartitionedCall"(%a, %rate) <{f = @copy}> : (!var, !var) -> ()
    %set_b = tf_executor.island wraps "tf.StatefulPartitionedCall"(%b, %rate) <{f = @copy}> : (!var, !var) -> ()
    tf_executor.fetch %a, %b, %rate, %x, %set_a, %set_b : !var, !var, !var, !f32, !ctl, !ctl
  }
  return %0#0, %0#1, %0#2, %0#3 : !var, !var, !var, !f32
}

func.func private @copy(%to: !var, %from: !var) {
  tf_executor.graph {
    %value, %read = tf_executor.island wraps "tf.ReadVariableOp"(%from) : (!var) -> !f32
    %set = tf_executor.island wraps "tf.AssignVariableOp"(%to, %value) : (!var, !f32) -> ()
    tf_executor.fetch %set : !ctl
  }
  return
}
