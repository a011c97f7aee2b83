// RUN: statelift-opt %s --statelift-decompose-resource-ops | FileCheck %s

!var = tensor<!tf_type.resource<tensor<4xf32>>>
!open = tensor<!tf_type.resource<tensor<?xf32>>>

// CHECK-LABEL: func @a_validated_assignment_gets_a_check
// CHECK-NEXT:    %[[CHECKED:.*]] = "tf.EnsureShape"(%arg1) {shape = #tf_type.shape<4>}
// CHECK-NEXT:    "tf.AssignVariableOp"(%arg0, %[[CHECKED]]) <{validate_shape = false}>
func.func @a_validated_assignment_gets_a_check(%v: !var, %x: tensor<?xf32>) {
  "tf.AssignVariableOp"(%v, %x) {validate_shape = true} : (!var, tensor<?xf32>) -> ()
  return
}

// CHECK-LABEL: func @other_assignments_get_none
// CHECK-NOT:     tf.EnsureShape
func.func @other_assignments_get_none(%v: !var, %open: !open, %x: tensor<?xf32>, %fits: tensor<4xf32>) {
  "tf.AssignVariableOp"(%v, %x) : (!var, tensor<?xf32>) -> ()
  "tf.AssignVariableOp"(%v, %fits) {validate_shape = true} : (!var, tensor<4xf32>) -> ()
  "tf.AssignVariableOp"(%open, %x) {validate_shape = true} : (!open, tensor<?xf32>) -> ()
  return
}
