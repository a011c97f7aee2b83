// RUN: statelift-opt %s --tf-resource-op-lifting | FileCheck %s

!f32 = tensor<f32>
!i1 = tensor<i1>
!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @read_sees_earlier_write
// CHECK-NEXT:    %[[OUT:.*]]:2 = "tf_device.cluster"
// CHECK-NEXT:      tf_device.return %arg1, %arg1
// CHECK:         "tf.AssignVariableOp"(%arg0, %[[OUT]]#1)
func.func @read_sees_earlier_write(%v: !var, %new: !f32) -> !f32 {
  %0 = "tf_device.cluster"() ({
    "tf.AssignVariableOp"(%v, %new) : (!var, !f32) -> ()
    %same = "tf.Identity"(%v) : (!var) -> !var
    %x = "tf.ReadVariableOp"(%same) : (!var) -> !f32
    tf_device.return %x : !f32
  }) : () -> !f32
  return %0 : !f32
}

// CHECK-LABEL: func @only_the_last_write_sinks_from_a_launch
// CHECK-NEXT:    %[[OUT:.*]] = "tf_device.launch"
// CHECK-NEXT:      tf_device.return %arg2 :
// CHECK:         "tf.AssignVariableOp"(%arg0, %[[OUT]])
// CHECK-NEXT:    return
func.func @only_the_last_write_sinks_from_a_launch(%v: !var, %first: !f32, %last: !f32) {
  "tf_device.launch"() <{device = "cpu"}> ({
    "tf.AssignVariableOp"(%v, %first) : (!var, !f32) -> ()
    "tf.AssignVariableOp"(%v, %last) : (!var, !f32) -> ()
    tf_device.return
  }) : () -> ()
  return
}

// CHECK-LABEL: func @read_only_variable_is_not_written_back
// CHECK-NEXT:    %[[X:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT:    "tf_device.cluster"
// CHECK-NEXT:      tf_device.return %[[X]] :
// CHECK-NOT:     tf.AssignVariableOp
func.func @read_only_variable_is_not_written_back(%v: !var) -> !f32 {
  %0 = "tf_device.cluster"() ({
    %x = "tf.ReadVariableOp"(%v) : (!var) -> !f32
    tf_device.return %x : !f32
  }) : () -> !f32
  return %0 : !f32
}

// CHECK-LABEL: func @handles_with_one_name_are_one_variable
// CHECK-NOT:     tf.ReadVariableOp
// CHECK:         tf_device.return %arg0, %arg0
func.func @handles_with_one_name_are_one_variable(%new: !f32) -> !f32 {
  %a = "tf.VarHandleOp"() <{shared_name = "bias"}> : () -> !var
  %b = "tf.VarHandleOp"() <{shared_name = "bias"}> : () -> !var
  %0 = "tf_device.cluster"() ({
    "tf.AssignVariableOp"(%a, %new) : (!var, !f32) -> ()
    %x = "tf.ReadVariableOp"(%b) : (!var) -> !f32
    tf_device.return %x : !f32
  }) : () -> !f32
  return %0 : !f32
}

// CHECK-LABEL: func @unliftable_use_holds_back_only_its_variable
// CHECK-NEXT:    %[[FREE:.*]] = "tf.ReadVariableOp"(%arg1)
// CHECK-NEXT:    "tf_device.cluster"
// CHECK-NEXT:      "tf.Mystery"(%arg0)
// CHECK-NEXT:      %[[HELD:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT:      tf_device.return %[[HELD]], %[[FREE]]
func.func @unliftable_use_holds_back_only_its_variable(%held: !var, %free: !var) -> (!f32, !f32) {
  %0:2 = "tf_device.cluster"() ({
    "tf.Mystery"(%held) : (!var) -> ()
    %x = "tf.ReadVariableOp"(%held) : (!var) -> !f32
    %y = "tf.ReadVariableOp"(%free) : (!var) -> !f32
    tf_device.return %x, %y : !f32, !f32
  }) : () -> (!f32, !f32)
  return %0#0, %0#1 : !f32, !f32
}

// A read before the cluster would fail on the first call.
// CHECK-LABEL: func @lazily_initialized_variable_stays
// CHECK-NEXT:    %[[V:.*]] = "tf.VarHandleOp"
// CHECK-NEXT:    "tf_device.cluster"
// CHECK-NEXT:      %[[SET:.*]] = "tf.VarIsInitializedOp"(%[[V]])
// CHECK-NEXT:      "tf.IfRegion"(%[[SET]])
// CHECK:             "tf.AssignVariableOp"(%[[V]], %arg0)
// CHECK:           "tf.ReadVariableOp"(%[[V]])
// CHECK-NEXT:      tf_device.return
func.func @lazily_initialized_variable_stays(%default: !f32) -> !f32 {
  %cache = "tf.VarHandleOp"() <{shared_name = "cache"}> : () -> !var
  %0 = "tf_device.cluster"() ({
    %set = "tf.VarIsInitializedOp"(%cache) : (!var) -> !i1
    "tf.IfRegion"(%set) <{is_stateless = false}> ({
      "tf.Yield"() : () -> ()
    }, {
      "tf.AssignVariableOp"(%cache, %default) : (!var, !f32) -> ()
      "tf.Yield"() : () -> ()
    }) : (!i1) -> ()
    %x = "tf.ReadVariableOp"(%cache) : (!var) -> !f32
    tf_device.return %x : !f32
  }) : () -> !f32
  return %0 : !f32
}

// CHECK-LABEL: func @unwritten_argument_counts_as_initialized
// CHECK:         %[[YES:.*]] = "tf.Const"() <{value = dense<true>
// CHECK:         tf_device.return %[[YES]]
func.func @unwritten_argument_counts_as_initialized(%v: !var) -> !i1 {
  %0 = "tf_device.cluster"() ({
    %set = "tf.VarIsInitializedOp"(%v) : (!var) -> !i1
    tf_device.return %set : !i1
  }) : () -> !i1
  return %0 : !i1
}

// CHECK-LABEL: func @branch_without_a_write_keeps_the_old_value
// CHECK-NEXT:    %[[OLD:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK:         %[[IF:.*]] = "tf.IfRegion"(%arg1)
// CHECK-NEXT:      "tf.Yield"(%arg2)
// CHECK:           "tf.Yield"(%[[OLD]])
// CHECK:         tf_device.return %[[IF]]
func.func @branch_without_a_write_keeps_the_old_value(%v: !var, %p: !i1, %new: !f32) {
  "tf_device.cluster"() ({
    "tf.IfRegion"(%p) <{is_stateless = false}> ({
      "tf.AssignVariableOp"(%v, %new) : (!var, !f32) -> ()
      "tf.Yield"() : () -> ()
    }, {
      "tf.Yield"() : () -> ()
    }) : (!i1) -> ()
    tf_device.return
  }) : () -> ()
  return
}

// CHECK-LABEL: func @variable_that_all_branches_write_is_not_read
// CHECK-NOT:     tf.ReadVariableOp
// CHECK:         %[[CASE:.*]] = "tf.CaseRegion"(%arg1)
// CHECK-NEXT:      "tf.Yield"(%arg2)
// CHECK:           "tf.Yield"(%arg3)
// CHECK:         tf_device.return %[[CASE]]
func.func @variable_that_all_branches_write_is_not_read(%v: !var, %i: tensor<i32>, %a: !f32, %b: !f32) {
  "tf_device.cluster"() ({
    "tf.CaseRegion"(%i) <{is_stateless = false}> ({
      "tf.AssignVariableOp"(%v, %a) : (!var, !f32) -> ()
      "tf.Yield"() : () -> ()
    }, {
      "tf.AssignVariableOp"(%v, %b) : (!var, !f32) -> ()
      "tf.Yield"() : () -> ()
    }) : (tensor<i32>) -> ()
    tf_device.return
  }) : () -> ()
  return
}

// CHECK-LABEL: func @branch_may_select_the_variable
// CHECK-NEXT:    %[[A:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT:    %[[B:.*]] = "tf.ReadVariableOp"(%arg1)
// CHECK:         %[[CHOICE:.*]] = "tf.IfRegion"(%arg2)
// CHECK-NEXT:      dense<0>
// CHECK:           dense<1>
// CHECK:         %[[ZERO:.*]] = "tf.Const"() <{value = dense<0>
// CHECK-NEXT:    %[[IS_A:.*]] = "tf.Equal"(%[[CHOICE]], %[[ZERO]])
// CHECK-NEXT:    %[[NEW:.*]]:2 = "tf.IfRegion"(%[[IS_A]])
// CHECK-NEXT:      "tf.Yield"(%arg3, %[[B]])
// CHECK:           "tf.Yield"(%[[A]], %arg3)
// CHECK:         tf_device.return %[[NEW]]#0, %[[NEW]]#1
func.func @branch_may_select_the_variable(%a: !var, %b: !var, %p: !i1, %new: !f32) {
  "tf_device.cluster"() ({
    %chosen = "tf.IfRegion"(%p) <{is_stateless = true}> ({
      "tf.Yield"(%a) : (!var) -> ()
    }, {
      "tf.Yield"(%b) : (!var) -> ()
    }) : (!i1) -> !var
    "tf.AssignVariableOp"(%chosen, %new) : (!var, !f32) -> ()
    tf_device.return
  }) : () -> ()
  return
}

// CHECK-LABEL: func @loop_carries_the_variable_by_value
// CHECK-NEXT:    %[[OLD:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK:         %[[LOOP:.*]] = "tf.WhileRegion"(%[[OLD]])
// CHECK:           "tf.Yield"(%arg1)
// CHECK:         ^bb0(%[[X:.*]]: tensor<f32>):
// CHECK-NEXT:      %[[Y:.*]] = "tf.Square"(%[[X]])
// CHECK-NEXT:      "tf.Yield"(%[[Y]])
// CHECK:         tf_device.return %[[LOOP]]
func.func @loop_carries_the_variable_by_value(%v: !var, %p: !i1) {
  "tf_device.cluster"() ({
    %0 = "tf.WhileRegion"(%v) <{is_stateless = false}> ({
    ^bb0(%h: !var):
      "tf.Yield"(%p) : (!i1) -> ()
    }, {
    ^bb0(%h: !var):
      %x = "tf.ReadVariableOp"(%h) : (!var) -> !f32
      %y = "tf.Square"(%x) : (!f32) -> !f32
      "tf.AssignVariableOp"(%h, %y) : (!var, !f32) -> ()
      "tf.Yield"(%v) : (!var) -> ()
    }) : (!var) -> !var
    tf_device.return
  }) : () -> ()
  return
}

// CHECK-LABEL: func @loop_condition_may_write
// CHECK:         %[[YES:.*]] = "tf.Const"() <{value = dense<true>
// CHECK-NEXT:    %[[LOOP:.*]]:2 = "tf.WhileRegion"(%[[YES]],
// CHECK:         }, {
// CHECK-NEXT:    ^bb0(%{{.*}}: tensor<i1>, %[[X:.*]]: tensor<f32>):
// CHECK-NEXT:      %[[Y:.*]] = "tf.Square"(%[[X]])
// CHECK-NEXT:      %[[GO:.*]] = "tf.Less"(%[[Y]], %arg1)
// CHECK-NEXT:      "tf.IfRegion"(%[[GO]])
// CHECK:           "tf.Yield"(%[[GO]], %[[Y]])
// CHECK:         tf_device.return %[[LOOP]]#1
func.func @loop_condition_may_write(%v: !var, %limit: !f32) {
  "tf_device.cluster"() ({
    "tf.WhileRegion"() <{is_stateless = false}> ({
      %x = "tf.ReadVariableOp"(%v) : (!var) -> !f32
      %y = "tf.Square"(%x) : (!f32) -> !f32
      "tf.AssignVariableOp"(%v, %y) : (!var, !f32) -> ()
      %go = "tf.Less"(%y, %limit) : (!f32, !f32) -> !i1
      "tf.Yield"(%go) : (!i1) -> ()
    }, {
      "tf.Yield"() : () -> ()
    }) : () -> ()
    tf_device.return
  }) : () -> ()
  return
}

// CHECK-LABEL: func @handle_made_in_opaque_region
// CHECK-NEXT:    %[[V:.*]] = "tf.VarHandleOp"
// CHECK-NEXT:    %[[OUT:.*]] = "tf_device.cluster"
// CHECK-NEXT:      "tf_device.parallel_execute"
// CHECK-NEXT:        %[[OWN:.*]] = "tf.VarHandleOp"
// CHECK-NEXT:        "tf.AssignVariableOp"(%[[OWN]], %arg0)
// CHECK:           tf_device.return %arg0
// CHECK:         "tf.AssignVariableOp"(%[[V]], %[[OUT]])
func.func @handle_made_in_opaque_region(%x: !f32) {
  %v = "tf.VarHandleOp"() <{container = "", shared_name = "v"}> : () -> !var
  "tf_device.cluster"() ({
    "tf_device.parallel_execute"() ({
      %own = "tf.VarHandleOp"() <{container = "", shared_name = "own"}> : () -> !var
      "tf.AssignVariableOp"(%own, %x) : (!var, !f32) -> ()
      tf_device.return
    }, {
      tf_device.return
    }) : () -> ()
    "tf.AssignVariableOp"(%v, %x) : (!var, !f32) -> ()
    tf_device.return
  }) : () -> ()
  return
}
