// RUN: statelift-opt %s --tf-tpu-merge-variables-with-execute | FileCheck %s

!f32 = tensor<f32>
!key = tensor<3x!tf_type.string>
!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @variable_on_another_device_stays
// CHECK-NEXT:    %[[OLD:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK:         "tf.TPUExecute"(%[[OLD]], %arg1)
// CHECK:         "tf.AssignVariableOp"(%arg0,
func.func @variable_on_another_device_stays(%v: !var {tf.device = "/CPU:0"}, %key: !key) {
  %old = "tf.ReadVariableOp"(%v) : (!var) -> !f32
  %new = "tf_device.launch"() <{device = "/TPU:0"}> ({
    %y = "tf.TPUExecute"(%old, %key) : (!f32, !key) -> !f32
    tf_device.return %y : !f32
  }) : () -> !f32
  "tf.AssignVariableOp"(%v, %new) : (!var, !f32) -> ()
  return
}

// CHECK-LABEL: func @read_stays_above_a_write_in_a_region
// CHECK-NEXT:    %[[OLD:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT:    "tf.CaseRegion"
// CHECK:         "tf.TPUExecute"(%[[OLD]], %arg1)
func.func @read_stays_above_a_write_in_a_region(%v: !var {tf.device = "/TPU:0"}, %key: !key, %i: tensor<i32>, %x: !f32) -> !f32 {
  %old = "tf.ReadVariableOp"(%v) : (!var) -> !f32
  "tf.CaseRegion"(%i) <{is_stateless = false}> ({
    "tf.AssignVariableOp"(%v, %x) : (!var, !f32) -> ()
    "tf.Yield"() : () -> ()
  }) : (tensor<i32>) -> ()
  %new = "tf_device.launch"() <{device = "/TPU:0"}> ({
    %y = "tf.TPUExecute"(%old, %key) : (!f32, !key) -> !f32
    tf_device.return %y : !f32
  }) : () -> !f32
  return %new : !f32
}

// CHECK-LABEL: func @write_stays_below_a_read_in_a_region
// CHECK:         %[[NEW:.*]] = "tf_device.launch"
// CHECK-NEXT:      device_var_reads_indices = [0], device_var_updates_indices = [-1]
// CHECK:         "tf.ReadVariableOp"(%arg0)
// CHECK:         "tf.AssignVariableOp"(%arg0, %[[NEW]])
func.func @write_stays_below_a_read_in_a_region(%v: !var {tf.device = "/TPU:0"}, %key: !key) -> !f32 {
  %old = "tf.ReadVariableOp"(%v) : (!var) -> !f32
  %new = "tf_device.launch"() <{device = "/TPU:0"}> ({
    %y = "tf.TPUExecute"(%old, %key) : (!f32, !key) -> !f32
    tf_device.return %y : !f32
  }) : () -> !f32
  %seen = "tf_device.cluster"() ({
    %x = "tf.ReadVariableOp"(%v) : (!var) -> !f32
    tf_device.return %x : !f32
  }) : () -> !f32
  "tf.AssignVariableOp"(%v, %new) : (!var, !f32) -> ()
  return %seen : !f32
}

// CHECK-LABEL: func @read_stays_above_an_unknown_op
// CHECK-NEXT:    %[[OLD:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT:    "tf.Mystery"
// CHECK:         "tf.TPUExecute"(%[[OLD]], %arg1)
func.func @read_stays_above_an_unknown_op(%v: !var {tf.device = "/TPU:0"}, %key: !key) -> !f32 {
  %old = "tf.ReadVariableOp"(%v) : (!var) -> !f32
  "tf.Mystery"() : () -> ()
  %new = "tf_device.launch"() <{device = "/TPU:0"}> ({
    %y = "tf.TPUExecute"(%old, %key) : (!f32, !key) -> !f32
    tf_device.return %y : !f32
  }) : () -> !f32
  return %new : !f32
}

// CHECK-LABEL: func @conditional_write_stays_conditional
// CHECK:         %[[NEW:.*]] = "tf_device.launch"
// CHECK-NEXT:      device_var_reads_indices = [0], device_var_updates_indices = [-1]
// CHECK:         "tf.IfRegion"(%arg2)
// CHECK:         }, {
// CHECK-NEXT:      "tf.AssignVariableOp"(%arg0, %[[NEW]])
func.func @conditional_write_stays_conditional(%v: !var {tf.device = "/TPU:0"}, %key: !key, %overflow: tensor<i1>) {
  %old = "tf.ReadVariableOp"(%v) : (!var) -> !f32
  %new = "tf_device.launch"() <{device = "/TPU:0"}> ({
    %y = "tf.TPUExecute"(%old, %key) : (!f32, !key) -> !f32
    tf_device.return %y : !f32
  }) : () -> !f32
  "tf.IfRegion"(%overflow) <{is_stateless = false}> ({
    "tf.Yield"() : () -> ()
  }, {
    "tf.AssignVariableOp"(%v, %new) : (!var, !f32) -> ()
    "tf.Yield"() : () -> ()
  }) : (tensor<i1>) -> ()
  return
}

// CHECK-LABEL: func @replicated_variable_merges
// CHECK-NEXT:    tf_device.replicate([%arg0, %arg1] as %[[V:[a-z0-9]+]]:
// CHECK-NEXT:      "tf_device.launch"
// CHECK-NEXT:        "tf.TPUExecuteAndUpdateVariables"(%[[V]], %arg2) <{device_var_reads_indices = [0], device_var_updates_indices = [0]}>
// CHECK-NOT:       tf.AssignVariableOp
func.func @replicated_variable_merges(%first: !var, %second: !var, %key: !key) {
  tf_device.replicate([%first, %second] as %v: !var) {n = 2 : i32} {
    %old = "tf.ReadVariableOp"(%v) : (!var) -> !f32
    %new = "tf_device.launch"() <{device = "/TPU:0"}> ({
      %y = "tf.TPUExecute"(%old, %key) : (!f32, !key) -> !f32
      tf_device.return %y : !f32
    }) : () -> !f32
    "tf.AssignVariableOp"(%v, %new) : (!var, !f32) -> ()
    tf_device.return
  }
  return
}

// CHECK-LABEL: func @merges_into_parallel_execute
// CHECK-NEXT:    "tf_device.parallel_execute"
// CHECK:           "tf.TPUExecuteAndUpdateVariables"(%arg0, %arg1) <{device_var_reads_indices = [0], device_var_updates_indices = [0]}>
// CHECK-NOT:     tf.AssignVariableOp
func.func @merges_into_parallel_execute(%v: !var {tf.device = "/TPU:0"}, %key: !key, %x: !f32) -> !f32 {
  %old = "tf.ReadVariableOp"(%v) : (!var) -> !f32
  %0:2 = "tf_device.parallel_execute"() ({
    tf_device.return %x : !f32
  }, {
    %new = "tf_device.launch"() <{device = "/TPU:0"}> ({
      %y = "tf.TPUExecute"(%old, %key) : (!f32, !key) -> !f32
      tf_device.return %y : !f32
    }) : () -> !f32
    tf_device.return %new : !f32
  }) : () -> (!f32, !f32)
  "tf.AssignVariableOp"(%v, %0#1) : (!var, !f32) -> ()
  return %0#0 : !f32
}

// CHECK-LABEL: func @compiled_module_learns_of_the_update
// CHECK:         "tf._TPUCompileMlir"
// CHECK-SAME:      %arg0: tensor<f32> {tf.aliasing_output = 0 : i64}
func.func @compiled_module_learns_of_the_update(%v: !var {tf.device = "/TPU:0"}) {
  %status, %key = "tf._TPUCompileMlir"() <{metadata = "", mlir_module = "func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }"}> : () -> (tensor<!tf_type.string>, !key)
  %old = "tf.ReadVariableOp"(%v) : (!var) -> !f32
  %new = "tf_device.launch"() <{device = "/TPU:0"}> ({
    %y = "tf.TPUExecute"(%old, %key) : (!f32, !key) -> !f32
    tf_device.return %y : !f32
  }) : () -> !f32
  "tf.AssignVariableOp"(%v, %new) : (!var, !f32) -> ()
  return
}

// CHECK-LABEL: func @own_execute_takes_a_write_only_variable
// CHECK-NEXT:    statelift.execute @negate(%arg1, %arg0)
// CHECK-NEXT:    return
// CHECK:       func private @negate(%arg0: tensor<f32>, %arg1: tensor<f32> {statelift.write_only, tf.aliasing_output = 0 : i64})
func.func @own_execute_takes_a_write_only_variable(%v: !var, %x: !f32) {
  %new = statelift.execute @negate(%x) : (!f32) -> !f32
  "tf.AssignVariableOp"(%v, %new) : (!var, !f32) -> ()
  return
}
func.func private @negate(%x: !f32) -> !f32 {
  %y = "tf.Neg"(%x) : (!f32) -> !f32
  return %y : !f32
}
