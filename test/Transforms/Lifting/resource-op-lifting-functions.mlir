// RUN: statelift-opt %s --split-input-file --tf-resource-op-lifting=strict | FileCheck %s

!f32 = tensor<f32>
!i1 = tensor<i1>
!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @while_passes_values_for_handles
// CHECK-NEXT:    %[[OLD:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK:         %[[LOOP:.*]] = "tf.While"(%[[OLD]]) <{body = @[[BODY:[a-z_]+]],
// CHECK-NEXT:    tf_device.return %[[LOOP]]
// CHECK:       func private @[[BODY]](%arg0: tensor<f32>) -> tensor<f32>
// CHECK-NEXT:    %[[Y:.*]] = "tf.Sqrt"(%arg0)
// CHECK-NEXT:    return %[[Y]]
func.func @while_passes_values_for_handles(%v: !var, %unused: !var) {
  "tf_device.cluster"() ({
    %0:2 = "tf.While"(%v, %unused) <{cond = @nonzero, body = @root, is_stateless = false}> : (!var, !var) -> (!var, !var)
    tf_device.return
  }) : () -> ()
  return
}
func.func private @nonzero(%v: !var, %unused: !var) -> !f32 {
  %x = "tf.ReadVariableOp"(%v) : (!var) -> !f32
  return %x : !f32
}
func.func private @root(%v: !var, %unused: !var) -> (!var, !var) {
  %x = "tf.ReadVariableOp"(%v) : (!var) -> !f32
  %y = "tf.Sqrt"(%x) : (!f32) -> !f32
  "tf.AssignVariableOp"(%v, %y) : (!var, !f32) -> ()
  return %v, %unused : !var, !var
}

// -----

!f32 = tensor<f32>
!i1 = tensor<i1>
!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @if_and_case_may_share_branches
// CHECK-NEXT:    %[[OLD:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK:         %[[IF:.*]] = "tf.If"(%arg1, %[[OLD]], %arg3)
// CHECK-NEXT:    %[[CASE:.*]] = "tf.Case"(%arg2, %[[IF]], %arg4)
// CHECK-NEXT:    tf_device.return %[[CASE]]
func.func @if_and_case_may_share_branches(%v: !var, %p: !i1, %i: tensor<i32>, %a: !f32, %b: !f32) {
  "tf_device.cluster"() ({
    "tf.If"(%p, %v, %a) <{then_branch = @store, else_branch = @skip, is_stateless = false}> : (!i1, !var, !f32) -> ()
    "tf.Case"(%i, %v, %b) <{branches = [@skip, @store], is_stateless = false}> : (tensor<i32>, !var, !f32) -> ()
    tf_device.return
  }) : () -> ()
  return
}
func.func private @store(%v: !var, %x: !f32) {
  "tf.AssignVariableOp"(%v, %x) : (!var, !f32) -> ()
  return
}
func.func private @skip(%v: !var, %x: !f32) {
  return
}

// -----

!f32 = tensor<f32>
!i1 = tensor<i1>
!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @caller_outside_keeps_the_original
// CHECK:         "tf.StatefulPartitionedCall"(%{{.*}}) <{f = @load_resource_lifted}> : (tensor<f32>)
// CHECK:         "tf.StatefulPartitionedCall"(%arg0) <{f = @load}>
// CHECK:       func private @load(
// CHECK-NEXT:    "tf.ReadVariableOp"(%arg0)
func.func @caller_outside_keeps_the_original(%v: !var) -> (!f32, !f32) {
  %0 = "tf_device.cluster"() ({
    %x = "tf.StatefulPartitionedCall"(%v) <{f = @load}> : (!var) -> !f32
    tf_device.return %x : !f32
  }) : () -> !f32
  %1 = "tf.StatefulPartitionedCall"(%v) <{f = @load}> : (!var) -> !f32
  return %0, %1 : !f32, !f32
}
func.func private @load(%v: !var) -> !f32 {
  %x = "tf.ReadVariableOp"(%v) : (!var) -> !f32
  return %x : !f32
}

// -----

!f32 = tensor<f32>
!i1 = tensor<i1>
!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @variable_passed_twice_is_one_variable
// CHECK-NOT:     tf.ReadVariableOp
// CHECK:         "tf.StatefulPartitionedCall"(%arg1) <{f = @[[CALLEE:.*]]}>
// CHECK:       func private @[[CALLEE]](%arg0: tensor<f32>)
// CHECK-NEXT:    return %arg0, %arg0
func.func @variable_passed_twice_is_one_variable(%v: !var, %new: !f32) -> !f32 {
  %0 = "tf_device.cluster"() ({
    %x = "tf.StatefulPartitionedCall"(%v, %v, %new) <{f = @store_then_load}> : (!var, !var, !f32) -> !f32
    tf_device.return %x : !f32
  }) : () -> !f32
  return %0 : !f32
}
func.func private @store_then_load(%to: !var, %from: !var, %new: !f32) -> !f32 {
  "tf.AssignVariableOp"(%to, %new) : (!var, !f32) -> ()
  %x = "tf.ReadVariableOp"(%from) : (!var) -> !f32
  return %x : !f32
}
