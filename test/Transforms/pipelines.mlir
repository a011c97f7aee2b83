// RUN: statelift-opt %s --statelift-normalize --statelift-bridge --statelift-lower-to-stablehlo | FileCheck %s

!f32 = tensor<f32>
!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK-LABEL: func @update_becomes_a_pure_function
// CHECK-NEXT:    statelift.execute @[[PURE:.*]](%arg0, %arg1)
// CHECK-NEXT:    return
// CHECK:       func private @[[PURE]](%arg0: tensor<f32> {tf.aliasing_output = 0 : i32}, %arg1: tensor<f32>)
// CHECK-NEXT:    %[[SUM:.*]] = stablehlo.add %arg0, %arg1
// CHECK-NEXT:    return %[[SUM]]
func.func @update_becomes_a_pure_function(%total: !var, %x: !f32) {
  "tf.StatefulPartitionedCall"(%total, %x) <{f = @add}> : (!var, !f32) -> ()
  return
}
func.func private @add(%total: !var, %x: !f32) {
  "tf.AssignAddVariableOp"(%total, %x) : (!var, !f32) -> ()
  return
}
