// RUN: statelift-opt %s --split-input-file --verify-diagnostics --statelift-inline | FileCheck %s

!f = tensor<f32>
!var = tensor<!tf_type.resource<!f>>
// CHECK-LABEL: func @an_update_from_a_sum_is_made_once
// CHECK:         %[[W:.*]] = "tf.ReadVariableOp"
// CHECK-NEXT:    %[[A:.*]] = "tf.Mul"(%arg0, %[[W]])
// CHECK-NEXT:    %[[B:.*]] = "tf.Mul"(%arg1, %[[W]])
// CHECK:         %[[SUM:.*]] = "tf.AddN"(%[[A]], %[[B]])
// CHECK-NEXT:    "tf.AssignSubVariableOp"(%{{.*}}, %[[SUM]])
// CHECK-NEXT:    return %[[A]], %[[B]]
func.func @an_update_from_a_sum_is_made_once(%a: !f, %b: !f) -> (!f, !f) {
  %w = "tf.VarHandleOp"() {shared_name = "w"} : () -> !var
  %y:2 = tf_device.replicate([%a, %b] as %x: !f) {n = 2 : i32} {
    %old = "tf.ReadVariableOp"(%w) : (!var) -> !f
    %slope = "tf.Mul"(%x, %old) : (!f, !f) -> !f
    %all = "tf.Const"() {value = dense<[[0, 1]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
    %sum = "tf.CrossReplicaSum"(%slope, %all) : (!f, tensor<1x2xi32>) -> !f
    "tf.AssignSubVariableOp"(%w, %sum) : (!var, !f) -> ()
    tf_device.return %slope : !f
  }
  return %y#0, %y#1 : !f, !f
}

// -----

!f = tensor<f32>
!var = tensor<!tf_type.resource<!f>>
func.func @a_chosen_variable_is_refused(%a: !f, %b: !f, %flag: tensor<i1>) {
  %v = "tf.VarHandleOp"() {shared_name = "v"} : () -> !var
  %w = "tf.VarHandleOp"() {shared_name = "w"} : () -> !var
  %either = "tf.IfRegion"(%flag) ({"tf.Yield"(%v) : (!var) -> ()}, {"tf.Yield"(%w) : (!var) -> ()})
      {is_stateless = false} : (tensor<i1>) -> !var
  tf_device.replicate([%a, %b] as %x: !f) {n = 2 : i32, _tpu_replicate = "cluster"} {
    // expected-error @+1 {{replicas cannot use a variable that a branch or a loop chooses}}
    "tf.AssignVariableOp"(%either, %x) : (!var, !f) -> ()
  }
  return
}

// -----

!var = tensor<!tf_type.resource<tensor<2xf32>>>
func.func @a_sharded_variable_is_refused() -> tensor<*xf32> {
  %v = "tf.VarHandleOp"() {shared_name = "v"} : () -> !var
  %w = "tf.VarHandleOp"() {shared_name = "w"} : () -> !var
  // expected-error @+1 {{a variable that is spread over several variables}}
  %both = "tf.TPUPartitionedInput"(%v, %w) {partition_dim = 0} : (!var, !var) -> tensor<!tf_type.resource>
  %y = "tf.ReadVariableOp"(%both) : (tensor<!tf_type.resource>) -> tensor<*xf32>
  return %y : tensor<*xf32>
}

// -----

!f = tensor<f32>
func.func @too_many_copies_are_refused(%x: !f, %groups: tensor<0x0xi32>) {
  // expected-error @+1 {{copying the ops for each replica takes more than the limit}}
  tf_device.replicate {n = 4096 : i32} {
    %y = "tf.AllToAll"(%x, %groups) : (!f, tensor<0x0xi32>) -> !f
  }
  return
}
