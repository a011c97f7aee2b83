// RUN: statelift-opt %s --tf-executor-convert-control-to-data-outputs | FileCheck %s

!f32 = tensor<f32>
!var = tensor<!tf_type.resource<tensor<f32>>>
!ctl = !tf_executor.control

// Each loop's body is named after what its case claims.
func.func @main(%a: !var, %b: !var, %x: !f32) {
  tf_executor.graph {
    %0:3, %c0 = tf_executor.island wraps "tf.While"(%a, %b, %x) <{cond = @test, body = @each_variable_gets_a_chain, is_stateless = false}> : (!var, !var, !f32) -> (!var, !var, !f32)
    %1:3, %c1 = tf_executor.island(%c0) wraps "tf.While"(%a, %b, %x) <{cond = @test, body = @variables_accessed_together_share_a_chain, is_stateless = false}> : (!var, !var, !f32) -> (!var, !var, !f32)
    %2:3, %c2 = tf_executor.island(%c1) wraps "tf.While"(%a, %a, %x) <{cond = @test_aliased, body = @handles_of_one_variable_share_a_chain, is_stateless = false}> : (!var, !var, !f32) -> (!var, !var, !f32)
    %3:3, %c3 = tf_executor.island(%c2) wraps "tf.While"(%a, %b, %x) <{cond = @test, body = @write_behind_a_pure_op_reaches_the_fetch, is_stateless = false}> : (!var, !var, !f32) -> (!var, !var, !f32)
    %4:3, %c4 = tf_executor.island(%c3) wraps "tf.While"(%a, %b, %x) <{cond = @test, body = @op_that_can_fail_reaches_the_fetch, is_stateless = false}> : (!var, !var, !f32) -> (!var, !var, !f32)
    %5:3, %c5 = tf_executor.island(%c4) wraps "tf.While"(%a, %b, %x) <{cond = @test, body = @call_that_asserts_reaches_the_fetch, is_stateless = false}> : (!var, !var, !f32) -> (!var, !var, !f32)
    %6:3, %c6 = tf_executor.island(%c5) wraps "tf.While"(%a, %b, %x) <{cond = @test, body = @unknown_op_leaves_the_loop_alone, is_stateless = false}> : (!var, !var, !f32) -> (!var, !var, !f32)
    tf_executor.fetch %c6 : !ctl
  }
  return
}

func.func private @test(%a: !var, %b: !var, %x: !f32) -> !f32 {
  %0 = tf_executor.graph {
    tf_executor.fetch %x : !f32
  }
  return %0 : !f32
}

// This is separate from @test, since the aliases that one caller gives a function's arguments hold for all callers.
func.func private @test_aliased(%a: !var, %b: !var, %x: !f32) -> !f32 {
  %0 = tf_executor.graph {
    tf_executor.fetch %x : !f32
  }
  return %0 : !f32
}

// CHECK-LABEL: func private @each_variable_gets_a_chain
// CHECK:         %[[A:control[_0-9]*]] = tf_executor.island wraps "tf.Identity"(%arg3)
// CHECK:         %[[B:control[_0-9]*]] = tf_executor.island wraps "tf.Identity"(%arg4)
// CHECK:         %[[SET_A:.*]] = tf_executor.island(%[[A]]) wraps "tf.AssignVariableOp"(%arg0,
// CHECK:         %[[SET_B:.*]] = tf_executor.island(%[[B]]) wraps "tf.AssignVariableOp"(%arg1,
// CHECK-NOT:     tf.NoOp
// CHECK:         %[[OUT_A:[^,]*]], %{{.*}} = tf_executor.island(%[[SET_A]]) wraps "tf.Identity"(%arg3)
// CHECK:         %[[OUT_B:[^,]*]], %{{.*}} = tf_executor.island(%[[SET_B]]) wraps "tf.Identity"(%arg4)
// CHECK:         tf_executor.fetch %arg0, %arg1, %arg2, %[[OUT_A]], %[[OUT_B]] :
func.func private @each_variable_gets_a_chain(%a: !var, %b: !var, %x: !f32) -> (!var, !var, !f32) {
  %0:3 = tf_executor.graph {
    %set_a = tf_executor.island wraps "tf.AssignVariableOp"(%a, %x) : (!var, !f32) -> ()
    %set_b = tf_executor.island wraps "tf.AssignVariableOp"(%b, %x) : (!var, !f32) -> ()
    %barrier = tf_executor.island(%set_a, %set_b) wraps "tf.NoOp"() : () -> ()
    tf_executor.fetch %a, %b, %x, %barrier : !var, !var, !f32, !ctl
  }
  return %0#0, %0#1, %0#2 : !var, !var, !f32
}

// CHECK-LABEL: func private @variables_accessed_together_share_a_chain
// CHECK-SAME:    tensor<f32>, %arg3: tensor<i32>) ->
func.func private @variables_accessed_together_share_a_chain(%a: !var, %b: !var, %x: !f32) -> (!var, !var, !f32) {
  %0:3 = tf_executor.graph {
    %step = tf_executor.island wraps "tf.ResourceApplyAdagrad"(%a, %b, %x, %x) : (!var, !var, !f32, !f32) -> ()
    tf_executor.fetch %a, %b, %x, %step : !var, !var, !f32, !ctl
  }
  return %0#0, %0#1, %0#2 : !var, !var, !f32
}

// CHECK-LABEL: func private @handles_of_one_variable_share_a_chain
// CHECK-SAME:    tensor<f32>, %arg3: tensor<i32>) ->
func.func private @handles_of_one_variable_share_a_chain(%a: !var, %b: !var, %x: !f32) -> (!var, !var, !f32) {
  %0:3 = tf_executor.graph {
    %set = tf_executor.island wraps "tf.AssignVariableOp"(%a, %x) : (!var, !f32) -> ()
    %add = tf_executor.island(%set) wraps "tf.AssignAddVariableOp"(%b, %x) : (!var, !f32) -> ()
    tf_executor.fetch %a, %b, %x, %add : !var, !var, !f32, !ctl
  }
  return %0#0, %0#1, %0#2 : !var, !var, !f32
}

// CHECK-LABEL: func private @write_behind_a_pure_op_reaches_the_fetch
// CHECK:         %[[SET:.*]] = {{.*}} "tf.AssignVariableOp"
// CHECK:         %[[OUT:[^,]*]], %{{.*}} = tf_executor.island(%[[SET]]) wraps "tf.Identity"(%arg3)
// CHECK-NEXT:    tf_executor.fetch %arg0, %arg1, %arg2, %[[OUT]] :
func.func private @write_behind_a_pure_op_reaches_the_fetch(%a: !var, %b: !var, %x: !f32) -> (!var, !var, !f32) {
  %0:3 = tf_executor.graph {
    %set = tf_executor.island wraps "tf.AssignVariableOp"(%a, %x) : (!var, !f32) -> ()
    %unused, %after = tf_executor.island(%set) wraps "tf.Neg"(%x) : (!f32) -> !f32
    tf_executor.fetch %a, %b, %x, %after : !var, !var, !f32, !ctl
  }
  return %0#0, %0#1, %0#2 : !var, !var, !f32
}

// CHECK-LABEL: func private @op_that_can_fail_reaches_the_fetch
// CHECK:         %[[FINITE:control[_0-9]*]] = tf_executor.island wraps "tf.CheckNumerics"
// CHECK-NEXT:    tf_executor.fetch %arg0, %arg1, %arg2, %[[FINITE]] :
func.func private @op_that_can_fail_reaches_the_fetch(%a: !var, %b: !var, %x: !f32) -> (!var, !var, !f32) {
  %0:3 = tf_executor.graph {
    %unused, %finite = tf_executor.island wraps "tf.CheckNumerics"(%x) {message = "loss"} : (!f32) -> !f32
    tf_executor.fetch %a, %b, %x, %finite : !var, !var, !f32, !ctl
  }
  return %0#0, %0#1, %0#2 : !var, !var, !f32
}

// CHECK-LABEL: func private @call_that_asserts_reaches_the_fetch
// CHECK:         %[[FINITE:.*]] = tf_executor.island wraps "tf.PartitionedCall"
// CHECK:         %[[OUT:[^,]*]], %{{.*}} = tf_executor.island(%[[FINITE]]) wraps "tf.Identity"(%arg4)
// CHECK-NEXT:    tf_executor.fetch %arg0, %arg1, %arg2, %{{.*}}, %[[OUT]] :
func.func private @call_that_asserts_reaches_the_fetch(%a: !var, %b: !var, %x: !f32) -> (!var, !var, !f32) {
  %0:3 = tf_executor.graph {
    %set = tf_executor.island wraps "tf.AssignVariableOp"(%a, %x) : (!var, !f32) -> ()
    %finite = tf_executor.island wraps "tf.PartitionedCall"(%x) <{f = @require_finite}> : (!f32) -> ()
    tf_executor.fetch %a, %b, %x, %set, %finite : !var, !var, !f32, !ctl, !ctl
  }
  return %0#0, %0#1, %0#2 : !var, !var, !f32
}

func.func private @require_finite(%x: !f32) {
  tf_executor.graph {
    %finite, %c = tf_executor.island wraps "tf.IsFinite"(%x) : (!f32) -> tensor<i1>
    %done = tf_executor.island wraps "tf.Assert"(%finite, %x) : (tensor<i1>, !f32) -> ()
    tf_executor.fetch %done : !ctl
  }
  return
}

// CHECK-LABEL: func private @unknown_op_leaves_the_loop_alone
// CHECK:         %[[DONE:.*]] = {{.*}} "tf.Mystery"
// CHECK-NEXT:    tf_executor.fetch %arg0, %arg1, %arg2, %[[DONE]] :
func.func private @unknown_op_leaves_the_loop_alone(%a: !var, %b: !var, %x: !f32) -> (!var, !var, !f32) {
  %0:3 = tf_executor.graph {
    %set = tf_executor.island wraps "tf.AssignVariableOp"(%a, %x) : (!var, !f32) -> ()
    %done = tf_executor.island(%set) wraps "tf.Mystery"() : () -> ()
    tf_executor.fetch %a, %b, %x, %done : !var, !var, !f32, !ctl
  }
  return %0#0, %0#1, %0#2 : !var, !var, !f32
}
