// RUN: statelift-opt %s --statelift-snapshot-reads | FileCheck %s

!f32 = tensor<f32>
!var = tensor<!tf_type.resource<tensor<f32>>>

// CHECK:      statelift.execute @add(%arg0, %arg2)
// CHECK-NEXT: %[[A:.*]] = "tf.ReadVariableOp"(%arg0)
// CHECK-NEXT: statelift.execute @add(%arg1, %[[A]])
func.func @main(%a: !var, %b: !var, %constant: !var, %go: tensor<i1>) {
  "tf.WhileRegion"() <{is_stateless = false}> ({
    "tf.Yield"(%go) : (tensor<i1>) -> ()
  }, {
    statelift.execute @add(%a, %constant) : (!var, !var) -> ()
    statelift.execute @add(%b, %a) : (!var, !var) -> ()
    "tf.Yield"() : () -> ()
  }) : () -> ()
  return
}
func.func private @add(%total: !f32 {tf.aliasing_output = 0}, %x: !f32) -> !f32 {
  %sum = "tf.AddV2"(%total, %x) : (!f32, !f32) -> !f32
  return %sum : !f32
}
