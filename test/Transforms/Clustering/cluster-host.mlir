// RUN: statelift-opt %s --statelift-cluster=host | FileCheck %s

!n = tensor<i32>
!s = tensor<!tf_type.string>
!var = tensor<!tf_type.resource<tensor<i32>>>
!list = tensor<!tf_type.variant>

// CHECK-LABEL: func @independent_ops_join_the_later_cluster
// CHECK-NEXT:    "tf.StringLength"{{.*}}statelift.host = "compiled code has no such op"
// CHECK-NEXT:    "tf_device.cluster"
// CHECK-NEXT:      "tf.Neg"
// CHECK-NEXT:      "tf.AddV2"
// CHECK-NOT:     "tf_device.cluster"
func.func @independent_ops_join_the_later_cluster(%x: !n, %word: !s) -> !n {
  %minus = "tf.Neg"(%x) : (!n) -> !n
  %length = "tf.StringLength"(%word) : (!s) -> !n
  %sum = "tf.AddV2"(%minus, %length) : (!n, !n) -> !n
  return %sum : !n
}

// CHECK-LABEL: func @effects_keep_their_order_around_a_print
// CHECK:         "tf_device.cluster"
// CHECK-NEXT:      "tf.Neg"
// CHECK-NEXT:      "tf.AssignVariableOp"
// CHECK:         "tf.PrintV2"
// CHECK-NEXT:    "tf_device.cluster"
// CHECK-NEXT:      "tf.Abs"
// CHECK-NEXT:      "tf.AssignVariableOp"
func.func @effects_keep_their_order_around_a_print(%x: !n, %word: !s) {
  %v = "tf.VarHandleOp"() <{shared_name = "v"}> : () -> !var
  %first = "tf.Neg"(%x) : (!n) -> !n
  %second = "tf.Abs"(%x) : (!n) -> !n
  "tf.AssignVariableOp"(%v, %first) : (!var, !n) -> ()
  "tf.PrintV2"(%word) : (!s) -> ()
  "tf.AssignVariableOp"(%v, %second) : (!var, !n) -> ()
  return
}

// CHECK-LABEL: func @the_counter_runs_ahead
// CHECK:         "tf.Less"
// CHECK:       ^bb0
// CHECK-NEXT:    "tf_device.cluster"
// CHECK-NEXT:      "tf.AddV2"
// CHECK-NEXT:      tf_device.return
// CHECK:         "tf_device.cluster"
// CHECK-NEXT:      "tf.Neg"
// CHECK:         "tf.AsString"
func.func @the_counter_runs_ahead(%step: !n, %limit: !n) -> !n {
  %loop:2 = "tf.WhileRegion"(%step, %step) <{is_stateless = true}> ({
  ^entry(%i: !n, %carried: !n):
    %go = "tf.Less"(%i, %limit) : (!n, !n) -> tensor<i1>
    "tf.Yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^entry(%i: !n, %carried: !n):
    %minus = "tf.Neg"(%carried) : (!n) -> !n
    %text = "tf.AsString"(%minus) : (!n) -> !s
    %length = "tf.StringLength"(%text) : (!s) -> !n
    %next = "tf.AddV2"(%i, %step) : (!n, !n) -> !n
    "tf.Yield"(%next, %length) : (!n, !n) -> ()
  }) : (!n, !n) -> (!n, !n)
  return %loop#1 : !n
}

// CHECK-LABEL: func @an_op_that_needs_values_starts_a_cluster
// CHECK-NEXT:    "tf_device.cluster"
// CHECK-NEXT:      "tf.Neg"
// CHECK:         "tf_device.cluster"
// CHECK-NEXT:      "tf.Range"
func.func @an_op_that_needs_values_starts_a_cluster(%x: !n) -> tensor<?xi32> {
  %end = "tf.Neg"(%x) : (!n) -> !n
  %y = "tf.Range"(%x, %end, %x) {statelift.needs_values = ""} : (!n, !n, !n) -> tensor<?xi32>
  return %y : tensor<?xi32>
}

// CHECK-LABEL: func @a_list_around_a_host_op_goes_to_the_host
// CHECK-NOT:     "tf_device.cluster"
// CHECK:         "tf.TensorListReserve"{{.*}}used both before and after a host op
// CHECK-NOT:     "tf_device.cluster"
// CHECK:         return
func.func @a_list_around_a_host_op_goes_to_the_host(%x: !n) -> !n {
  %list = "tf.TensorListReserve"(%x, %x) : (!n, !n) -> !list
  %size = "tf.TensorListLength"(%list) : (!list) -> !n
  %text = "tf.AsString"(%size) : (!n) -> !s
  %index = "tf.StringLength"(%text) : (!s) -> !n
  %item = "tf.TensorListGetItem"(%list, %index, %x) : (!list, !n, !n) -> !n
  return %item : !n
}

// CHECK-LABEL: func @destruction_of_nothing_is_left_to_the_lowering
// CHECK-NEXT:    "tf_device.cluster"
// CHECK-NEXT:      "tf.DestroyResourceOp"
func.func @destruction_of_nothing_is_left_to_the_lowering() {
  "tf.DestroyResourceOp"() : () -> ()
  return
}

// CHECK-LABEL: func @each_cluster_reads_a_weight_for_itself
// CHECK:         "tf_device.cluster"
// CHECK-NEXT:      %[[FIRST:.*]] = "tf.ReadVariableOp"
// CHECK-NEXT:      "tf.Neg"(%[[FIRST]])
// CHECK:         "tf.StringLength"
// CHECK-NEXT:    "tf_device.cluster"
// CHECK-NEXT:      %[[SECOND:.*]] = "tf.ReadVariableOp"
// CHECK-NEXT:      "tf.AddV2"(%[[SECOND]],
func.func @each_cluster_reads_a_weight_for_itself() -> !n {
  %v = "tf.VarHandleOp"() <{shared_name = "v"}> : () -> !var
  %weight = "tf.ReadVariableOp"(%v) : (!var) -> !n
  %minus = "tf.Neg"(%weight) : (!n) -> !n
  %text = "tf.AsString"(%minus) : (!n) -> !s
  %length = "tf.StringLength"(%text) : (!s) -> !n
  %sum = "tf.AddV2"(%weight, %length) : (!n, !n) -> !n
  return %sum : !n
}

// CHECK-LABEL: func @a_written_variable_is_read_once
// CHECK:         "tf.ReadVariableOp"
// CHECK-NOT:     "tf.ReadVariableOp"
func.func @a_written_variable_is_read_once() -> !n {
  %v = "tf.VarHandleOp"() <{shared_name = "v"}> : () -> !var
  %old = "tf.ReadVariableOp"(%v) : (!var) -> !n
  %minus = "tf.Neg"(%old) : (!n) -> !n
  "tf.AssignVariableOp"(%v, %minus) : (!var, !n) -> ()
  %text = "tf.AsString"(%minus) : (!n) -> !s
  %length = "tf.StringLength"(%text) : (!s) -> !n
  %sum = "tf.AddV2"(%old, %length) : (!n, !n) -> !n
  return %sum : !n
}
