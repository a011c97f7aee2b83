// RUN: statelift-opt %s --split-input-file --tf-executor-convert-control-to-data-outputs | FileCheck %s

!f32 = tensor<f32>
!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @condition_waits_for_the_last_write
// CHECK:         func private @has_fuel
// CHECK:           %[[CHAIN:control[_0-9]*]] = tf_executor.island wraps "tf.Identity"(%arg2)
// CHECK-NEXT:      tf_executor.island(%[[CHAIN]]) wraps "tf.ReadVariableOp"
// CHECK:         func private @burn
// CHECK:           %[[BURNT:.*]] = {{.*}} "tf.AssignSubVariableOp"
// CHECK-NEXT:      %[[OUT:[^,]*]], %{{.*}} = tf_executor.island(%[[BURNT]]) wraps "tf.Identity"(%arg2)
// CHECK-NEXT:      tf_executor.fetch %arg0, %arg1, %[[OUT]] :
func.func @condition_waits_for_the_last_write(%fuel: !var, %rate: !f32) {
  tf_executor.graph {
    %0:2, %done = tf_executor.island wraps "tf.While"(%fuel, %rate) <{cond = @has_fuel, body = @burn, is_stateless = false}> : (!var, !f32) -> (!var, !f32)
    tf_executor.fetch %done : !tf_executor.control
  }
  return
}
func.func private @has_fuel(%fuel: !var, %rate: !f32) -> !f32 {
  %0 = tf_executor.graph {
    %left, %c = tf_executor.island wraps "tf.ReadVariableOp"(%fuel) : (!var) -> !f32
    tf_executor.fetch %left : !f32
  }
  return %0 : !f32
}
func.func private @burn(%fuel: !var, %rate: !f32) -> (!var, !f32) {
  %0:2 = tf_executor.graph {
    %done = tf_executor.island wraps "tf.AssignSubVariableOp"(%fuel, %rate) : (!var, !f32) -> ()
    tf_executor.fetch %fuel, %rate, %done : !var, !f32, !tf_executor.control
  }
  return %0#0, %0#1 : !var, !f32
}

// -----

!f32 = tensor<f32>
!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @shared_functions_are_cloned
// CHECK:         "tf.StatefulPartitionedCall"(%arg0, %arg1) <{f = @fill}>
// CHECK:         "tf.While"(%arg0, %arg1, %{{.*}}) <{body = @fill_chained, cond = @test_chained
// CHECK:         "tf.While"(%arg0, %arg1, %{{.*}}) <{body = @drain, cond = @test_chained
// CHECK:         func private @fill(
// CHECK:           tf_executor.fetch {{.*}} !tf_executor.control
func.func @shared_functions_are_cloned(%v: !var, %x: !f32) {
  tf_executor.graph {
    %0:2, %called = tf_executor.island wraps "tf.StatefulPartitionedCall"(%v, %x) <{f = @fill}> : (!var, !f32) -> (!var, !f32)
    %1:2, %filled = tf_executor.island(%called) wraps "tf.While"(%v, %x) <{cond = @test, body = @fill, is_stateless = false}> : (!var, !f32) -> (!var, !f32)
    %2:2, %drained = tf_executor.island(%filled) wraps "tf.While"(%v, %x) <{cond = @test, body = @drain, is_stateless = false}> : (!var, !f32) -> (!var, !f32)
    tf_executor.fetch %drained : !tf_executor.control
  }
  return
}
func.func private @test(%v: !var, %x: !f32) -> !f32 {
  %0 = tf_executor.graph {
    tf_executor.fetch %x : !f32
  }
  return %0 : !f32
}
func.func private @fill(%v: !var, %x: !f32) -> (!var, !f32) {
  %0:2 = tf_executor.graph {
    %done = tf_executor.island wraps "tf.AssignAddVariableOp"(%v, %x) : (!var, !f32) -> ()
    tf_executor.fetch %v, %x, %done : !var, !f32, !tf_executor.control
  }
  return %0#0, %0#1 : !var, !f32
}
func.func private @drain(%v: !var, %x: !f32) -> (!var, !f32) {
  %0:2 = tf_executor.graph {
    %done = tf_executor.island wraps "tf.AssignSubVariableOp"(%v, %x) : (!var, !f32) -> ()
    tf_executor.fetch %v, %x, %done : !var, !f32, !tf_executor.control
  }
  return %0#0, %0#1 : !var, !f32
}

// -----

!f32 = tensor<f32>
!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @resource_made_on_each_trip_needs_no_chain
// CHECK:       func private @step(%arg0: {{[^,]*}}, %arg1: tensor<f32>, %arg2: tensor<i32>) ->
// CHECK:         tf_executor.island wraps "tf.StackPushV2"
func.func @resource_made_on_each_trip_needs_no_chain(%v: !var, %x: !f32) {
  tf_executor.graph {
    %0:2, %done = tf_executor.island wraps "tf.While"(%v, %x) <{cond = @test, body = @step, is_stateless = false}> : (!var, !f32) -> (!var, !f32)
    tf_executor.fetch %done : !tf_executor.control
  }
  return
}
func.func private @test(%v: !var, %x: !f32) -> !f32 {
  %0 = tf_executor.graph {
    tf_executor.fetch %x : !f32
  }
  return %0 : !f32
}
func.func private @step(%v: !var, %x: !f32) -> (!var, !f32) {
  %0:2 = tf_executor.graph {
    %size, %c0 = tf_executor.island wraps "tf.Const"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %stack, %c1 = tf_executor.island wraps "tf.StackV2"(%size) <{elem_type = f32}> : (tensor<i32>) -> tensor<!tf_type.resource>
    %top, %pushed = tf_executor.island wraps "tf.StackPushV2"(%stack, %x) : (tensor<!tf_type.resource>, !f32) -> !f32
    %set = tf_executor.island wraps "tf.AssignVariableOp"(%v, %top) : (!var, !f32) -> ()
    tf_executor.fetch %v, %x, %pushed, %set : !var, !f32, !tf_executor.control, !tf_executor.control
  }
  return %0#0, %0#1 : !var, !f32
}
