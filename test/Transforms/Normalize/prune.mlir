// RUN: statelift-opt %s --statelift-prune | FileCheck %s

!f32 = tensor<f32>
!i1 = tensor<i1>
!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @effects_stay_without_users
// CHECK-NEXT:    "tf.AssignVariableOp"
// CHECK-NEXT:    "tf.Assert"
// CHECK-NEXT:    return
func.func @effects_stay_without_users(%v: !var, %x: !f32, %p: !i1) {
  %unused = "tf.Exp"(%x) : (!f32) -> !f32
  "tf.AssignVariableOp"(%v, %x) : (!var, !f32) -> ()
  "tf.Assert"(%p, %x) : (!i1, !f32) -> ()
  return
}

// CHECK-LABEL: func @loop_drops_unchanged_and_unused_values
// CHECK-NEXT:    "tf.WhileRegion"(%arg0)
// CHECK:           "tf.Less"(%{{.*}}, %arg1)
// CHECK-NOT:       tf.Sin
func.func @loop_drops_unchanged_and_unused_values(%start: !f32, %end: !f32) -> !f32 {
  %0:3 = "tf.WhileRegion"(%start, %end, %start) <{is_stateless = true}> ({
  ^bb0(%x: !f32, %limit: !f32, %unused: !f32):
    %go = "tf.Less"(%x, %limit) : (!f32, !f32) -> !i1
    "tf.Yield"(%go) : (!i1) -> ()
  }, {
  ^bb0(%x: !f32, %limit: !f32, %unused: !f32):
    %next = "tf.Exp"(%x) : (!f32) -> !f32
    %wasted = "tf.Sin"(%unused) : (!f32) -> !f32
    "tf.Yield"(%next, %limit, %wasted) : (!f32, !f32, !f32) -> ()
  }) : (!f32, !f32, !f32) -> (!f32, !f32, !f32)
  return %0#0 : !f32
}
